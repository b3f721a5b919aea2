// Order is a checkout: reservations in parallel, a charge, a fraud review that waits up to three days for a person,
// and shipping as a child workflow. Of its three orders, one needs no review, one is approved and one is rejected.
package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sagagen/saga/examples/internal/demo"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

var (
	cheap = Order{Items: []string{"strap"}, Cents: 2000, Address: "Oslo"}
	dear  = Order{Items: []string{"camera", "lens"}, Cents: 240_000, Address: "Oslo"}
)

func main() {
	demo.Main(func(ctx context.Context, st *store.Store) error {
		if err := place(ctx, st, cheap, nil); err != nil {
			return err
		}
		if err := place(ctx, st, dear, &Review{Approved: true, By: "dana"}); err != nil {
			return err
		}
		return place(ctx, st, dear, &Review{Approved: false, By: "dana"})
	})
}

func place(ctx context.Context, st *store.Store, o Order, verdict *Review) error {
	world := &services{}
	w := runtime.NewWorker(st)
	world.register(w)
	stop := demo.Work(ctx, w)
	defer stop()

	fmt.Printf("order of %s\n", strings.Join(o.Items, " and "))
	order, err := NewCheckoutClient(w.Client()).Start(ctx, o)
	if err != nil {
		return err
	}
	if verdict != nil {
		// There is no need to wait for the workflow to ask: an event that comes early is kept.
		if err := order.SendReview(ctx, *verdict); err != nil {
			return err
		}
	}
	var failed *runtime.WorkflowError
	switch tracking, err := order.Result(ctx); {
	case errors.As(err, &failed):
		fmt.Printf("  %v; rollback %s\n", failed.Err, failed.Rollback.Outcome)
	case err != nil:
		return err
	default:
		fmt.Println("  shipped as", tracking)
	}
	fmt.Println("  what stands:", strings.Join(world.Standing(), ", "))
	return nil
}
