// Package depot has workflows whose handlers write each real effect to a ledger, so that a test can compare what an operator is told
// with what was done. The test says which handlers fail. The package must not know the dashboard or the command line.
package depot

//go:generate go tool sagagen

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sagagen/saga/runtime"
)

// Entry is one real effect.
type Entry struct {
	Instance, Handler string
	Time              time.Time
}

// Depot has the handlers. None is retried, but for Insure and Void.
type Depot struct {
	mu      sync.Mutex
	faults  map[string]func(instance string) error // by handler
	entries []Entry
}

// errReplyLost is the error of a handler that has had its effect all the same.
var errReplyLost = errors.New("the connection was reset")

// New returns a depot in which everything works.
func New() *Depot { return &Depot{faults: map[string]func(string) error{}} }

// Register gives a worker the workflows.
func (d *Depot) Register(w *runtime.Worker) {
	RegisterFulfil(w, d)
	RegisterWrap(w, d)
	RegisterClear(w, d)
	RegisterSplit(w, d)
}

// Intercept has f called before each attempt at a handler, such as "Refund". It may wait. Its error fails the attempt.
func (d *Depot) Intercept(handler string, f func(instance string) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.faults[handler] = f
}

// Break has a handler fail with the message, and have no effect.
func (d *Depot) Break(handler, message string) {
	d.Intercept(handler, func(string) error { return errors.New(message) })
}

// LoseReplies has a handler have its effect, and then fail.
func (d *Depot) LoseReplies(handler string) {
	d.Intercept(handler, func(string) error { return errReplyLost })
}

// Mend has a handler work again.
func (d *Depot) Mend(handler string) { d.Intercept(handler, nil) }

// Entries returns all effects, in order.
func (d *Depot) Entries() []Entry {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.entries)
}

// Ledger names the handlers that have had their effect for an instance, in order.
func (d *Depot) Ledger(instance string) (handlers []string) {
	for _, e := range d.Entries() {
		if e.Instance == instance {
			handlers = append(handlers, e.Handler)
		}
	}
	return handlers
}

func (d *Depot) do(ctx context.Context, handler string) (err error) {
	instance := runtime.Step(ctx).InstanceID
	d.mu.Lock()
	fault := d.faults[handler]
	d.mu.Unlock()
	if fault != nil {
		err = fault(instance)
	}
	if err == nil || errors.Is(err, errReplyLost) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.entries = append(d.entries, Entry{instance, handler, time.Now()})
	}
	return err
}

// Reserve puts the goods aside.
//
//saga:step retries=0
//saga:rollback=Release retries=0
func (d *Depot) Reserve(ctx context.Context) error { return d.do(ctx, "Reserve") }

// Release undoes Reserve.
func (d *Depot) Release(ctx context.Context) error { return d.do(ctx, "Release") }

// Charge takes the money.
//
//saga:step retries=0
//saga:rollback=Refund retries=0
func (d *Depot) Charge(ctx context.Context, _ int32) error { return d.do(ctx, "Charge") }

// Refund undoes Charge.
func (d *Depot) Refund(ctx context.Context, _ int32) error { return d.do(ctx, "Refund") }

// Insure covers the goods. It and its rollback wait an hour between attempts.
//
//saga:step retries=5 delay=1h max-delay=1h
//saga:rollback=Void retries=5 delay=1h max-delay=1h
func (d *Depot) Insure(ctx context.Context) error { return d.do(ctx, "Insure") }

// Void undoes Insure.
func (d *Depot) Void(ctx context.Context) error { return d.do(ctx, "Void") }

// Pack boxes the goods.
//
//saga:step retries=0
//saga:rollback=Unpack retries=0
func (d *Depot) Pack(ctx context.Context) error { return d.do(ctx, "Pack") }

// Unpack undoes Pack.
func (d *Depot) Unpack(ctx context.Context) error { return d.do(ctx, "Unpack") }

// Dispatch sends the goods, and has no rollback.
//
//saga:step retries=0
func (d *Depot) Dispatch(ctx context.Context) error { return d.do(ctx, "Dispatch") }
