package chaos

import (
	"context"
	"errors"
	"time"

	"github.com/sagagen/saga/runtime"
)

// Order is a customer's wish to move money.
type Order struct {
	Number, From, To int
	Cents            int64
	Memo             string

	Abroad   bool // the payee is paid by a child workflow
	Delayed  bool // there is a timer between the debit and the credit
	Reviewed bool // the transfer stands only if a Verdict approves it
}

// Verdict is the outcome of a review.
//
//saga:event
type Verdict struct{ Approved bool }

// The business reasons for a refund.
var (
	errClosed   = errors.New("the account is closed")
	errDeclined = errors.New("the review declined the transfer")
)

// Bank has the steps. None has a retry, so trouble with the infrastructure that is taken for a step's failure even once
// becomes a refund, or a failed rollback, which the audit finds.
type Bank interface {
	//saga:step retries=0
	//saga:rollback=Refund retries=0
	Debit(ctx context.Context, o Order) error
	Refund(ctx context.Context, o Order) error

	//saga:step retries=0
	//saga:rollback=Reclaim retries=0
	Credit(ctx context.Context, o Order) error
	Reclaim(ctx context.Context, o Order) error
}

// Transfer carries out an order.
//
//saga:workflow events=Verdict
func Transfer(ctx runtime.Context, bank BankSteps, payout PayoutWorkflow, o Order) error {
	err := bank.Debit(ctx, o)
	if err == nil && o.Delayed {
		err = runtime.Sleep(ctx, 200*time.Millisecond)
	}
	if err != nil {
		return err
	}
	if o.Abroad {
		err = payout.Execute(ctx, o)
	} else {
		err = bank.Credit(ctx, o)
	}
	if err != nil || !o.Reviewed {
		return err
	}
	verdict, err := WaitForVerdict(ctx)
	if err == nil && !verdict.Approved {
		return errDeclined
	}
	return err
}

// Payout pays an order's payee.
//
//saga:workflow
func Payout(ctx runtime.Context, bank BankSteps, o Order) error { return bank.Credit(ctx, o) }
