package worker

import (
	"fmt"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
)

// This file is a worker's part in key= on a workflow. Whoever starts an instance finds the key if they can, so that it takes its
// place in line at once. The worker that admits the instance has the last word.

// takeKeyFromInput gives a run that awaits admission the key that its input has.
func (x *execution) takeKeyFromInput() {
	if x.workflow.StartRules.Key == "" || !x.state.NeedsAdmission() {
		return
	}
	switch key, err := x.workflow.ConcurrencyKey(x.state.Start.Value()); {
	case err != nil:
		x.machine.Stick(fmt.Errorf("%w; cancel the instance, or deploy code that finds a key in its input", err))
	case key != x.state.ConcurrencyKey():
		x.machine.SetConcurrencyKey(key)
	}
}

// changesKey reports whether the instance's next run, which is of the same workflow, has another key than this one.
func (x *execution) changesKey(next *history.Event) bool {
	if x.workflow.StartRules.Key == "" {
		return false
	}
	key, err := x.workflow.ConcurrencyKey(next.Value())
	return err != nil || key != x.state.ConcurrencyKey()
}

// failIfAncestorsHoldAllSlots is for a run that was refused a slot. Its ancestors give none back before it has ended, so if
// they have them all, it could never begin. It reports false if the lease ended first.
func (x *execution) failIfAncestorsHoldAllSlots() (ok bool) {
	if x.workflow.StartRules.Key == "" || x.workflow.Concurrency == 0 || x.state.HasBegun() {
		return true
	}
	var holders []string
	ok = x.holder.lease.Retry("read its ancestors", x.id, func() (err error) {
		holders, err = x.ancestorsAtGate()
		return err
	})
	if ok && len(holders) >= x.workflow.Concurrency {
		x.machine.TurnAway(fmt.Errorf("%s would wait for ever: its ancestors %q wait for it, and hold all the slots for the key %q; "+
			"start it with Detached, or run its steps in the ancestor", x.workflow.Name, holders, x.state.ConcurrencyKey()))
	}
	return ok
}

// ancestorsAtGate returns the ids of the instances that wait for this one, however indirectly, and have a ticket at its gate.
func (x *execution) ancestorsAtGate() (ids []string, err error) {
	ctx, store := x.holder.lease.Context, x.journal.store
	visited := map[string]bool{x.id: true} // ids can be used again, so they may lead in a circle
	for start := x.state.Start; start.Instance != "" && !start.Flags.Has(history.Detached) && !visited[start.Instance]; {
		visited[start.Instance] = true
		row, err := instance.Row(ctx, store, start.Instance)
		if row == nil || row.Status.Ended() {
			return ids, err
		}
		if row.Gate == x.admission.Gate {
			ids = append(ids, row.ID)
		}
		parent, err := instance.ReadStart(ctx, store, row, nil)
		if err != nil || len(parent.Events) == 0 {
			return ids, err
		}
		start = &parent.Events[0]
	}
	return ids, nil
}
