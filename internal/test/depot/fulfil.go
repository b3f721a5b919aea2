package depot

import (
	"errors"

	"github.com/sagagen/saga/runtime"
)

// Order is the input of Fulfil, and says how that goes.
type Order struct {
	Cents int32 `json:"cents"`
	// OnCredit has the workflow go on if Charge fails.
	OnCredit bool `json:"on_credit,omitempty"`
	// Final commits Reserve and Charge.
	Final bool `json:"final,omitempty"`
	// Insured adds Insure after Charge.
	Insured bool `json:"insured,omitempty"`
	// Child, if it is set, is the id of an instance of Wrap that does the packing.
	Child string `json:"child,omitempty"`
	// Approvals is how many the order waits for before Dispatch.
	Approvals int `json:"approvals,omitempty"`
}

// Approval lets an order go on.
//
//saga:event
type Approval struct {
	By string `json:"by"`
}

// Fulfil runs Reserve, Charge, Pack and Dispatch. Its rollback stops at a handler that fails.
//
//saga:workflow events=Approval
func Fulfil(ctx runtime.Context, depot DepotSteps, wrap WrapWorkflow, o Order) (err error) {
	if err := depot.Reserve(ctx); err != nil {
		return err
	}
	if err := depot.Charge(ctx, o.Cents); err != nil && !o.OnCredit {
		return err
	}
	if o.Final {
		runtime.Commit(ctx)
	}
	if o.Insured {
		if err := depot.Insure(ctx); err != nil {
			return err
		}
	}
	if o.Child != "" {
		err = wrap.Execute(ctx, runtime.WithID(o.Child))
	} else {
		err = depot.Pack(ctx)
	}
	for i := 0; i < o.Approvals && err == nil; i++ {
		_, err = WaitForApproval(ctx)
	}
	if err != nil {
		return err
	}
	return depot.Dispatch(ctx)
}

// Wrap runs Pack, as a child.
//
//saga:workflow
func Wrap(ctx runtime.Context, depot DepotSteps) error { return depot.Pack(ctx) }

// Clear runs Reserve, Charge and Dispatch. Its rollback goes on past a handler that fails.
//
//saga:workflow on-rollback-failure=continue
func Clear(ctx runtime.Context, depot DepotSteps) error {
	if err := depot.Reserve(ctx); err != nil {
		return err
	}
	if err := depot.Charge(ctx, 0); err != nil {
		return err
	}
	return depot.Dispatch(ctx)
}

// Split runs Charge twice, side by side. The first is undone by its Scope, and the second is committed.
//
//saga:workflow
func Split(ctx runtime.Context, depot DepotSteps) error {
	runtime.Batch(ctx, []bool{false, true}, 2, func(ctx runtime.Context, isKept bool) error {
		if err := depot.Charge(ctx, 0); err != nil || isKept {
			return err
		}
		return errors.New("out of stock")
	})
	return nil
}
