package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/saga/examples/shop"
	"github.com/sagagen/saga/runtime"
)

func ExampleStep() {
	keys := map[string]bool{}
	shop.TryStep(func(ctx context.Context) error {
		step := runtime.Step(ctx)
		keys[step.IdempotencyKey] = true
		fmt.Printf("attempt %d at %s; keys so far: %d\n", step.Attempt, step.Name, len(keys))
		return errors.New("no reply")
	})
	// Output:
	// attempt 1 at Shop.Price; keys so far: 1
	// attempt 2 at Shop.Price; keys so far: 1
	// attempt 3 at Shop.Price; keys so far: 1
	// errored: no reply
}

func ExampleNonRetryable() {
	shop.TryStep(func(ctx context.Context) error {
		fmt.Println("attempt", runtime.Step(ctx).Attempt)
		return fmt.Errorf("charge: %w", runtime.NonRetryable(shop.ErrDeclined))
	})
	// Output:
	// attempt 1
	// errored: charge: the card was declined
}

func ExampleRetryAfter() {
	shop.TryStep(func(ctx context.Context) error {
		if attempt := runtime.Step(ctx).Attempt; attempt > 1 {
			fmt.Println("accepted at attempt", attempt)
			return nil
		}
		return runtime.RetryAfter(errors.New("too many requests"), 20*time.Millisecond)
	})
	// Output: accepted at attempt 2
}

func ExampleCheckpoint() {
	failures := 1
	export := func(page int) error {
		if page == 2 && failures > 0 {
			failures--
			return errors.New("connection reset")
		}
		fmt.Println("export page", page)
		return nil
	}
	shop.TryStep(func(ctx context.Context) error {
		var page int
		if _, err := runtime.LastCheckpoint(ctx, &page); err != nil {
			return err
		}
		for ; page < 4; page++ {
			if err := export(page); err != nil {
				return err
			}
			if err := runtime.Checkpoint(ctx, page+1); err != nil {
				return err
			}
		}
		return nil
	})
	// Output:
	// export page 0
	// export page 1
	// export page 2
	// export page 3
}

func ExampleWithMiddleware() {
	logged := runtime.WithMiddleware(func(ctx context.Context, next func(context.Context) error) error {
		err := next(ctx)
		step := runtime.Step(ctx)
		fmt.Printf("%s, attempt %d: %v\n", step.Name, step.Attempt, err)
		return err
	})
	shop.TryStep(func(ctx context.Context) error {
		if runtime.Step(ctx).Attempt == 1 {
			return errors.New("no reply")
		}
		return nil
	}, logged)
	// Output:
	// Shop.Price, attempt 1: no reply
	// Shop.Price, attempt 2: <nil>
}
