// Package cafe has a workflow that holds a conversation, for the tests of the command line and the dashboard. Each step takes a
// while, so that it has a bar. The package must not know either of them.
package cafe

//go:generate go tool sagagen

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sagagen/saga/runtime"
)

// Dishes that do not go as others do.
const (
	SoldOut = "sold out" // a dish that begins so fails, with its own name as the error
	Stew    = "stew"     // it is cooked only once Kitchen.Stove is closed
	Souffle = "soufflé"  // it takes SouffleAttempts
)

// SouffleAttempts is more than a history has room for.
const SouffleAttempts = 100

// Kitchen has the steps.
type Kitchen struct {
	Stove chan struct{}
	// Served counts the runs of Serve.
	Served atomic.Int64
	// TillJammed fails Void.
	TillJammed atomic.Bool
}

// NewKitchen returns a kitchen whose stove is busy.
func NewKitchen() *Kitchen { return &Kitchen{Stove: make(chan struct{})} }

func take(ctx context.Context, milliseconds time.Duration) error {
	select {
	case <-time.After(milliseconds * time.Millisecond):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Lay lays a plate.
//
//saga:rollback=Clear
func (*Kitchen) Lay(ctx context.Context, _ string) error { return take(ctx, 10) }

// Clear undoes Lay.
func (*Kitchen) Clear(ctx context.Context, _ string) error { return take(ctx, 10) }

// Serve cooks a dish.
//
//saga:step retries=unlimited delay=10ms backoff=constant jitter=0 heartbeat=5m deadline=1h
func (k *Kitchen) Serve(ctx context.Context, dish string) error {
	k.Served.Add(1)
	switch {
	case strings.HasPrefix(dish, SoldOut):
		return runtime.NonRetryable(fmt.Errorf("%s: %w", dish, runtime.ErrNotFound))
	case dish == Souffle && runtime.Step(ctx).Attempt < SouffleAttempts:
		return errors.New("it has not risen yet")
	case dish == Stew:
		select {
		case <-k.Stove:
		case <-ctx.Done():
		}
	}
	return take(ctx, 20)
}

// Charge takes the money at a till, and returns the till's name.
//
//saga:rollback=Void retries=unlimited delay=1m
func (*Kitchen) Charge(ctx context.Context, till string) (string, error) {
	if till == "slow" {
		return till, take(ctx, 60_000)
	}
	return till, take(ctx, 30)
}

// Void undoes Charge.
func (k *Kitchen) Void(ctx context.Context, _ string) error {
	if k.TillJammed.Load() {
		return errors.New("the till is jammed")
	}
	return take(ctx, 20)
}

// Order asks for a dish.
//
//saga:event reply=Bill validate=Check
type Order struct {
	Dish  string `json:"dish"`
	Cents int64  `json:"cents"`
}

// Check refuses an order for nothing.
func (o Order) Check() error {
	if o.Dish == "" {
		return errors.New("name a dish")
	}
	return nil
}

// Bill is what a table has had.
type Bill struct {
	Dishes []string `json:"dishes"`
	Cents  int64    `json:"cents"`
}

// Pay ends the meal.
//
//saga:event
type Pay struct{}

// Settled says that a till has the money.
//
//saga:event key=Till
type Settled struct {
	Till string `json:"till"`
}

// Party is the input of Table.
type Party struct {
	Name string `json:"name"`
	// Friends is the id of a table that is told to pay when this one has.
	Friends string `json:"friends,omitempty"`
}

// Table takes orders until it is told to pay or has been idle for an hour, and then pays at whichever till is quicker.
//
//saga:workflow events=Order,Pay,Settled state=Bill reuse=failed concurrency=10 key=Name
func Table(ctx runtime.Context, kitchen KitchenSteps, party Party) (bill Bill, err error) {
	order := func(ctx runtime.Context, o Order) (Bill, error) {
		if err := errors.Join(kitchen.Lay(ctx, o.Dish), kitchen.Serve(ctx, o.Dish)); err != nil {
			return bill, err
		}
		bill = Bill{append(bill.Dishes, o.Dish), bill.Cents + o.Cents}
		PublishBill(ctx, bill)
		return bill, nil
	}
	for isDone := false; !isDone; {
		finish := func(runtime.Context) error { isDone = true; return nil }
		pay := func(ctx runtime.Context, _ Pay) error { return finish(ctx) }
		if err := runtime.Select(ctx, OnOrder(order), OnPay(pay), runtime.After(time.Hour, finish)); err != nil {
			return bill, err
		}
	}

	chargeAt := func(till string) func(runtime.Context) (string, error) {
		return func(ctx runtime.Context) (string, error) { return kitchen.Charge(ctx, till) }
	}
	till, err := runtime.Race(ctx, chargeAt("slow"), chargeAt("quick"))
	if err != nil {
		return bill, err
	}
	runtime.SetMetadata(ctx, "till", till)
	if _, err := WaitForSettled(ctx, till); err != nil || party.Friends == "" {
		return bill, err
	}
	return bill, SendPay(ctx, party.Friends, Pay{})
}
