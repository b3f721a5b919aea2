// Package flows has the workflows that are drawn.
package flows

import (
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/saga/codegen/diagram/testdata/parts"
	"github.com/sagagen/saga/runtime"
)

//saga:workflow events=parts.Approval
func Branches(ctx runtime.Context, shop parts.ShopSteps, items []string) (string, error) {
	total := 0
	for _, item := range items {
		if item == "" {
			continue
		}
		if total > 500 {
			break
		}
		switch {
		case len(item) > 3:
			total += 2
		default:
			total++
		}
	}
	if total > 100 {
		if err := parts.Approve(ctx); err != nil {
			return "", fmt.Errorf("approval: %w", err)
		}
	}
	switch total {
	case 0:
		return "free", nil
	case 1, 2:
		_ = shop.Mail(ctx)
		fallthrough
	case 3:
		_ = runtime.Sleep(ctx, 90*time.Minute)
	}
	id, err := shop.Charge(ctx, total, runtime.Retries(1))
	if err != nil {
		_ = shop.Mail(ctx)
		return "", err
	}
	return id, nil
}

//saga:workflow
func Commits(ctx runtime.Context, shop parts.ShopSteps, items []string) error {
	runtime.Batch(ctx, items, 4, func(ctx runtime.Context, item string) error {
		_, err := shop.Reserve(ctx, item)
		return err
	})
	if err := runtime.Regardless(ctx, func(ctx runtime.Context) error { return shop.Mail(ctx) }); err != nil {
		return err
	}
	return runtime.Pivot(ctx, func(ctx runtime.Context) error { return shop.Mail(ctx) })
}

//saga:workflow
func Loops(ctx runtime.Context, shop parts.ShopSteps, items []string) error {
months:
	for month := 0; month < 12; month++ {
		for _, item := range items {
			if n, _ := shop.Reserve(ctx, item); n == 0 {
				continue months
			} else if n < 0 {
				break months
			}
		}
		runtime.Commit(ctx)
	}
again:
	if shop.Mail(ctx) != nil {
		goto again
	}
	for {
		if err := runtime.SleepUntil(ctx, runtime.Now(ctx).AddDate(0, 1, 0)); err != nil {
			return err
		}
		if len(items) > 1 {
			return ContinueLoops(ctx, items[1:])
		}
	}
}

//saga:workflow events=parts.Approval
func Parallel(ctx runtime.Context, shop parts.ShopSteps, loops LoopsWorkflow, items []string) error {
	room := runtime.Go(ctx, func(ctx runtime.Context) (int, error) { return shop.Reserve(ctx, "room") })
	paid := runtime.Go(ctx, func(ctx runtime.Context) (string, error) { return shop.Charge(ctx, 1) })
	if err := runtime.All(ctx, room, paid); err != nil {
		return err
	}
	_, _ = room.Get(ctx)

	err := runtime.Scope(ctx, func(ctx runtime.Context) error {
		_, err := runtime.Map(ctx, items, 4, func(ctx runtime.Context, item string) (int, error) { return shop.Reserve(ctx, item) })
		return err
	})
	if err != nil {
		_ = loops.Execute(ctx, items, runtime.Detached())
	}

	var futures []runtime.Awaitable
	futures = append(futures, timer(ctx), runtime.Go(ctx, func(ctx runtime.Context) (parts.Approval, error) {
		return parts.WaitForApproval(ctx, runtime.Timeout(time.Hour))
	}))
	if _, err := runtime.First(ctx, futures...); err != nil {
		return err
	}
	return loops.Execute(ctx, items)
}

func timer(ctx runtime.Context) *runtime.Future[bool] {
	return runtime.Go(ctx, func(ctx runtime.Context) (bool, error) { return true, runtime.Sleep(ctx, 48*time.Hour) })
}

type mailer interface {
	Mail(runtime.Context, ...runtime.StepOption) error
}

func nag(ctx runtime.Context, m mailer, n int) error {
	if n == 0 {
		return nil
	}
	_ = m.Mail(ctx)
	return nag(ctx, m, n-1)
}

func twice[T any](f func() (T, error)) error {
	if _, err := f(); err == nil {
		return nil
	}
	_, err := f()
	return err
}

var plugin func(runtime.Context)

//saga:workflow name=helpers.v2
func Helpers(ctx runtime.Context, shop parts.ShopSteps) error {
	defer func() { _ = shop.Mail(ctx) }()
	reserve := shop.Reserve
	_, _ = reserve(ctx, "seat")
	_ = twice(func() (string, error) { return shop.Charge(ctx, 1) })
	plugin(ctx)
	return nag(ctx, shop, 3)
}

//saga:workflow
func Quoting(ctx runtime.Context, shop parts.ShopSteps, s string) error {
	if s == "\"] --> x <script>&amp;#35;" || s == `%%{init}%% *a* $$b$$` {
		return errors.New("odd")
	}
	switch s {
	case "direction TB", "end|é\n", "style fa:fa-car;":
		return shop.Mail(ctx)
	}
	return nil
}
