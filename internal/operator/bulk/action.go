package bulk

import (
	"context"
	"slices"

	"github.com/sagagen/saga/runtime"
)

// Action is something that an operator does to an instance.
type Action struct {
	// Name is that of the command, such as retry-rollback.
	Name string
	// Do acts on one instance.
	Do func(a *runtime.Admin, ctx context.Context, id string) error

	// suits says which instances a selection takes. It goes by status and outcome alone, so that the store can be asked
	// for just those.
	suits func(runtime.Status, runtime.Outcome) bool
}

// The actions that take no arguments.
var (
	// RetryRollback suits rollbacks that have failed or are under way.
	RetryRollback = Action{"retry-rollback", (*runtime.Admin).RetryRollback, undoing}
	// Resume suits paused and stuck instances.
	Resume = Action{"resume", (*runtime.Admin).Resume, func(s runtime.Status, _ runtime.Outcome) bool {
		return s == runtime.StatusPaused || s == runtime.StatusStuck
	}}
	// Cancel suits instances that have not ended, as do Pause and Terminate.
	Cancel = Action{"cancel", func(a *runtime.Admin, ctx context.Context, id string) error {
		return a.Client().Cancel(ctx, id)
	}, unfinished}
	Pause     = Action{"pause", (*runtime.Admin).Pause, unfinished}
	Terminate = Action{"terminate", (*runtime.Admin).Terminate, unfinished}
)

// SkipRollback suits what RetryRollback does.
func SkipRollback(reason string) Action {
	return Action{"skip-rollback", func(a *runtime.Admin, ctx context.Context, id string) error {
		return a.SkipRollback(ctx, id, reason)
	}, undoing}
}

// Restart suits instances that have ended.
func Restart(opts ...runtime.RestartOption) Action {
	return Action{"restart", func(a *runtime.Admin, ctx context.Context, id string) error {
		return a.Restart(ctx, id, opts...)
	}, ended}
}

// Delete suits instances that have ended.
func Delete(opts ...runtime.DeleteOption) Action {
	return Action{"delete", func(a *runtime.Admin, ctx context.Context, id string) error {
		return a.Delete(ctx, id, opts...)
	}, ended}
}

func ended(s runtime.Status, _ runtime.Outcome) bool      { return s.Ended() }
func unfinished(s runtime.Status, _ runtime.Outcome) bool { return !s.Ended() }

func undoing(s runtime.Status, o runtime.Outcome) bool {
	return s == runtime.StatusRollingBack || o == runtime.OutcomeFailed && (s == runtime.StatusErrored || s == runtime.StatusCancelled)
}

// narrow keeps a filter that names no status from reading every instance that the action cannot suit.
func (a Action) narrow(f runtime.Filter) runtime.Filter {
	if len(f.Statuses) == 0 {
		f.Statuses = slices.DeleteFunc(runtime.Statuses(), func(s runtime.Status) bool { return !a.suits(s, runtime.OutcomeFailed) })
	}
	return f
}
