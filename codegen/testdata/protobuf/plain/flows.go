// Package plain has messages only where encoding/json stores them whole, or where they have methods of their own.
package plain

import (
	"github.com/sagagen/saga/runtime"
	pb "github.com/sagagen/saga/scratch/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

type Bag struct {
	At       *timestamppb.Timestamp
	Doc      *structpb.Struct
	Invoices []*pb.Invoice
}

//saga:workflow
func Carry(ctx runtime.Context, bag Bag) (*structpb.Struct, error) { return bag.Doc, nil }
