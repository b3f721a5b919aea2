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
	Urgent   bool // the transfer is refunded unless its Verdict comes within reviewTimeout
	Pages    int  // how many pages are screened after the debit, each with a checkpoint
	Endless  bool // the screening never ends, and so must time out
	Remote   bool // its steps and their rollbacks run on bankQueue
}

// bankQueue is served by processes that have no workflow.
const bankQueue = "bank"

// options returns those for each of the order's steps.
func (o Order) options(others ...runtime.StepOption) []runtime.StepOption {
	if o.Remote {
		return append(others, runtime.OnQueue(bankQueue))
	}
	return others
}

const (
	reviewTimeout = 1500 * time.Millisecond
	// screenTimeout is longer than the workers' lease. A freeze rightly uses up an attempt's time, but a worker that was frozen
	// for this long can record nothing. So only an endless screening has a reason to time out.
	screenTimeout  = 3 * time.Second
	endlessTimeout = 50 * time.Millisecond
)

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
	Screen(ctx context.Context, o Order) error

	//saga:step retries=0
	//saga:rollback=Reclaim retries=0
	Credit(ctx context.Context, o Order) error
	Reclaim(ctx context.Context, o Order) error
}

// Transfer carries out an order.
//
//saga:workflow events=Verdict
func Transfer(ctx runtime.Context, bank BankSteps, payout PayoutWorkflow, o Order) error {
	err := bank.Debit(ctx, o, o.options()...)
	if err == nil && o.Pages > 0 {
		timeout := screenTimeout
		if o.Endless {
			timeout = endlessTimeout
		}
		err = bank.Screen(ctx, o, o.options(runtime.Timeout(timeout))...)
	}
	if err == nil && o.Delayed {
		err = runtime.Sleep(ctx, 200*time.Millisecond)
	}
	if err != nil {
		return err
	}
	if o.Abroad {
		err = payout.Execute(ctx, o)
	} else {
		err = bank.Credit(ctx, o, o.options()...)
	}
	if err != nil || !o.Reviewed {
		return err
	}
	var options []runtime.WaitOption
	if o.Urgent {
		options = append(options, runtime.Timeout(reviewTimeout))
	}
	verdict, err := WaitForVerdict(ctx, options...)
	if err == nil && !verdict.Approved {
		return errDeclined
	}
	return err
}

// Payout pays an order's payee.
//
//saga:workflow
func Payout(ctx runtime.Context, bank BankSteps, o Order) error {
	return bank.Credit(ctx, o, o.options()...)
}
