package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/runtime"
)

// Action is something that an operator does to an instance. The values in this file are the one table of which action
// applies to which instance: selections, the dashboard's buttons and the shell's completions all go by it.
type Action struct {
	// Name is that of the command, such as retry-rollback.
	Name string
	Args Args
	// Do acts on one instance.
	Do func(a *runtime.Admin, ctx context.Context, id string) error

	// Suits says which instances the action applies to. It goes by status, outcome and the marks Unsettled and Skipped alone, so
	// that it can judge a count too.
	Suits func(runtime.Summary) bool
	// SuitsIfNamed says that it also applies to instances of any status that a filter names.
	SuitsIfNamed bool
	// SuitsVersion, unless it is nil, narrows that by the instance's version.
	SuitsVersion func(version string) bool
	// RollsBack says that the order sets a rollback going, whose outcome comes later.
	RollsBack bool

	// isPaced says that handlers run after the order, so that the workers have to keep to its rate.
	isPaced bool
	// atStep is set if the action names no step, and takes the one that a list has shown for each instance.
	atStep func(step string) Action
}

// Args are what an action was made with. With its name they are enough to make it again in another process.
type Args struct {
	// Step and Count name the call that is retried, skipped or undone, or from which a restart begins.
	Step  string `json:"step,omitempty"`
	Count int    `json:"count,omitempty"`
	// Unsettled says that an undo is for the step's unsettled call alone.
	Unsettled bool   `json:"unsettled,omitempty"`
	Reason    string `json:"reason,omitempty"`
	Force     bool   `json:"force,omitempty"`
	// To and Patience are those of a move.
	To       string        `json:"to,omitempty"`
	Patience time.Duration `json:"patience,omitempty"`
}

const skipName, deleteName = "skip", "delete"

// The actions that take no arguments.
var (
	// RetryRollback suits rollbacks that have failed or are under way.
	RetryRollback = Action{Name: "retry-rollback", Do: (*runtime.Admin).RetryRollback, Suits: undoing, RollsBack: true, isPaced: true}
	// Undo suits instances that are complete or have an unsettled effect, unless their rollback has failed.
	Undo = Action{Name: "undo", Do: (*runtime.Admin).Undo, Suits: undoable, RollsBack: true, isPaced: true}
	// Resume suits paused and stuck instances.
	Resume = Action{Name: "resume", Do: (*runtime.Admin).Resume, isPaced: true, Suits: func(s runtime.Summary) bool {
		return s.Status == runtime.StatusPaused || s.Status == runtime.StatusStuck
	}}
	// Cancel suits instances that have not ended, as do Pause and Terminate.
	Cancel = Action{Name: "cancel", Do: func(a *runtime.Admin, ctx context.Context, id string) error {
		return a.Client().Cancel(ctx, id)
	}, Suits: unfinished, RollsBack: true, isPaced: true}
	Pause     = Action{Name: "pause", Do: (*runtime.Admin).Pause, Suits: unfinished}
	Terminate = Action{Name: "terminate", Do: (*runtime.Admin).Terminate, Suits: unfinished}
)

// RetryStep is RetryRollback, but is refused unless it is the rollback of the nth call of the step that fails. An n of 0 stands for
// the only such call, here and below. With an empty step it is RetryRollback.
func RetryStep(step string, n int) Action {
	action := RetryRollback
	if step != "" {
		action.Args = Args{Step: step, Count: n}
		action.Do = func(a *runtime.Admin, ctx context.Context, id string) error { return a.RetryStep(ctx, id, step, n) }
	}
	return action
}

// SkipRollback suits what RetryRollback does. It skips whichever step is failing, so prefer SkipStep.
func SkipRollback(reason string) Action {
	return Action{Name: "skip-rollback", Args: Args{Reason: reason}, Do: func(a *runtime.Admin, ctx context.Context, id string) error {
		return a.SkipRollback(ctx, id, reason)
	}, Suits: undoing, RollsBack: true, isPaced: true}
}

// SkipStep suits rollbacks that are under way, and instances that have an unsettled effect. In a selection the step may be empty,
// and is then each instance's Summary.Step.
func SkipStep(step string, n int, reason string) Action {
	action := Action{Name: skipName, Args: Args{Step: step, Count: n, Reason: reason}, RollsBack: true, isPaced: true}
	action.Do = func(a *runtime.Admin, ctx context.Context, id string) error {
		return a.SkipStep(ctx, id, step, n, reason)
	}
	action.Suits = func(s runtime.Summary) bool { return undoing(s) || s.Unsettled }
	if step == "" {
		action.atStep = func(step string) Action { return SkipStep(step, n, reason) }
	}
	return action
}

// UndoStep is Undo for the nth call of a step. With an empty step it is Undo.
func UndoStep(step string, n int) Action {
	action := Undo
	if step != "" {
		action.Args = Args{Step: step, Count: n}
		action.Do = func(a *runtime.Admin, ctx context.Context, id string) error { return a.UndoStep(ctx, id, step, n) }
	}
	return action
}

// UndoUnsettled undoes the last call of a step that is unsettled, and leaves what the workflow meant to do. It suits what Undo does,
// if that is unsettled. The step may be empty, as for SkipStep.
func UndoUnsettled(step string) Action {
	action := Undo
	action.Args = Args{Step: step, Unsettled: true}
	action.Suits = func(s runtime.Summary) bool { return s.Unsettled && undoable(s) }
	action.Do = func(a *runtime.Admin, ctx context.Context, id string) error {
		e, err := lastUnsettled(ctx, a, id, step)
		if err != nil {
			return err
		}
		return a.UndoStep(ctx, id, e.Step, e.Count)
	}
	if step == "" {
		action.atStep = UndoUnsettled
	}
	return action
}

