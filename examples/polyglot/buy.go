package main

//go:generate go tool sagagen

import (
	"context"
	"errors"
	"fmt"

	"github.com/sagagen/saga/runtime"
)

// Order is the input of a purchase.
type Order struct {
	Account, Item string
	Cents         int64
}

// Receipt is the wallet's answer to a debit.
type Receipt struct{ Balance int64 }

// Wallet has no implementation in Go. wallet.py serves its queue.
//
//saga:steps queue=wallet
type Wallet interface {
	//saga:step timeout=30s
	//saga:rollback=Refund retries=unlimited
	Debit(ctx context.Context, account string, cents int64) (Receipt, error)
	Refund(ctx context.Context, account string, cents int64) error
}

// Shop has the step that runs in Go.
type Shop interface {
	//saga:step
	Ship(ctx context.Context, item string) error
}

// ErrDeclined fails an order that its customer cannot pay for.
var ErrDeclined = errors.New("the payment was declined")

// Buy takes the money and ships the item. If that fails, Python gives the money back.
//
//saga:workflow
func Buy(ctx runtime.Context, wallet WalletSteps, shop ShopSteps, o Order) (Receipt, error) {
	receipt, err := wallet.Debit(ctx, o.Account, o.Cents)
	if errors.Is(err, &runtime.RemoteError{Type: "InsufficientFunds"}) {
		return Receipt{}, fmt.Errorf("%w: %w", ErrDeclined, err)
	}
	if err != nil {
		return Receipt{}, err
	}
	return receipt, shop.Ship(ctx, o.Item)
}
