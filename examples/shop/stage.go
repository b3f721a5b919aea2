package shop

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sagagen/saga/examples/internal/demo"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// WithStore calls f with an empty store. An error ends the process.
func WithStore(f func(ctx context.Context, st *store.Store) error) { demo.Main(f) }

// Work runs w until stop is called.
func Work(ctx context.Context, w *runtime.Worker) (stop func()) { return demo.Work(ctx, w) }

// Serve runs Buy and Rent on a new worker until stop is called.
func Serve(ctx context.Context, st *store.Store, steps ShopHandlers, opts ...runtime.WorkerOption) (c runtime.Client, stop func()) {
	w := runtime.NewWorker(st, opts...)
	RegisterBuy(w, steps)
	RegisterRent(w)
	return w.Client(), demo.Work(ctx, w)
}

// script is the function that the workflow try stands for. Examples run one at a time.
var script func(runtime.Context, ShopSteps) error

//saga:workflow events=Return
func try(ctx runtime.Context, shop ShopSteps) error { return script(ctx, shop) }

// Try runs f as a workflow. It prints the error of one that fails, and the values that it has published.
func Try(f func(ctx runtime.Context, steps ShopSteps) error) { perform(f, Shop{}) }

// TryStep runs f as the body of a step, with two retries and no delay, and prints the error of a step that fails.
func TryStep(f func(ctx context.Context) error, opts ...runtime.WorkerOption) {
	perform(func(ctx runtime.Context, steps ShopSteps) error {
		_, err := steps.Price(ctx, "", runtime.Retries(2), runtime.Delay(0))
		return err
	}, standIn{body: f}, opts...)
}

type standIn struct {
	Shop
	body func(context.Context) error
}

func (s standIn) Price(ctx context.Context, _ string) (int, error) { return 0, s.body(ctx) }

func perform(f func(runtime.Context, ShopSteps) error, steps ShopHandlers, opts ...runtime.WorkerOption) {
	script = f
	demo.Main(func(ctx context.Context, st *store.Store) error {
		w := runtime.NewWorker(st, opts...)
		registerTry(w, steps)
		stop := demo.Work(ctx, w)
		defer stop()
		instance, err := newTryClient(w.Client()).Start(ctx, runtime.WithID("example"))
		if err != nil {
			return err
		}
		if err := instance.Result(ctx); err != nil && !errors.As(err, new(*runtime.WorkflowError)) {
			return err
		}
		end, err := instance.Describe(ctx)
		for _, key := range slices.Sorted(maps.Keys(end.Published)) {
			fmt.Printf("published %s: %s\n", key, end.Published[key])
		}
		if end.Err != nil {
			fmt.Printf("%s: %v\n", end.Status, end.Err)
		}
		return err
	})
}
