package bulk

import (
	"context"
	"slices"

	"github.com/sagagen/saga/runtime"
)

// Action is something that an operator does to an instance. The values in this file are the one table of which action
// applies to which instance: selections, the dashboard's buttons and the shell's completions all go by it.
type Action struct {
	// Name is that of the command, such as retry-rollback.
	Name string
	// Do acts on one instance.
	Do func(a *runtime.Admin, ctx context.Context, id string) error

	// Suits says which instances the action applies to. It goes by status and outcome alone, so that the store can be
	// asked for just those.
	Suits func(runtime.Status, runtime.Outcome) bool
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

// Statuses returns those in which an instance can suit the action.
func (a Action) Statuses() []runtime.Status {
	return slices.DeleteFunc(runtime.Statuses(), func(s runtime.Status) bool { return !a.Suits(s, runtime.OutcomeFailed) })
}