func lastUnsettled(ctx context.Context, a *runtime.Admin, id, step string) (runtime.Effect, error) {
	i, err := a.Client().Describe(ctx, id)
	for _, e := range slices.Backward(i.Effects) {
		if e.State.Unsettled() && e.Step == cmp.Or(step, e.Step) {
			return e, nil
		}
	}
	return runtime.Effect{}, cmp.Or(err, fmt.Errorf("%w: %q has no unsettled call of %q", runtime.ErrRefused, id, step))
}

// Restart suits instances that have ended. Unless it is forced, it does not suit one whose rollback has failed, nor one in which
// a restart from the beginning would repeat a skipped or unsettled effect.
func Restart(opts ...runtime.RestartOption) Action {
	call := option.Apply(option.Call{}, opts)
	return Action{
		Name: "restart", Args: Args{Step: call.From.Step, Count: call.From.Count, Force: call.Force}, isPaced: true,
		Do: func(a *runtime.Admin, ctx context.Context, id string) error { return a.Restart(ctx, id, opts...) },
		Suits: func(s runtime.Summary) bool {
			isRefused := s.Rollback == runtime.OutcomeFailed || call.From.Step == "" && (s.Unsettled || s.Skipped)
			return s.Status.Ended() && (call.Force || !isRefused)
		},
	}
}

// Delete suits instances that have ended. Unless it is forced, it does not suit unsettled ones.
func Delete(opts ...runtime.DeleteOption) Action {
	isForced := option.Apply(option.Call{}, opts).Force
	return Action{
		Name: deleteName, Args: Args{Force: isForced},
		Do:    func(a *runtime.Admin, ctx context.Context, id string) error { return a.Delete(ctx, id, opts...) },
		Suits: func(s runtime.Summary) bool { return s.Status.Ended() && (isForced || !s.Unsettled) },
	}
}

// Move suits pinned instances that have not ended or whose rollback has failed. Another that has ended seldom needs its version,
// and there can be millions, so a filter has to ask for those. It waits for each answer for as long as it has patience.
func Move(to string, patience time.Duration) Action {
	return Action{
		Name: "move", Args: Args{To: to, Patience: patience},
		Do: func(a *runtime.Admin, ctx context.Context, id string) error {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			err := a.Move(ctx, id, to)
			if errors.Is(err, runtime.ErrMovePending) { // the end of our own context is no news to a person
				return fmt.Errorf("%w; %q moves to %s once its running attempts have ended, unless that version refuses it", runtime.ErrMovePending, id, to)
			}
			return err
		},
		Suits:        func(s runtime.Summary) bool { return unfinished(s) || undoing(s) },
		SuitsIfNamed: true,
		SuitsVersion: func(version string) bool { return version != "" && version != to },
	}
}

// Named returns the action that has a name and arguments. It ignores the arguments that the action does not take.
func Named(name string, args Args) (Action, error) {
	var (
		restart []runtime.RestartOption
		discard []runtime.DeleteOption
	)
	if args.Step != "" {
		restart = append(restart, runtime.FromStep(args.Step, cmp.Or(args.Count, 1)))
	}
	if args.Force {
		restart, discard = append(restart, runtime.Force()), append(discard, runtime.Force())
	}
	undo := UndoStep(args.Step, args.Count)
	if args.Unsettled {
		undo = UndoUnsettled(args.Step)
	}
	for _, action := range []Action{
		RetryStep(args.Step, args.Count), SkipStep(args.Step, args.Count, args.Reason), SkipRollback(args.Reason), undo,
		Resume, Cancel, Pause, Terminate, Restart(restart...), Delete(discard...), Move(args.To, args.Patience),
	} {
		if action.Name == name {
			return action, nil
		}
	}
	return Action{}, fmt.Errorf("%w: %.80q is not an action", runtime.ErrInvalid, name)
}

func unfinished(s runtime.Summary) bool { return !s.Status.Ended() }

func undoing(s runtime.Summary) bool {
	hasFailed := s.Rollback == runtime.OutcomeFailed && s.Status.Ended() && s.Status != runtime.StatusTerminated
	return hasFailed || s.Status == runtime.StatusRollingBack
}

func undoable(s runtime.Summary) bool {
	return s.Status.Ended() && !undoing(s) && (s.Status == runtime.StatusComplete || s.Unsettled)
}

// on returns the action as it is done to one target.
func (a Action) on(t Target) Action {
	if a.atStep != nil {
		return a.atStep(t.Step)
	}
	return a
}

// Plan returns the handlers that an undo would call for one target, or why it would be refused. It is empty for other actions.
func (a Action) Plan(ctx context.Context, admin *runtime.Admin, t Target) ([]runtime.PlannedRollback, error) {
	if a.Name != Undo.Name {
		return nil, nil
	}
	args := a.on(t).Args
	if args.Unsettled {
		e, err := lastUnsettled(ctx, admin, t.ID, args.Step)
		if err != nil {
			return nil, err
		}
		args.Step, args.Count = e.Step, e.Count
	}
	return admin.IfUnchanged(t.Revision).PlanUndo(ctx, t.ID, args.Step, args.Count)
}
