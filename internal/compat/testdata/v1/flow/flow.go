// Package flow is a program written against format version 1, with the code that was generated for it then.
package flow

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/saga/runtime"
)

// Declined is a stored error with a field.
type Declined struct{ Code int }

func (d *Declined) Error() string { return fmt.Sprint("declined with ", d.Code) }

// Order says what an instance does.
type Order struct {
	Cents int
	Plan  string
}

// Receipt is a step's output.
type Receipt struct{ Key string }

// Approval is an event.
//
//saga:event
//saga:rollback=Bank.Revoke
type Approval struct{ By string }

// Bank has the steps.
type Bank interface {
	//saga:step retries=2 delay=10ms backoff=linear timeout=36500d
	//saga:rollback=Refund retries=0 timeout=36500d
	Debit(ctx context.Context, cents int) (Receipt, error)
	Refund(ctx context.Context, cents int, r *Receipt, cause error) error

	//saga:rollback=Reclaim
	Credit(ctx context.Context, plan string) error
	Reclaim(ctx context.Context, plan string) error

	Revoke(ctx context.Context, a *Approval) error
}

// Broken makes the plan "bug" panic, as a bad deployment would.
var Broken bool

// Transfer debits, does what its plan says, and credits.
//
//saga:workflow events=Approval
func Transfer(ctx runtime.Context, bank BankSteps, child TransferWorkflow, o Order) (string, error) {
	runtime.Publish(ctx, "plan", o.Plan)
	if _, err := bank.Debit(ctx, o.Cents); err != nil {
		return "", err
	}
	result := runtime.SideEffect(ctx, func() string { return o.Plan })
	var err error
	switch o.Plan {
	case "bug":
		if Broken {
			panic("a bad deployment")
		}
	case "event":
		var a Approval
		a, err = WaitForApproval(ctx)
		result = a.By
	case "timer":
		err = runtime.Sleep(ctx, 20*time.Second)
	case "child":
		result, err = child.Execute(ctx, Order{o.Cents, "event"}, runtime.WithID(ctx.InstanceID()+"/child"))
	case "continue":
		runtime.Commit(ctx)
		return "", ContinueTransfer(ctx, Order{o.Cents, "event"})
	case "scope":
		declined := runtime.Scope(ctx, func(ctx runtime.Context) error { return bank.Credit(ctx, "decline") })
		if runtime.Patched(ctx, "ask") && errors.As(declined, new(*Declined)) {
			_, err = WaitForApproval(ctx)
		}
	}
	if err != nil {
		return "", err
	}
	return result, bank.Credit(ctx, o.Plan)
}

// Queue waits for an approval, one instance at a time for each key.
//
//saga:workflow events=Approval concurrency=1 rate=10/s
func Queue(ctx runtime.Context, _ BankSteps) (string, error) {
	a, err := WaitForApproval(ctx)
	return a.By, err
}
