package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/effects"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// Undo rolls back an instance that has ended, with its children, from the history alone. It undoes every effect that is kept or
// left. An instance that was complete then ends cancelled. So does a terminated one, unless it had failed before.
//
// It is refused with ErrRefused, before any handler runs, if there is nothing to undo, a rollback has failed, a child is gone or
// replaced, a live ancestor relies on the instance, or a handler is missing or cannot read what is stored. Only a worker can tell
// the last, so Undo waits up to five seconds for one that is alive. A refusal that comes later is in the history, as OrderRefused.
// Use Client.Result to wait for the rollback itself.
func (a *Admin) Undo(ctx context.Context, id string) error {
	return about("undo", id, a.undo(ctx, id, target{}))
}

// UndoStep is Undo for one effect: the nth call of the step, or with n of 0 its only one. The instance then ends as it had before,
// unless that was all that a complete one had done.
func (a *Admin) UndoStep(ctx context.Context, id, step string, n int) error {
	if step == "" {
		return about("undo a step of", id, errNoStep)
	}
	return about("undo a step of", id, a.undo(ctx, id, target{step, n}))
}

// PlannedRollback is one handler that an undo would call.
type PlannedRollback struct {
	InstanceID string // a child's handlers have the child's
	Step       string
	Count      int
	Rollback   string
}

// PlanUndo returns the handlers that UndoStep would call, in order, or with an empty step those that Undo would. It changes nothing,
// and makes the same refusals, but for those that only a worker can.
func (a *Admin) PlanUndo(ctx context.Context, id, step string, n int) (plan []PlannedRollback, err error) {
	_, _, calls, err := a.planUndo(ctx, id, target{step, n})
	for _, c := range calls {
		start, count := c.Run.State.Subject(c.Op)
		plan = append(plan, PlannedRollback{c.Run.ID, start.Name, count, start.Undo})
	}
	return plan, about("plan the undoing of", id, err)
}

func (a *Admin) undo(ctx context.Context, id string, t target) error {
	r, op, _, err := a.planUndo(ctx, id, t)
	if err != nil {
		return err
	}
	return a.order(ctx, r, storage.Message{Status: storage.RollingBack, Revives: true}, history.Event{Kind: history.UndoOrdered, Op: op})
}

func (a *Admin) planUndo(ctx context.Context, id string, t target) (r *instance.Run, op int, calls []effects.Call, err error) {
	err = untilAtRest(ctx, func() (err error) {
		if r, err = a.readForOrder(ctx, id); err != nil {
			return err
		}
		if !r.Status.Ended() {
			return refused("it is %s, and has not ended", r.Status)
		}
		if t.step != "" {
			e, err := t.find(r)
			if err != nil {
				return err
			}
			op = e.Op
		}
		if calls, err = a.family().PlanUndo(ctx, r, op); err != nil {
			return err
		}
		return a.checkChildrenHaveWorkers(ctx, r, calls)
	})
	return r, op, calls, err
}

// checkChildrenHaveWorkers refuses an undo that would stop halfway, at a child whose version has been switched off.
func (a *Admin) checkChildrenHaveWorkers(ctx context.Context, r *instance.Run, calls []effects.Call) error {
	isChecked := map[string]bool{}
	for _, c := range calls {
		if child := c.Run; child.Version != "" && child.Version != r.Version && !isChecked[child.Line()] {
			hasWorker, err := a.hasWorker(ctx, child.Workflow, child.Version)
			if err != nil {
				return err
			}
			if !hasWorker {
				return refused("the child %q is pinned to the version %s, which has no live worker; move it first", child.ID, child.Version)
			}
			isChecked[child.Line()] = true
		}
	}
	return nil
}

func (a *Admin) family() effects.Family {
	return effects.Family{Store: a.c.retrying(), Codecs: a.c.codecs}
}

// RetryStep is RetryRollback, but is refused unless the rollback of the nth call of the step has failed or is being retried. With n
// of 0 the step must have only one such call. Any other handlers that have failed are retried too.
func (a *Admin) RetryStep(ctx context.Context, id, step string, n int) error {
	return about("retry a rollback of", id, a.actOn(ctx, id, target{step, n}, func(r *instance.Run, e *engine.Effect) error {
		if err := r.State.CheckRetry(e); err != nil {
			return refused("%w", err)
		}
		m := storage.Message{ID: id, Reopen: true, Status: storage.RollingBack, OnlyWhile: new(r.Standing())}
		return a.c.post(ctx, m, history.Event{Kind: history.RollbackRetried})
	}))
}

