package main

import (
	"context"

	"github.com/sagagen/saga/runtime"
)

//go:generate go tool sagagen

// Token stands for a card, whose number only the vault has.
type Token string

// Receipt is the proof of a charge.
type Receipt struct{ ID string }

// Vault runs only on the machines that may see card numbers.
//
//saga:steps queue=pci
type Vault interface {
	//saga:rollback=Void
	Charge(ctx context.Context, card Token, cents int64) (Receipt, error)
	Void(ctx context.Context, card Token, cents int64, r *Receipt) error
}

// Shop runs wherever its workflow does, unless a call says otherwise.
//
//saga:steps
type Shop interface {
	// Print prints a picture from the disk of the machine that runs it.
	//
	//saga:step
	Print(ctx context.Context, file string) error
}

// Order is for a print of a picture, which the customer has uploaded to one machine.
type Order struct {
	Card       Token
	Cents      int64
	Host, File string
}

// Pay charges for a print, and has it made where its file is.
//
//saga:workflow versions=pinned
func Pay(ctx runtime.Context, vault VaultSteps, shop ShopSteps, o Order) error {
	if _, err := vault.Charge(ctx, o.Card, o.Cents); err != nil {
		return err
	}
	return shop.Print(ctx, o.File, runtime.OnQueue(o.Host))
}
