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
	// The function never sees what follows its failure.
	seen := events
	if i := slices.IndexFunc(events, func(e history.Event) bool { return e.Kind == history.WorkflowFailing }); i >= 0 {
		seen = events[:i]
	}
	m := &Machine{state: state, cfg: cfg}
	m.loadCode(seen)
	defer m.Close()
	completed := slices.ContainsFunc(seen, func(e history.Event) bool {
		return e.Kind == history.WorkflowCompleted || e.Kind == history.WorkflowContinued
	})
	abandoned := slices.ContainsFunc(seen, func(e history.Event) bool { return e.Kind == history.CodeAbandoned })
	// Code may go past the end of a history only if it had not caught up with it.
	closed := completed || state.failure != nil && !abandoned
	for {
		t, ran := m.takeTurn(events[len(events)-1].Time)
		if !ran {
			break
		}
		if t.fault != nil {
			return t.fault.err
		}
		if i := slices.IndexFunc(t.commands, func(e *history.Event) bool { return e.Kind != history.Patched }); closed && i >= 0 {
			return errors.New("the code no longer matches the history, which ends where the code has " + describe(t.commands[i]))
		}
	}
	if result := m.code.result; completed && (result == nil || result.err != nil) {
		return errors.New("the code no longer matches the history: the run completed, and the code does not")
	}
	for _, e := range state.UnreadEvents() {
		err = errors.Join(err, cfg.Workflow.Events.CheckListed(e), cfg.Workflow.Events.CheckReadable(e))
	}
	for _, o := range state.ops {
		if o.wanted(false) {
			err = errors.Join(err, cfg.Workflow.Probe(m.attempt(o, false)))
		}
		// A parent can still undo a child that has completed.
		if o.Undo != "" && !o.committed && (!completed || state.parented()) && (o.undo == nil || !o.undo.resolved()) {
			pending := *o
			if pending.undo == nil {
				pending.undo = &undo{plan: &plan{Event: &history.Event{}}}
			}
			err = errors.Join(err, cfg.Workflow.Probe(m.attempt(&pending, true)))
		}
	}
	return err
}
