// Subscription bills a customer every month for years. So that there is something to see, its subscription began long
// ago and every month is due at once; the tests live through ten years in virtual time.
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/sagagen/saga/examples/internal/demo"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

func main() { demo.Main(run) }

func run(ctx context.Context, st *store.Store) error {
	world := &services{}
	w := runtime.NewWorker(st)
	RegisterSubscribe(w, world)
	stop := demo.Work(ctx, w)
	defer stop()

	since := time.Date(2020, time.January, 31, 9, 0, 0, 0, time.UTC)
	subscription, err := NewSubscribeClient(w.Client()).Start(ctx, Subscription{Since: since, Months: 14, Cents: 900})
	if err != nil {
		return err
	}
	if err := subscription.Result(ctx); err != nil {
		return err
	}
	for _, charge := range world.card.Log() {
		fmt.Println("charged", charge)
	}
	end, err := subscription.Describe(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("%s after %s months, in %d runs\n", end.Status, end.Published["billed"], end.Run)
	return nil
}
