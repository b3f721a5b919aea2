// Worker starts a payment and dies in its second step ("crash"), takes it to its end ("finish"), or only reads its
// result ("result").
package main

import (
	"context"
	"log"
	"os"
	"time"

	"example.com/app/cards"
	"example.com/app/pay"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store/sqlite"
)

type gatewayError struct{ status int }

func (e *gatewayError) Error() string { return "refused" }

func (e *gatewayError) Is(target error) bool {
	return e.status == 402 && (target == pay.ErrDeclared || target == cards.ErrImported || target == cards.ErrUnlisted)
}

type gateway struct{}

func (gateway) Charge(context.Context) error { return &gatewayError{402} }

func (gateway) Refund(ctx context.Context, cause error) error {
	pay.Print("cause", cause)
	pay.Print("forward", runtime.Step(ctx).Forward.Err)
	return nil
}

func (gateway) Notify(context.Context) error {
	if os.Args[1] == "crash" {
		os.Exit(0)
	}
	return nil
}

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	st, err := sqlite.Open(ctx, "saga.db")
	if err != nil {
		log.Fatal(err)
	}
	w := runtime.NewWorker(st, runtime.WithLease(4*time.Second))
	pay.RegisterPay(w, gateway{})
	if os.Args[1] == "result" {
		pay.Print("client", pay.NewPayClient(runtime.NewClient(st)).Get("payment").Result(ctx))
		return
	}
	go w.Run(ctx)
	pay.NewPayClient(w.Client()).Execute(ctx, runtime.WithID("payment"))
}
