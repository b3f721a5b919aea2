// Package tasks has the workflows that take a workload.Task, as a user of saga would write them. It uses only the public
// API, with default settings.
package tasks

import (
	"context"

	"github.com/sagagen/saga/bench/internal/scenario"
	"github.com/sagagen/saga/bench/internal/workload"
	"github.com/sagagen/saga/runtime"
)

//go:generate go tool sagagen

// Desk has the one step.
type Desk struct{ body scenario.Step }

// Work is every step.
//
//saga:step
func (d Desk) Work(_ context.Context, t workload.Task) (workload.Task, error) { return d.body(t), nil }

// Notice is every event.
//
//saga:event
type Notice struct{ Number int }

// Errand is workload.Errand.
//
//saga:workflow
func Errand(ctx runtime.Context, desk DeskSteps, t workload.Task) (workload.Task, error) {
	return desk.Work(ctx, t)
}

// Fan is workload.Fan.
//
//saga:workflow
func Fan(ctx runtime.Context, errand ErrandWorkflow, t workload.Task) (workload.Task, error) {
	children := make([]workload.Task, t.Children)
	for i := range children {
		children[i] = t.Child(i)
	}
	results, err := runtime.Map(ctx, children, len(children), func(ctx runtime.Context, child workload.Task) (workload.Task, error) {
		return errand.Execute(ctx, child)
	})
	if err != nil {
		return t, err
	}
	return t.Join(results)
}

// Listen is workload.Listen.
//
//saga:workflow events=Notice
func Listen(ctx runtime.Context, desk DeskSteps, t workload.Task) (workload.Task, error) {
	t, err := desk.Work(ctx, t)
	if err != nil {
		return t, err
	}
	for range t.Events {
		if t, err = hear(ctx, t); err != nil {
			return t, err
		}
	}
	return desk.Work(ctx, t)
}

// Fulfil is workload.Fulfil.
//
//saga:workflow events=Notice
func Fulfil(ctx runtime.Context, desk DeskSteps, errand ErrandWorkflow, t workload.Task) (workload.Task, error) {
	t, err := desk.Work(ctx, t)
	if err != nil {
		return t, err
	}
	if t, err = hear(ctx, t); err != nil {
		return t, err
	}
	if t, err = errand.Execute(ctx, t); err != nil {
		return t, err
	}
	return desk.Work(ctx, t)
}

func hear(ctx runtime.Context, t workload.Task) (workload.Task, error) {
	notice, err := WaitForNotice(ctx)
	if err != nil {
		return t, err
	}
	return t.Hear(notice.Number)
}
