package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/history"
)

// Restart returns the first events of a run that follows the ended one in events. If step is not empty, the new run
// keeps all that happened before the nth call of that step. What it keeps also keeps its keys, so it can still be undone.
func Restart(events []history.Event, step string, n int, now time.Time) ([]history.Event, error) {
	old, err := Fold(events)
	if err != nil {
		return nil, err
	}
	start := old.Start.NextRun(deriveKey(old.Start.Key, "restart"), now)
	start.Flags |= history.Restarted
	start.Package = old.Package()
	next := []history.Event{start}
	if step == "" {
		next[0].Flags |= history.WithLeftovers.If(old.leavesEffectsBehind(new(State)))
		return append(next, inheritedState(events)...), nil
	}
	i := slices.IndexFunc(old.ops, func(o *op) bool { return o.Name == step && o.count == n })
	if i < 0 {
		return nil, fmt.Errorf("its run has made %d calls of %s", old.counts[step], step)
	}
	from := old.ops[i]
	for _, e := range events[1 : from.startPos-1] {
		if endsRestarts(e.Kind) {
			return nil, fmt.Errorf("%s was called after the run was cancelled, had timed out or had ended", step)
		}
		switch e.Kind {
		case history.WorkflowPaused, history.WorkflowResumed, history.WorkflowStuck, history.WorkflowRecovered, history.WorkflowQueued,
			history.WorkersLost, history.TrialBegan, history.TrialEnded, history.ChildHeldBack, history.MoveRequested, history.WorkflowMoved,
			history.MoveRefused, history.OrderPaced, history.OrderRefused:
			continue
		case history.AttemptErrored, history.RollbackAttemptErrored:
			e.SetRecorded()
		case history.RunBegan:
			e.Version = old.Version() // which has shown that it can replay these events
			if !e.Due.IsZero() {
				e.Due = now.Add(e.Due.Sub(e.Time)) // the timeout starts afresh
			}
		case history.StepStarted, history.WaitStarted, history.SelectStarted, history.ChildStarted, history.SendStarted:
			e.Key = old.keyOf(old.op(e.Op))
		}
		e.Order = e.Order.Unpaced()
		next = append(next, e)
	}
	next = append(next, history.NewRestartQueued(old.roundAfterRestart(from), now))
	kept, err := Fold(next)
	if err != nil {
		return nil, err
	}
	next[0].Flags |= history.WithLeftovers.If(old.leavesEffectsBehind(kept))
	// The calls that were waiting at that point have had their replies since, and must not run again.
	for _, n := range kept.received.unreadNumbers() {
		if e := kept.received.event(n); e.Call != "" {
			next = append(next, history.NewEventUnread(e.Name, n, now))
		}
	}
	// The old run's offers have ended with it, and it may have made others since that point.
	for _, o := range kept.ops {
		if o.remote != nil && o.open() {
			next = append(next, history.Event{Kind: history.AttemptWithdrawn, Time: now, Op: o.Op, Attempt: o.tries.failed + 1, Flags: history.MayHaveBegun})
		}
	}
	return next, kept.checkReusable(old)
}

// leavesEffectsBehind reports whether a restart that keeps next puts an effect of this run out of every rollback's reach.
func (s *State) leavesEffectsBehind(next *State) bool {
	return slices.ContainsFunc(s.Traces(), func(t Trace) bool {
		_, isCarried := next.Carries(&t)
		return t.Stands && !isCarried && (t.Fate == Kept || t.Fate.IsUnsettled())
	})
}

// HasEarlierEffects reports whether a restart has left effects of an earlier run standing.
func (s *State) HasEarlierEffects() bool { return s.Start.Flags.Has(history.WithLeftovers) }

// roundAfterRestart returns the retry round with which a run begins that keeps the ops before from. A child takes only a request of a
// later round than it has had, so the new run would wait for ever for one that this run has asked already.
func (s *State) roundAfterRestart(from *op) int {
	mayHaveBeenAsked := func(o *op) bool { return o.Kind == history.ChildStarted && (o.undo != nil || s.retryRound > 0) }
	if slices.ContainsFunc(s.ops[:from.Op-1], mayHaveBeenAsked) {
		return s.retryRound + 1
	}
	return 0
}

// inheritedState returns the event, if there is one, with which a run has taken over the state of the run before. Like the
// input, it belongs to the run's beginning.
func inheritedState(run []history.Event) []history.Event {
	if len(run) > 1 && run[1].Kind == history.Published {
		return run[1:2]
	}
	return nil
}

// checkReusable returns why a new run cannot go on from s, which is the part of the run old that a restart would keep.
func (s *State) checkReusable(old *State) error {
	if len(s.plans) > 0 {
		return errors.New("a scope was rolling back at that point; restart from an earlier step")
	}
	for i := range s.marks.visits {
		v, later := &s.marks.visits[i], &old.marks.visits[i]
		wasTouched := later.hasBegun && !later.is(undoSkipped)
		if later.is(undoDone) && !v.is(undoDone) || wasTouched && !v.isPlanned {
			return fmt.Errorf("the state %s was compensated, so its result cannot be used again; restart from the beginning", v.name)
		}
	}
	for _, o := range s.ops {
		switch later := old.op(o.Op); {
		case o.undo == nil && later.undoIs(undoDone), later.undoneApart && o.err == nil:
			return fmt.Errorf("%s was rolled back, so its result cannot be used again; restart from there (call %d), or from the beginning", o.Name, o.count)
		case o.undo == nil && (later.undo.hasBegun() || later.cutOffUndo != nil) && !later.undoIs(undoSkipped):
			return fmt.Errorf("%s may have been rolled back, so its result cannot be used again; restart from there (call %d), or from the beginning", o.Name, o.count)
		case s.received.unanswered[o.Op] != nil:
			return fmt.Errorf("the call %s was being answered at that point, and its caller has had a reply; restart from there (call %d)", o.Name, o.count)
		case o.open() && o.Kind == history.ChildStarted:
			return fmt.Errorf("the child %s was running at that point; restart from there (call %d)", o.Name, o.count)
		}
	}
	return nil
}

// Carries reports whether s, which a restart has begun, has taken over a trace of the run before. It then returns the fate that the
// trace had at the point of the restart.
func (s *State) Carries(t *Trace) (Fate, bool) {
	if t.Op > 0 {
		o := s.op(t.Op)
		if o == nil {
			return "", false
		}
		return s.fateOf(o, 0), true
	}
	// A state's calls that follow that point are made again, under new keys.
	if i := -1 - t.Op; i < len(s.marks.visits) && s.marks.visits[i].hasExited {
		return s.marks.visits[i].effect(0).Fate, true
	}
	return "", false
}
