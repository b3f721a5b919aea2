package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/sagagen/saga/examples/internal/demo"
	"github.com/sagagen/saga/runtime"
)

// teller starts transfers, numbered from 1 across all runs, and reports on them.
type teller struct {
	ledger    *Ledger
	transfers TransferClient
	made      int
}

func (t *teller) nextID() string { return fmt.Sprintf("transfer-%d", t.made+1) }

// survey counts the transfers of earlier runs, and returns those that have not ended.
func (t *teller) survey(ctx context.Context) (unfinished []TransferInstance, err error) {
	for ; ; t.made++ {
		instance := t.transfers.Get(t.nextID())
		switch now, err := instance.Describe(ctx); {
		case errors.Is(err, runtime.ErrNotFound):
			return unfinished, nil
		case err != nil:
			return nil, err
		case !now.Status.Ended():
			unfinished = append(unfinished, instance)
		}
	}
}

func (t *teller) transfer(ctx context.Context, req Request) error {
	fmt.Printf("\n%s: %s from %s to %s\n", t.nextID(), dollars(req.Cents), req.From.Holder, req.To.Holder)
	instance, err := t.transfers.Start(ctx, req, runtime.WithID(t.nextID()))
	if err != nil {
		return err
	}
	t.made++
	return t.follow(ctx, instance)
}

// follow waits for a transfer to end, and prints its history and the balances.
func (t *teller) follow(ctx context.Context, instance TransferInstance) error {
	// A WorkflowError is the transfer's outcome. Any other error says nothing about it.
	if _, err := instance.Result(ctx); err != nil && !errors.As(err, new(*runtime.WorkflowError)) {
		return err
	}
	history, err := instance.History(ctx)
	if err != nil {
		return err
	}
	demo.PrintHistory(history)
	return t.printBalances(ctx)
}

func (t *teller) balances(ctx context.Context) (ofAlice, ofBob int64, err error) {
	if ofAlice, err = t.ledger.Balance(ctx, alice); err == nil {
		ofBob, err = t.ledger.Balance(ctx, bob)
	}
	return ofAlice, ofBob, err
}

func (t *teller) printBalances(ctx context.Context) error {
	a, b, err := t.balances(ctx)
	if err == nil {
		fmt.Printf("alice has %s at %s, bob has %s at %s: %s in all\n", dollars(a), alice.Bank, dollars(b), bob.Bank, dollars(a+b))
	}
	return err
}

// richerFirst picks who pays, so that nobody runs out of money however often the program is run.
func (t *teller) richerFirst(ctx context.Context) (from, to Account, err error) {
	a, b, err := t.balances(ctx)
	if b > a {
		return bob, alice, err
	}
	return alice, bob, err
}

func dollars(cents int64) string { return fmt.Sprintf("$%d.%02d", cents/100, cents%100) }
