// Hello is the saga on the README's first screen. A second run prints the stored result, and runs no step.
//
//nolint:errcheck // kept as short as a whole program can be
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store/sqlite"
)

//go:generate go tool sagagen

type Bank struct{}

//saga:rollback=Refund
func (Bank) Debit(ctx context.Context, account string, cents int) error {
	fmt.Println("debit", account, cents)
	return nil
}

func (Bank) Refund(ctx context.Context, account string, cents int) error {
	fmt.Println("refund", account, cents)
	return nil
}

//saga:step retries=2 delay=100ms
func (Bank) Credit(ctx context.Context, account string, cents int) error {
	return fmt.Errorf("%s's bank is down", account)
}

//saga:workflow
func Pay(ctx runtime.Context, bank BankSteps, cents int) error {
	if err := bank.Debit(ctx, "alice", cents); err != nil {
		return err
	}
	return bank.Credit(ctx, "bob", cents) // fails three times, so Refund runs
}

func main() {
	ctx := context.Background()
	st, err := sqlite.Open(ctx, "saga.db") // or mysql.Open(ctx, dsn)
	if err != nil {
		log.Fatal(err)
	}
	w := runtime.NewWorker(st)
	RegisterPay(w, Bank{})
	go w.Run(ctx)
	fmt.Println(NewPayClient(w.Client()).Execute(ctx, 2500, runtime.WithID("payment-1")))
}
