// Package bank is a small saga, written as a user would write it, for the tests of sagatest. It must not know sagatest.
package bank

//go:generate go tool sagagen
//go:generate go tool mockgen -destination ../../mock_test.go -package sagatest_test . BankHandlers,BankSteps

import (
	"context"
	"sync"

	"github.com/sagagen/saga/runtime"
)

// Payment is an amount for one account.
type Payment struct {
	Account string
	Cents   int
}

// Request asks for a transfer.
type Request struct {
	From, To string
	Cents    int
}

// Receipt names a posting.
type Receipt struct{ Key string }

// Bank keeps a ledger in memory, in which each key is posted at most once.
type Bank struct {
	mu       sync.Mutex
	postings map[string]Payment
}

// New returns a bank in which every balance is zero.
func New() *Bank { return &Bank{postings: map[string]Payment{}} }

// Post adds to a balance, unless the key has been used.
func (b *Bank) Post(key string, p Payment) Receipt {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, used := b.postings[key]; !used {
		b.postings[key] = p
	}
	return Receipt{key}
}

// Void takes back what was posted under a key, if anything was, and keeps the key from being used again.
func (b *Bank) Void(key string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.postings[key] = Payment{}
}

// Balance returns the sum of an account's postings.
func (b *Bank) Balance(account string) (cents int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range b.postings {
		if p.Account == account {
			cents += p.Cents
		}
	}
	return cents
}

// Debit takes money from an account.
//
//saga:rollback=Refund
func (b *Bank) Debit(ctx context.Context, p Payment) (Receipt, error) {
	return b.Post(runtime.Step(ctx).IdempotencyKey, Payment{p.Account, -p.Cents}), nil
}

// Refund undoes Debit.
func (b *Bank) Refund(ctx context.Context, _ Payment, _ *Receipt) error {
	b.Void(runtime.Step(ctx).Forward.IdempotencyKey)
	return nil
}

// Credit gives money to an account.
//
//saga:rollback=Reclaim
func (b *Bank) Credit(ctx context.Context, p Payment) (Receipt, error) {
	return b.Post(runtime.Step(ctx).IdempotencyKey, p), nil
}

// Reclaim undoes Credit.
func (b *Bank) Reclaim(ctx context.Context, _ Payment) error {
	b.Void(runtime.Step(ctx).Forward.IdempotencyKey)
	return nil
}

// Gift is Credit with no rollback.
//
//saga:step
func (b *Bank) Gift(ctx context.Context, p Payment) (Receipt, error) { return b.Credit(ctx, p) }

// Transfer moves money.
//
//saga:workflow
func Transfer(ctx runtime.Context, bank BankSteps, req Request) (Receipt, error) {
	if _, err := bank.Debit(ctx, Payment{req.From, req.Cents}); err != nil {
		return Receipt{}, err
	}
	return bank.Credit(ctx, Payment{req.To, req.Cents})
}

// Donate is Transfer with a rollback missing.
//
//saga:workflow
func Donate(ctx runtime.Context, bank BankSteps, req Request) (Receipt, error) {
	if _, err := bank.Debit(ctx, Payment{req.From, req.Cents}); err != nil {
		return Receipt{}, err
	}
	return bank.Gift(ctx, Payment{req.To, req.Cents})
}
