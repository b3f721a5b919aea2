package traps

import (
	"errors"
	"time"

	"github.com/sagagen/saga/runtime"
)

// TopUp buys credit, and is answered with the new total.
//
//saga:event reply=Credit validate=Check
type TopUp struct{ Cents int }

// Check refuses a top-up before the wallet sees it.
func (t TopUp) Check() error {
	if t.Cents <= 0 {
		return errors.New("the amount must be positive")
	}
	return nil
}

// Close ends a wallet.
//
//saga:event
type Close struct{}

// Credit is what a wallet holds.
type Credit struct{ Cents int }

// Wallet sells credit until it is closed, or has been idle for a day.
//
//saga:workflow events=TopUp,Close state=Credit
func Wallet(ctx runtime.Context, shop ServicesSteps, card string) (credit Credit, err error) {
	for open := true; open && err == nil; {
		err = runtime.Select(ctx,
			OnTopUp(func(ctx runtime.Context, t TopUp) (Credit, error) {
				if _, err := shop.Charge(ctx, card, t.Cents); err != nil {
					return credit, err
				}
				runtime.Commit(ctx)
				credit.Cents += t.Cents
				PublishCredit(ctx, credit)
				return credit, nil
			}),
			OnClose(func(runtime.Context, Close) error { open = false; return nil }),
			runtime.After(24*time.Hour, func(runtime.Context) error { open = false; return nil }),
		)
	}
	return credit, err
}

// Account is what a design can continue as. It returns the credit that it was given.
//
//saga:workflow
func Account(_ runtime.Context, credit Credit) (Credit, error) { return credit, nil }
