package sagatest_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest/internal/bank"
)

// Each bank in this file has one bug.

// ignoresNil takes a missing receipt to mean that nothing was debited.
type ignoresNil struct{ *bank.Bank }

func (b ignoresNil) Refund(_ context.Context, _ bank.Payment, r *bank.Receipt) error {
	if r != nil {
		b.Void(r.Key)
	}
	return nil
}

// panicsOnNil takes the receipt for granted.
type panicsOnNil struct{ *bank.Bank }

func (b panicsOnNil) Refund(_ context.Context, _ bank.Payment, r *bank.Receipt) error {
	b.Void(r.Key)
	return nil
}

// refundsAgain is right as long as a refund runs once.
type refundsAgain struct{ *bank.Bank }

func (b refundsAgain) Refund(ctx context.Context, p bank.Payment, r *bank.Receipt) error {
	if r == nil {
		return b.Bank.Refund(ctx, p, r)
	}
	b.Post(rand.Text(), p)
	return nil
}

// keyPerAttempt makes a retry a new debit.
type keyPerAttempt struct{ *bank.Bank }

func (b keyPerAttempt) Debit(ctx context.Context, p bank.Payment) (bank.Receipt, error) {
	if step := runtime.Step(ctx); step.Attempt > 1 {
		return b.Post(fmt.Sprint(step.IdempotencyKey, step.Attempt), bank.Payment{Account: p.Account, Cents: -p.Cents}), nil
	}
	return b.Bank.Debit(ctx, p)
}

// keepsFromCat never refunds a debit of cat's that completed.
type keepsFromCat struct{ *bank.Bank }

func (b keepsFromCat) Refund(ctx context.Context, p bank.Payment, r *bank.Receipt) error {
	if p.Account == "cat" && r != nil {
		return nil
	}
	return b.Bank.Refund(ctx, p, r)
}

// landsLate ignores its context, and has its effect long after its rollback.
type landsLate struct{ *bank.Bank }

func (b landsLate) Debit(_ context.Context, p bank.Payment) (bank.Receipt, error) {
	time.Sleep(time.Hour)
	return b.Post(rand.Text(), p), nil
}
