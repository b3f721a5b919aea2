package main

//go:generate go tool sagagen

import (
	"context"
	"time"

	"github.com/sagagen/saga/runtime"
)

// Subscription is all that one run passes on to the next.
type Subscription struct {
	Since  time.Time
	Months int
	Cents  int64 // for a month
	Billed int   // months so far
}

// Due returns when the next month is billed: on the day of Since, or on the last day of a shorter month.
func (s Subscription) Due() time.Time {
	first := s.Since.AddDate(0, s.Billed, 1-s.Since.Day())
	days := first.AddDate(0, 1, -1).Day()
	return first.AddDate(0, 0, min(s.Since.Day(), days)-1)
}

// Billing has the steps of one month.
type Billing interface {
	// Charge tries a declined card again on each of the next three days.
	//
	//saga:step retries=3 delay=1d backoff=constant jitter=0
	//saga:rollback=Refund
	Charge(ctx context.Context, month time.Time, cents int64) error
	Refund(ctx context.Context, month time.Time, cents int64) error

	//saga:step
	GrantAccess(ctx context.Context, month time.Time) error
}

// PriceChange sets the price of the months that have not been billed yet.
//
//saga:event
type PriceChange struct{ Cents int64 }

// Subscribe bills each month as it falls due. Cancelling it refunds nothing but a month that is half made.
//
//saga:workflow events=PriceChange
func Subscribe(ctx runtime.Context, billing BillingSteps, s Subscription) error {
	// This coroutine only waits, so it is dropped when the function returns.
	runtime.Go(ctx, func(ctx runtime.Context) (struct{}, error) {
		for {
			change, err := WaitForPriceChange(ctx)
			if err != nil {
				return struct{}{}, err
			}
			s.Cents = change.Cents
		}
	})
	for s.Billed < s.Months {
		if err := billMonth(ctx, billing, &s); err != nil {
			return err
		}
		runtime.Commit(ctx) // the month was delivered, so no later failure refunds it
		s.Billed++
		runtime.Publish(ctx, "billed", s.Billed)
		if s.Billed%12 == 0 && s.Billed < s.Months {
			return ContinueSubscribe(ctx, s) // a new run each year keeps the history short
		}
	}
	return nil
}

func billMonth(ctx runtime.Context, billing BillingSteps, s *Subscription) error {
	if err := runtime.SleepUntil(ctx, s.Due()); err != nil {
		return err
	}
	if err := billing.Charge(ctx, s.Due(), s.Cents); err != nil {
		return err
	}
	return billing.GrantAccess(ctx, s.Due())
}
