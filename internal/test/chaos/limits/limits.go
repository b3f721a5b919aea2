// Package limits tests concurrency limits and schedules with worker processes that are killed at random. Their steps
// report to a witness in the test's process, which does not rely on the store. The test needs Linux.
package limits

//go:generate go tool sagagen

import (
	"context"
	"errors"

	"github.com/sagagen/saga/runtime"
)

// Job is the input of Shared and Ordered.
type Job struct {
	Line   string // the concurrency key, if there is one
	Number int    // in the line, from 1
	Fails  bool
}

var errFails = errors.New("the job fails")

// Witness has the steps. A job is inside from Enter until Leave, which is its last step or else its rollback.
type Witness interface {
	//saga:rollback=Leave
	Enter(ctx context.Context, j Job) error
	//saga:step
	Leave(ctx context.Context, j Job) error
	//saga:step
	Fire(ctx context.Context) error
}

// Shared has three slots for all its instances.
//
//saga:workflow concurrency=3
func Shared(ctx runtime.Context, w WitnessSteps, j Job) error {
	if err := w.Enter(ctx, j); err != nil {
		return err
	}
	if j.Fails {
		return errFails
	}
	return w.Leave(ctx, j)
}

// Ordered has one slot for each key.
//
//saga:workflow concurrency=1
func Ordered(ctx runtime.Context, w WitnessSteps, j Job) error { return Shared(ctx, w, j) }

// Tick is what the schedule starts.
//
//saga:workflow
func Tick(ctx runtime.Context, w WitnessSteps) error { return w.Fire(ctx) }
