// Package desk has messages that only reply= and state= name.
package desk

import (
	"google.golang.org/protobuf/proto"

	"github.com/sagagen/saga/runtime"
	pb "github.com/sagagen/saga/scratch/proto"
	"github.com/sagagen/saga/scratch/vault"
)

//saga:event reply=*vault.Quote key=Sku
type Ask = *pb.Line

//saga:workflow events=Ask state=*vault.Balance
func Desk(ctx runtime.Context) error {
	return runtime.Select(ctx, OnAsk("lamp", func(ctx runtime.Context, line Ask) (*vault.Quote, error) {
		PublishBalance(ctx, vault.Balance_builder{Cents: proto.Int64(-line.GetCents())}.Build())
		return vault.Quote_builder{Cents: proto.Int64(line.GetCents())}.Build(), nil
	}))
}
