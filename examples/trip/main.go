// Trip books flights, a hotel and a car in parallel. Of its three trips, one falls back on a second hotel, one is
// cancelled, and one has a refund that fails until an operator retries it.
package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sagagen/saga/examples/internal/demo"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

func main() {
	for _, story := range []func(*desk, context.Context) error{(*desk).fallBack, (*desk).cancel, (*desk).retryRefund} {
		demo.Main(func(ctx context.Context, st *store.Store) error {
			d := &desk{admin: runtime.NewAdmin(st), coolingOff: make(chan struct{}, 1)}
			w := runtime.NewWorker(st, runtime.WithObserver(d))
			RegisterBook(w, &d.world)
			d.trips = NewBookClient(w.Client())
			stop := demo.Work(ctx, w)
			defer stop()
			return story(d, ctx)
		})
	}
}

// desk is the travel agent's, who is also the operator.
type desk struct {
	world      services
	trips      BookClient
	admin      *runtime.Admin
	coolingOff chan struct{}
}

func (d *desk) Observe(_ context.Context, e runtime.HistoryEvent) {
	if e.Kind == runtime.TimerStarted {
		d.coolingOff <- struct{}{}
	}
}

func (d *desk) fallBack(ctx context.Context) error {
	fmt.Println("the Grand is overbooked, so the Plaza is next")
	trip, err := d.trips.Start(ctx, Trip{City: "Rome", Hotels: []string{"Grand", "Plaza"}, Cents: 90_000})
	if err != nil {
		return err
	}
	return d.report(ctx, trip)
}

func (d *desk) cancel(ctx context.Context) error {
	fmt.Println("the traveller cancels while cooling off")
	trip, err := d.trips.Start(ctx, Trip{City: "Rome", Hotels: []string{"Plaza"}, Cents: 90_000, CoolingOff: 24 * time.Hour})
	if err != nil {
		return err
	}
	<-d.coolingOff
	if err := trip.Cancel(ctx); err != nil {
		return err
	}
	return d.report(ctx, trip)
}

func (d *desk) retryRefund(ctx context.Context) error {
	fmt.Println("there is no hotel, and the refund fails")
	d.world.frozen.Store(true)
	trip, err := d.trips.Start(ctx, Trip{City: "Rome", Hotels: []string{"Grand"}, Cents: 90_000})
	if err != nil {
		return err
	}
	if err := d.report(ctx, trip); err != nil {
		return err
	}

	fmt.Println("an operator has the account thawed, and retries the rollback")
	d.world.frozen.Store(false)
	if err := d.admin.RetryRollback(ctx, trip.ID()); err != nil {
		return err
	}
	return d.report(ctx, trip)
}

func (d *desk) report(ctx context.Context, trip BookInstance) error {
	var failed *runtime.WorkflowError
	switch hotel, err := trip.Result(ctx); {
	case errors.As(err, &failed):
		fmt.Printf("  %s: %v\n", failed.Status, failed.Err)
		if r := failed.Rollback; r != nil && r.Outcome == runtime.OutcomeFailed {
			fmt.Printf("  the rollback of %s failed: %v\n", r.Step, r.Err)
		}
	case err != nil:
		return err
	default:
		fmt.Println("  booked, at the", hotel)
	}
	fmt.Printf("  what stands: [%s]\n", strings.Join(d.world.Standing(), ", "))
	return nil
}
