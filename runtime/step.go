package runtime

import (
	"context"
	"maps"
	"time"

	"github.com/sagagen/saga/internal/attempt"
)

// StepInfo describes the attempt that is running.
type StepInfo struct {
	InstanceID, Workflow string
	// Name is the durable name of the step, or in a rollback of the handler.
	Name string
	// Count says which call of this step it is, and Attempt which attempt at that call. Both start at 1. An attempt that
	// was cut off by a crash or a shutdown runs again under the same number.
	Count, Attempt int
	// IdempotencyKey is the same for every attempt, and different for every other step, rollback and run. It has at most
	// 40 ASCII letters, digits and hyphens.
	IdempotencyKey string
	// Metadata comes from WithMetadata.
	Metadata map[string]string

	// Rollback is set in a rollback, where Forward describes the step being undone.
	Rollback bool
	Forward  ForwardInfo
}

// ForwardInfo describes the step that a rollback undoes.
type ForwardInfo struct {
	Name           string
	Count, Attempt int
	IdempotencyKey string
	// Err is the step's own error, or nil if it completed.
	Err error
}

// Step describes the attempt that ctx was given to. Outside a step it returns the zero value, so that a unit test can
// call the method directly.
func Step(ctx context.Context) StepInfo {
	a := attempt.From(ctx)
	if a == nil {
		return StepInfo{}
	}
	info := StepInfo{
		InstanceID: a.InstanceID, Workflow: a.Workflow, Name: a.Handler, Count: a.Count, Attempt: a.Number,
		IdempotencyKey: a.Key, Metadata: maps.Clone(a.Metadata), Rollback: a.Undo,
	}
	if f := &a.Forward; a.Undo {
		info.Forward = ForwardInfo{Name: f.Name, Count: a.Count, Attempt: f.Attempt, IdempotencyKey: f.Key, Err: f.Err.AsError()}
	}
	return info
}

// NonRetryable marks an error that fails the step at once, however it is wrapped. It returns nil for nil.
func NonRetryable(err error) error {
	if err == nil {
		return nil
	}
	return attempt.NewFinal(err)
}

// RetryAfter marks an error after which the wait is exactly d. The attempt counts like any other. It returns nil for nil.
func RetryAfter(err error, d time.Duration) error {
	if err == nil {
		return nil
	}
	return attempt.NewDelayed(err, d)
}

// Heartbeat tells the worker that the attempt is alive, for a step or a rollback that has heartbeat=. It stores nothing, and
// is cheap enough for a tight loop. Outside a step it does nothing.
func Heartbeat(ctx context.Context) {
	if a := attempt.From(ctx); a != nil {
		a.Supervisor.Heartbeat()
	}
}

// Checkpoint stores the progress of a long step for its next attempt, and returns once that is durable. Each call adds
// to the history, and the wait does not count against the attempt's timeout. It counts as a heartbeat. Outside a step
// it does nothing.
func Checkpoint(ctx context.Context, v any) error {
	a := attempt.From(ctx)
	if a == nil {
		return nil
	}
	return a.SaveCheckpoint(ctx, v)
}

// LastCheckpoint decodes into v the last checkpoint of an earlier attempt, and reports whether there is one. If the
// checkpoint no longer fits v, the step must return the error: the instance is then stuck, and no retry is used up.
func LastCheckpoint(ctx context.Context, v any) (bool, error) {
	a := attempt.From(ctx)
	if a == nil || a.Checkpoint.JSON == nil {
		return false, nil
	}
	if err := a.LoadCheckpoint(v); err != nil {
		return false, err
	}
	return true, nil
}
