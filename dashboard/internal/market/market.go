// Package market has the workflows that the dashboard's tests look at. An instance's input says how it goes, and each
// step takes a while, so that it has a bar. The package must not know the dashboard.
package market

//go:generate go tool sagagen

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sagagen/saga/runtime"
)

// Basket is the input of Order.
type Basket struct {
	Item  string `json:"item"`
	Cents int64  `json:"cents"`
	// Busy is how many attempts at Charge fail.
	Busy int `json:"busy,omitempty"`
	// NoCourier is the error of Ship.
	NoCourier string `json:"no_courier,omitempty"`
	// Review has the order wait for an Approval.
	Review bool `json:"review,omitempty"`
	// Panic is what the workflow panics with, which leaves it stuck.
	Panic string `json:"panic,omitempty"`
}

// Receipt is the output of Charge and of Order.
type Receipt struct {
	Payment string `json:"payment"`
	Cents   int64  `json:"cents"`
}

// Shop has the steps.
type Shop struct {
	// Outage, if it is set, is the error of Refund.
	Outage atomic.Pointer[string]
	// Refunds counts those that succeeded.
	Refunds atomic.Int64
}

// Register gives a worker all the workflows.
func (s *Shop) Register(w *runtime.Worker) {
	RegisterOrder(w, s)
	RegisterBundle(w)
	RegisterStocktake(w, s)
}

func take(milliseconds time.Duration) error {
	time.Sleep(milliseconds * time.Millisecond)
	return nil
}

// Reserve puts an item aside.
//
//saga:rollback=Release
func (*Shop) Reserve(_ context.Context, _ string) error { return take(70) }

// Release undoes Reserve.
func (*Shop) Release(_ context.Context, _ string) error { return take(60) }

// Charge takes the money.
//
//saga:step retries=30 delay=60ms backoff=constant jitter=0
//saga:rollback=Refund retries=2 delay=80ms backoff=constant jitter=0
func (*Shop) Charge(ctx context.Context, b Basket) (Receipt, error) {
	if runtime.Step(ctx).Attempt <= b.Busy {
		return Receipt{}, errors.Join(take(80), errors.New("the bank is busy"))
	}
	return Receipt{"pay_" + b.Item, b.Cents}, take(130)
}

// Refund undoes Charge. Its error is different for each instance, as real ones are.
func (s *Shop) Refund(ctx context.Context, _ Basket) error {
	if outage := s.Outage.Load(); outage != nil {
		return errors.Join(take(90), fmt.Errorf("refund %s: %s", runtime.Step(ctx).InstanceID, *outage))
	}
	s.Refunds.Add(1)
	return take(140)
}

// Ship books a courier.
//
//saga:step retries=0
func (*Shop) Ship(_ context.Context, b Basket) error {
	if b.NoCourier != "" {
		return errors.Join(take(110), errors.New(b.NoCourier))
	}
	return take(110)
}

// Count counts a shelf. It takes no time, and needs two attempts at every thousandth.
//
//saga:step delay=1ms
func (*Shop) Count(ctx context.Context, shelf int) (int, error) {
	if shelf%1000 == 999 && runtime.Step(ctx).Attempt == 1 {
		return 0, errors.New("the scanner is offline")
	}
	return shelf % 17, nil
}

// Approval ends the review of an order.
//
//saga:event timeout=3d
type Approval struct {
	By string `json:"by"`
}

// Order sells a basket.
//
//saga:workflow events=Approval aliases=Purchase
func Order(ctx runtime.Context, shop ShopSteps, b Basket) (Receipt, error) {
	if err := shop.Reserve(ctx, b.Item); err != nil {
		return Receipt{}, err
	}
	if b.Panic != "" {
		panic(b.Panic)
	}
	receipt, err := shop.Charge(ctx, b)
	if err == nil && b.Review {
		runtime.Publish(ctx, "stage", "in review")
		_, err = WaitForApproval(ctx)
	}
	if err != nil {
		return Receipt{}, err
	}
	return receipt, shop.Ship(ctx, b)
}

// Bundle sells baskets as children, a second apart.
//
//saga:workflow concurrency=5 rate=30/m timeout=30d
func Bundle(ctx runtime.Context, order OrderWorkflow, baskets []Basket) error {
	for _, b := range baskets {
		if _, err := order.Execute(ctx, b); err != nil {
			return err
		}
		if err := runtime.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
	return nil
}

// Stocktake has a step for each shelf.
//
//saga:workflow
func Stocktake(ctx runtime.Context, shop ShopSteps, shelves int) error {
	for shelf := range shelves {
		if _, err := shop.Count(ctx, shelf); err != nil {
			return err
		}
	}
	return nil
}
