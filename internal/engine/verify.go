package engine

import (
	"errors"
	"slices"

	"github.com/sagagen/saga/internal/history"
)

// Verify replays a history, of a run in any state, against cfg's code, and returns why that code could not have
// written it or could not go on with it. It runs no attempt.
func Verify(cfg Config, events []history.Event) error {
	state, err := Fold(events)
	if err != nil {
		return err
	}
	// The function never sees what follows its failure, or the run's first end.
	seen, stop := events, history.Kind(0)
	if i := indexOfKind(events, history.WorkflowFailing, history.WorkflowCompleted, history.WorkflowContinued, history.WorkflowTerminated); i >= 0 {
		seen, stop = events[:i], events[i].Kind
	}
	m := &Machine{state: state, cfg: cfg}
	m.loadCode(seen)
	defer m.Close()
	completed := isSuccess(stop)
	// If the function ran to its end, the history has all its calls, and the code must make no others.
	hasAllCalls := completed || stop == history.WorkflowFailing && indexOfKind(seen, history.CodeAbandoned) < 0
	m.code.hasAllCalls = hasAllCalls
	for {
		did, ran := m.activateCode(events[len(events)-1].Time)
		if !ran {
			break
		}
		if did.fault != nil {
			return did.fault.err
		}
		if i := slices.IndexFunc(did.commands, func(e *history.Event) bool { return e.Kind != history.Patched }); hasAllCalls && i >= 0 {
			return errors.New("the code no longer matches the history, which ends where the code has " + describe(did.commands[i]))
		}
	}
	if result := m.code.result; completed && (result == nil || result.err != nil) {
		return errors.New("the code no longer matches the history: the run completed, and the code does not")
	}
	for _, e := range state.UnreadEvents() {
		err = errors.Join(err, cfg.Workflow.Events.CheckListed(e), cfg.Workflow.Events.CheckReadable(e))
	}
	for _, o := range state.ops {
		if o.needsAttempt(false) {
			err = errors.Join(err, cfg.Workflow.Probe(m.attempt(o, false)))
		}
		// A parent can still undo a child that has completed.
		if o.Undo != "" && o.mayBeUndone() && (!completed || state.isAttachedChild() || o.undo != nil) {
			err = errors.Join(err, m.probeUndo(o))
		}
	}
	return err
}

func indexOfKind(events []history.Event, kinds ...history.Kind) int {
	return slices.IndexFunc(events, func(e history.Event) bool { return slices.Contains(kinds, e.Kind) })
}
