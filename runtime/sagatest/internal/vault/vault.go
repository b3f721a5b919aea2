// Package vault is a small pinned saga with steps on a queue, written as a user would write it, for the tests of sagatest. It
// must not know sagatest.
package vault

//go:generate go tool sagagen
//go:generate go tool mockgen -destination ../../mock_vault_test.go -package sagatest_test . VaultHandlers

import (
	"context"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest/internal/bank"
)

// Vault takes money from cards, on other workers than the workflow's.
//
//saga:steps queue=pci
type Vault interface {
	//saga:rollback=Void
	Charge(ctx context.Context, p bank.Payment) (bank.Receipt, error)
	Void(ctx context.Context, p bank.Payment, r *bank.Receipt) error
	Forget(ctx context.Context, c *Card) error
}

// Card is the account that a payer has chosen.
//
//saga:event
//saga:rollback=Vault.Forget
type Card struct{ Account string }

// Pay moves money from a card to an account.
//
//saga:workflow versions=pinned
func Pay(ctx runtime.Context, vault VaultSteps, ledger bank.BankSteps, req bank.Request) error {
	if _, err := vault.Charge(ctx, bank.Payment{Account: req.From, Cents: req.Cents}); err != nil {
		return err
	}
	_, err := ledger.Credit(ctx, bank.Payment{Account: req.To, Cents: req.Cents})
	return err
}

// Checkout waits for a card, and has a child pay with it.
//
//saga:workflow events=Card
func Checkout(ctx runtime.Context, pay PayWorkflow, to string) error {
	card, err := WaitForCard(ctx)
	if err != nil {
		return err
	}
	return pay.Execute(ctx, bank.Request{From: card.Account, To: to, Cents: 30})
}
