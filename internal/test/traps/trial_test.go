package traps

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
)

const (
	card  = "card"
	item  = "lamp"
	price = 4000
)

// books is what a ledger says in the end.
type books struct{ takings, parcels int }

// A trial is one run of a design, in virtual time, against a ledger of its own.
type trial struct {
	*testing.T
	*ledger
	env *sagatest.Env
}

// try lets events happen to a design, and checks the books afterwards.
func try(t *testing.T, name string, d Design, events func(trial), want books) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		design = d
		sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
			l := newLedger()
			events(trial{t, l, env})
			if got := (books{l.takings(), l.shipped()}); got != want {
				t.Errorf("the books say %+v, want %+v", got, want)
			}
		}, runtime.WithLogger(slog.New(slog.DiscardHandler)))
	})
}

// explore checks that a design's books satisfy a rule after every fault and every cancellation.
func explore(t *testing.T, d Design, holds func(books) bool) {
	t.Helper()
	t.Run("the pattern holds under every fault", func(t *testing.T) {
		sagatest.Explore(t, scenario(d, holds), sagatest.AllFaults())
	})
}

func scenario(d Design, holds func(books) bool) sagatest.Scenario {
	return func(t *testing.T, env *sagatest.Env) func() error {
		design = d
		l := newLedger()
		trial{t, l, env}.start()
		return func() error {
			if b := (books{l.takings(), l.shipped()}); !holds(b) {
				return fmt.Errorf("the books say %+v", b)
			}
			return nil
		}
	}
}

func everyParcelIsPaidForOnce(b books) bool { return b.takings == price*b.parcels }

func (t trial) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t trial) start() OrderInstance { return t.startWith(t.ledger) }

func (t trial) startWith(handlers ServicesHandlers) OrderInstance {
	t.Helper()
	RegisterOrder(t.env.Worker(), handlers)
	RegisterDeliver(t.env.Worker(), handlers)
	order, err := NewOrderClient(t.env.Client()).Start(t.Context())
	t.must(err)
	return order
}

// await waits until an order has ended, in whatever way.
func (t trial) await(order OrderInstance) {
	t.Helper()
	if err := order.Result(t.Context()); !errors.As(err, new(*runtime.WorkflowError)) {
		t.must(err)
	}
}

// run starts an order and waits for its end.
func (t trial) run() { t.await(t.start()) }

// cancelAfter returns the events in which an order is cancelled once it has run for d.
func cancelAfter(d time.Duration) func(trial) {
	return func(t trial) {
		order := t.start()
		time.Sleep(d)
		t.must(order.Cancel(t.Context()))
		t.await(order)
	}
}

// charge is a design that only charges the card.
func charge(ctx runtime.Context, shop Shop) error {
	_, err := shop.Charge(ctx, card, price)
	return err
}

// sell charges for an item and ships it.
func sell(ctx runtime.Context, shop Shop) error {
	if _, err := shop.Charge(ctx, card, price); err != nil {
		return err
	}
	return runtime.Pivot(ctx, func(ctx runtime.Context) error { return shop.Ship(ctx, item) })
}
