package main

//go:generate go tool sagagen
//go:generate go tool mockgen -source saga_gen.go -destination mocks_test.go -package main

import (
	"context"

	"github.com/sagagen/saga/runtime"
)

// Account names an account at one of the banks.
type Account struct{ Bank, Holder string }

// Request is the input of a transfer.
type Request struct {
	From, To Account
	Cents    int64
}

// Payment is one half of a transfer.
type Payment struct {
	Account Account
	Cents   int64
}

// Receipt is a bank's answer to a payment.
type Receipt struct{ Balance int64 }

// Transfer moves money from one bank to another. It has no code for undoing: if it returns an error, the rollbacks of
// the steps that it has started run, the last first.
//
//saga:workflow
func Transfer(ctx runtime.Context, bank BankSteps, req Request) (Receipt, error) {
	if _, err := bank.Debit(ctx, Payment{req.From, req.Cents}); err != nil {
		return Receipt{}, err
	}
	return bank.Credit(ctx, Payment{req.To, req.Cents})
}

// Bank has the steps. Each is one transaction at the account's bank; none spans both banks.
type Bank struct{ ledger *Ledger }

// Debit takes money from an account.
//
//saga:step retries=3 timeout=30s
//saga:rollback=Refund retries=10 delay=30s timeout=2m
func (b *Bank) Debit(ctx context.Context, p Payment) (Receipt, error) {
	return b.ledger.Post(ctx, runtime.Step(ctx).IdempotencyKey, p.Account, -p.Cents)
}

// Refund undoes Debit. r is nil when Debit stored no result, though it may have had its effect, so
// Refund goes by Debit's key and not by r.
func (b *Bank) Refund(ctx context.Context, p Payment, r *Receipt, cause error) error {
	return b.ledger.Reverse(ctx, runtime.Step(ctx).Forward.IdempotencyKey, p.Account)
}

// Credit pays money into an account.
//
//saga:rollback=Reclaim
func (b *Bank) Credit(ctx context.Context, p Payment) (Receipt, error) {
	return b.ledger.Post(ctx, runtime.Step(ctx).IdempotencyKey, p.Account, p.Cents)
}

// Reclaim undoes Credit. It runs for a Credit that failed too, since only the bank knows whether that one took effect.
func (b *Bank) Reclaim(ctx context.Context, p Payment) error {
	return b.ledger.Reverse(ctx, runtime.Step(ctx).Forward.IdempotencyKey, p.Account)
}
