package refused

import (
	"context"

	pb "github.com/sagagen/saga/scratch/proto"
	"github.com/sagagen/saga/scratch/vault"
)

//saga:event
type Aliased = pb.Paid

//saga:event
type Defined pb.Paid

//saga:event
type Embedding struct{ *vault.Receipt }

type Request struct{ Order *pb.Order }

type Till interface {
	//saga:step
	InStruct(ctx context.Context, r Request) error
	//saga:step
	InSlice(ctx context.Context, receipts []*vault.Receipt) error
	//saga:step
	InMap(ctx context.Context) (map[string]*pb.Batch, error)
	//saga:step
	ByValue(ctx context.Context, batch pb.Batch) error
}
