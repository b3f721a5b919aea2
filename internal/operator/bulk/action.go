package bulk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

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
	// SuitsIfNamed says that it also applies to instances of any status that a filter names.
	SuitsIfNamed bool
	// SuitsVersion, unless it is nil, narrows that by the instance's version.
	SuitsVersion func(version string) bool
}

// The actions that take no arguments.
var (
	// RetryRollback suits rollbacks that have failed or are under way.
	RetryRollback = Action{Name: "retry-rollback", Do: (*runtime.Admin).RetryRollback, Suits: undoing}
	// Resume suits paused and stuck instances.
	Resume = Action{Name: "resume", Do: (*runtime.Admin).Resume, Suits: func(s runtime.Status, _ runtime.Outcome) bool {
		return s == runtime.StatusPaused || s == runtime.StatusStuck
	}}
	// Cancel suits instances that have not ended, as do Pause and Terminate.
	Cancel = Action{Name: "cancel", Do: func(a *runtime.Admin, ctx context.Context, id string) error {
		return a.Client().Cancel(ctx, id)
	}, Suits: unfinished}
	Pause     = Action{Name: "pause", Do: (*runtime.Admin).Pause, Suits: unfinished}
	Terminate = Action{Name: "terminate", Do: (*runtime.Admin).Terminate, Suits: unfinished}
)

// SkipRollback suits what RetryRollback does.
func SkipRollback(reason string) Action {
	return Action{Name: "skip-rollback", Do: func(a *runtime.Admin, ctx context.Context, id string) error {
		return a.SkipRollback(ctx, id, reason)
	}, Suits: undoing}
}

// Restart suits instances that have ended.
func Restart(opts ...runtime.RestartOption) Action {
	return Action{Name: "restart", Do: func(a *runtime.Admin, ctx context.Context, id string) error {
		return a.Restart(ctx, id, opts...)
	}, Suits: ended}
}

// Delete suits instances that have ended.
func Delete(opts ...runtime.DeleteOption) Action {
	return Action{Name: "delete", Do: func(a *runtime.Admin, ctx context.Context, id string) error {
		return a.Delete(ctx, id, opts...)
	}, Suits: ended}
}

// Move suits pinned instances that have not ended or whose rollback has failed. Another that has ended seldom needs its version,
// and there can be millions, so a filter has to ask for those. It waits for each answer for as long as it has patience.
func Move(to string, patience time.Duration) Action {
	return Action{
		Name: "move",
		Do: func(a *runtime.Admin, ctx context.Context, id string) error {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			err := a.Move(ctx, id, to)
			if errors.Is(err, runtime.ErrMovePending) { // the end of our own context is no news to a person
				return fmt.Errorf("%w; %q moves to %s once its running attempts have ended, unless that version refuses it", runtime.ErrMovePending, id, to)
			}
			return err
		},
		Suits:        func(s runtime.Status, o runtime.Outcome) bool { return unfinished(s, o) || undoing(s, o) },
		SuitsIfNamed: true,
		SuitsVersion: func(version string) bool { return version != "" && version != to },
	}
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
