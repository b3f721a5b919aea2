// Package traps is the code behind docs/designing.md. For each trap, a test runs the naive design and the pattern against a
// ledger, and shows that only the first loses money. It must use only what an application can.
package traps

//go:generate go tool sagagen

import (
	"context"

	"github.com/sagagen/saga/runtime"
)

// Receipt names a payment by its key.
type Receipt struct{ Key string }

// Services has the steps.
type Services interface {
	//saga:rollback=Refund
	Charge(ctx context.Context, account string, cents int) (Receipt, error)
	Refund(ctx context.Context, account string, cents int, r *Receipt) error

	//saga:rollback=Reclaim
	Pay(ctx context.Context, account string, cents int) error
	Reclaim(ctx context.Context, account string, cents int) error

	//saga:step
	Owed(ctx context.Context, account string) (cents int, err error)

	//saga:rollback=Release
	Reserve(ctx context.Context, item string) error
	Release(ctx context.Context, item string) error

	//saga:step retries=unlimited
	Ship(ctx context.Context, item string) error

	//saga:step
	Mail(ctx context.Context, text string) error

	//saga:rollback=VoidInvoice
	Invoice(ctx context.Context, cents int) error
	VoidInvoice(ctx context.Context, cents int) error
}

// Paid is the provider's webhook for an invoice.
//
//saga:event timeout=1h
type Paid struct{}

// Shop is all that a design can call.
type Shop struct {
	ServicesSteps
	Delivery DeliverWorkflow
}

// A Design is the body of a workflow.
type Design func(ctx runtime.Context, shop Shop) error

// design is what the workflows below run, which spares each design its own generated code. Tests run one at a time.
var design Design

// Order runs the design.
//
//saga:workflow events=Paid,TopUp
func Order(ctx runtime.Context, services ServicesSteps, delivery DeliverWorkflow) error {
	return design(ctx, Shop{services, delivery})
}

// Checkout runs the design, and goes on past a rollback that fails.
//
//saga:workflow on-rollback-failure=continue
func Checkout(ctx runtime.Context, services ServicesSteps) error {
	return design(ctx, Shop{ServicesSteps: services})
}

// Reorder runs the design, and frees its id when it has ended.
//
//saga:workflow reuse=ended
func Reorder(ctx runtime.Context, services ServicesSteps) error {
	return design(ctx, Shop{ServicesSteps: services})
}

// Payout is the input of Settle.
type Payout struct{ Account string }

// Settle pays an account what it is owed.
//
//saga:workflow concurrency=1 key=Account
func Settle(ctx runtime.Context, shop ServicesSteps, p Payout) error {
	cents, err := shop.Owed(ctx, p.Account)
	if err != nil {
		return err
	}
	return shop.Pay(ctx, p.Account, cents)
}

// Deliver ships an item as a point of no return.
//
//saga:workflow
func Deliver(ctx runtime.Context, shop ServicesSteps, item string) error {
	return runtime.Pivot(ctx, func(ctx runtime.Context) error { return shop.Ship(ctx, item) })
}
