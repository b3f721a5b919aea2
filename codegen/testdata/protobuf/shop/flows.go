package shop

import (
	"context"
	"errors"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/scratch/legacy"
	pb "github.com/sagagen/saga/scratch/proto"
	"github.com/sagagen/saga/scratch/vault"
)

type Till interface {
	//saga:step retries=1
	//saga:rollback=Refund
	Charge(ctx context.Context, order *pb.Order) (*vault.Receipt, error)
	Refund(ctx context.Context, order *pb.Order, receipt *vault.Receipt) error

	Return(ctx context.Context, paid Paid) error
}

//saga:event
//saga:rollback=Till.Return
type Paid = *pb.Paid

var ErrVoucher = errors.New("vouchers are not taken")

//saga:workflow events=Paid
func Buy(ctx runtime.Context, till TillSteps, file FileWorkflow, order *pb.Order) (*vault.Receipt, error) {
	receipt, err := till.Charge(ctx, order)
	if err != nil {
		return nil, err
	}
	paid, err := WaitForPaid(ctx)
	if err != nil {
		return nil, err
	}
	if paid.GetCard() == nil {
		return nil, ErrVoucher
	}
	return file.Execute(ctx, receipt)
}

//saga:workflow
func File(ctx runtime.Context, receipt *vault.Receipt) (*vault.Receipt, error) {
	return runtime.SideEffect(ctx, func() *vault.Receipt { return receipt }), nil
}

//saga:workflow
func Bill(ctx runtime.Context, invoice *pb.Invoice) (*pb.Invoice, error) { return invoice, nil }

type Archive interface {
	//saga:step
	Keep(ctx context.Context, proto *vault.Invoice, protojson *legacy.Ticket) error
}

// protoregistry has the name of a package that the generated file imports.
var protoregistry int