// SkipStep takes over one effect, and records why: the nth call of the step, or with n of 0 the only one that can be skipped. It is
// refused unless that effect is unsettled, or its rollback is being retried, is missing, or waits for a child or a queue. A rollback
// that it has held up then goes on. It waits for a worker's answer as Undo does, since the handler may just have succeeded.
func (a *Admin) SkipStep(ctx context.Context, id, step string, n int, reason string) error {
	if strings.TrimSpace(reason) == "" {
		return about("skip a step of", id, invalid(errors.New("a skip needs a reason")))
	}
	return about("skip a step of", id, a.actOn(ctx, id, target{step, n}, func(r *instance.Run, e *engine.Effect) error {
		kind, err := r.State.CheckSkip(e)
		if err != nil {
			return refused("%w", err)
		}
		skip, m := history.Event{Kind: kind, Op: e.Op}, storage.Message{}
		if e.Op == 0 {
			skip = history.NewStateSkipped(e.Name, e.Count)
		}
		if skip.Err = history.Capture(errors.New(reason)); kind == history.RollbackStepSkipped {
			m.Status = storage.RollingBack
		}
		if err := a.checkNotOvertaken(ctx, r, &skip); err != nil {
			return err
		}
		return a.order(ctx, r, m, skip)
	}))
}

// checkNotOvertaken refuses a skip if an order that no worker has taken yet will change the effect first.
func (a *Admin) checkNotOvertaken(ctx context.Context, r *instance.Run, skip *history.Event) error {
	messages, err := a.unread(ctx, r)
	for i := range messages {
		switch e := &messages[i]; e.Kind {
		case history.RollbackRetried, history.UndoOrdered:
			return refused("an order to run its handlers is waiting for a worker")
		case history.RollbackStepSkipped, history.EffectSkipped:
			if e.Op == skip.Op && e.Name == skip.Name && e.Visit() == skip.Visit() {
				return refused("an order to skip that step is already waiting for a worker")
			}
		}
	}
	return err
}

func (a *Admin) actOn(ctx context.Context, id string, t target, act func(*instance.Run, *engine.Effect) error) error {
	if t.step == "" {
		return errNoStep
	}
	return untilAtRest(ctx, func() error {
		r, err := a.readForOrder(ctx, id)
		if err != nil {
			return err
		}
		e, err := t.findFailing(r)
		if err != nil {
			return err
		}
		return act(r, e)
	})
}

// readForOrder reads a run whose history is complete. That of a terminated one is not until a worker has finished with it.
func (a *Admin) readForOrder(ctx context.Context, id string) (*instance.Run, error) {
	r, err := a.c.read(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case r.State == nil:
		return nil, r.Flaw
	case r.Status == storage.Terminated && (!r.IsAtRest() || r.State.EndKind() != history.WorkflowTerminated):
		return nil, errNotAtRest
	}
	return r, a.c.terms.check(r.Instance)
}

var errNoStep = invalid(errors.New("the step's name is empty"))

// target is the effect that an action names. A count of 0 stands for the only one that fits.
type target struct {
	step  string
	count int
}

func (t target) find(r *instance.Run) (*engine.Effect, error) {
	return t.pick(r, func(*engine.Effect) bool { return true })
}

// findFailing prefers the calls that can be skipped.
func (t target) findFailing(r *instance.Run) (*engine.Effect, error) {
	return t.pick(r, func(e *engine.Effect) bool {
		_, _, canSkip := r.State.Allows(e)
		return canSkip
	})
}

func (t target) pick(r *instance.Run, isPreferred func(*engine.Effect) bool) (*engine.Effect, error) {
	named := slices.DeleteFunc(r.Effects(), func(e engine.Effect) bool { return e.Name != t.step || e.Count != cmp.Or(t.count, e.Count) })
	if preferred := slices.DeleteFunc(slices.Clone(named), func(e engine.Effect) bool { return !isPreferred(&e) }); len(preferred) > 0 {
		named = preferred
	}
	switch len(named) {
	case 0:
		return nil, refused("it has no %s that has a rollback", t)
	case 1:
		return &named[0], nil
	}
	return nil, refused("it has %d calls of %s; say which", len(named), t.step)
}

func (t target) String() string {
	if t.count == 0 {
		return fmt.Sprintf("call of %.300q", t.step)
	}
	return fmt.Sprintf("call %d of %.300q", t.count, t.step)
}
