// Package checkout is the workload as a user of saga would write it, and the processes that run it. It uses only the
// public API, with default settings.
package checkout

import (
	"context"

	"github.com/sagagen/saga/bench/internal/workload"
	"github.com/sagagen/saga/runtime"
)

//go:generate go tool sagagen

// Shop has the workload's steps.
type Shop struct{ ledger *workload.Ledger }

// NewShop returns a Shop whose steps are checked by the ledger.
func NewShop(ledger *workload.Ledger) Shop { return Shop{ledger} }

// Reserve is the first step.
//
//saga:rollback=Release
func (s Shop) Reserve(_ context.Context, o workload.Order) (workload.Order, error) {
	return s.ledger.Do(workload.Reserve, o)
}

// Release undoes Reserve.
func (s Shop) Release(_ context.Context, o workload.Order) error {
	_, err := s.ledger.Do(workload.Release, o)
	return err
}

// Charge is the second step.
//
//saga:rollback=Refund
func (s Shop) Charge(_ context.Context, o workload.Order) (workload.Order, error) {
	return s.ledger.Do(workload.Charge, o)
}

// Refund undoes Charge.
func (s Shop) Refund(_ context.Context, o workload.Order) error {
	_, err := s.ledger.Do(workload.Refund, o)
	return err
}

// Ship is the step that can fail.
//
//saga:step
func (s Shop) Ship(_ context.Context, o workload.Order) (workload.Order, error) {
	o, err := s.ledger.Do(workload.Ship, o)
	return o, runtime.NonRetryable(err)
}

// Checkout is the saga.
//
//saga:workflow
func Checkout(ctx runtime.Context, shop ShopSteps, o workload.Order) (workload.Order, error) {
	o, err := shop.Reserve(ctx, o)
	if err != nil {
		return o, err
	}
	if o.Wait > 0 {
		if err := runtime.Sleep(ctx, o.Wait); err != nil {
			return o, err
		}
	}
	if o, err = shop.Charge(ctx, o); err != nil {
		return o, err
	}
	return shop.Ship(ctx, o)
}
