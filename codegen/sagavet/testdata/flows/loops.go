package flows

import (
	"fmt"
	"time"

	"github.com/sagagen/saga/codegen/sagavet/testdata/lib"
	store "github.com/sagagen/saga/codegen/sagavet/testdata/shop"
	"github.com/sagagen/saga/runtime"
)

//saga:event
type Stop struct{}

//saga:workflow events=store.Nudge
func Unlisted(ctx runtime.Context) error {
	use(store.WaitForNudge(ctx))
	use(WaitForStop(ctx))   // want `waits for the event Stop, which workflow Unlisted does not list; add Stop to events=`
	return lib.Approve(ctx) // want `lib.Approve waits for the event store.Approval`
}

//saga:workflow events=Stop,store.Approval
func Listed(ctx runtime.Context, child UnlistedWorkflow) error {
	use(WaitForStop(ctx))
	use(child.Execute(ctx))
	return lib.Approve(ctx)
}

func endless(ctx runtime.Context, bank store.BankSteps) error {
	for { // want `adds a rollback for step Bank.Debit on every turn.*runtime.Commit`
		if _, err := bank.Debit(ctx, 1); err != nil {
			return fmt.Errorf("billing: %w", err)
		}
		switch err := runtime.Sleep(ctx, time.Hour); {
		case err != nil:
			return err
		default:
			break
		}
	}
}

//saga:workflow
func Renewing(ctx runtime.Context, bank store.BankSteps) error {
	for month := 0; ; month++ { // want `runtime.Commit`
		use(lib.Bill(ctx, bank))
		if month == 12 {
			return ContinueRenewing(ctx)
		}
	}
}

func committedOnEveryTurn(ctx runtime.Context, bank store.BankSteps) {
	bill := func(ctx runtime.Context) error { use(lib.Bill(ctx, bank)); return nil }
	for ctx.Err() == nil {
		use(runtime.Pivot(ctx, bill))
	}
	for ctx.Err() == nil {
		use(runtime.Regardless(ctx, bill))
	}
	for ctx.Err() == nil {
		use(runtime.Batch(ctx, []int{1}, 1, func(ctx runtime.Context, _ int) error { return bill(ctx) }))
	}
}

func untilCancelled(ctx runtime.Context, bank store.BankSteps) {
	bill := func() { use(lib.Bill(ctx, bank)) }
	for ctx.Err() == nil { // want `runtime.Commit`
		bill()
	}
	for ctx.Err() == nil {
		bill()
		lib.Settle(ctx)
	}
	for {
		use(bank.Balance(ctx))
	}
}

func finite(ctx runtime.Context, bank store.BankSteps) error {
	for i := 0; i < 3; i++ {
		use(bank.Debit(ctx, 1))
	}
	for {
		if _, err := bank.Debit(ctx, 1); err == nil {
			break
		}
	}
retry:
	for {
		switch lib.Bill(ctx, bank) {
		case nil:
			break retry
		}
	}
	for {
		if lib.Bill(ctx, bank) == nil {
			return nil
		}
	}
}
