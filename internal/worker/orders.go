package worker

import (
	"errors"
	"fmt"

	"github.com/sagagen/saga/internal/effects"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// vetUndo checks an operator's order to undo a run before any handler runs, since half a refund is worse than none. It replaces
// the order by its refusal if a relative stands in the way, or if a handler is missing or cannot read what is stored. It reports
// false if the lease ended first.
func (x *execution) vetUndo(order *history.Event) (ok bool) {
	j := &x.journal
	var refusal error
	ok = j.lease.Retry("read an instance's relatives", x.id, func() error {
		family := effects.Family{Store: j.store, Codecs: j.codecs}
		calls, err := family.PlanUndo(j.lease.Context, &instance.Run{Instance: &j.row, State: x.state}, order.Op)
		if objection, isRefused := errors.AsType[*effects.Objection](err); isRefused {
			refusal = objection
			return nil
		}
		refusal = x.holder.core.probeUndo(calls)
		return err
	})
	if refusal != nil {
		*order = history.NewOrderRefused(order, refusal)
	}
	return ok
}

// probeUndo passes over the children that are for other workers, which become stuck if their handlers cannot run.
func (c *Core) probeUndo(calls []effects.Call) error {
	for _, call := range calls {
		run := call.Run
		wf := c.Registry.Lookup(run.Workflow)
		isOtherVersion := run.State.Version() != "" && run.State.Version() != c.Config.Version
		if wf == nil || !wf.IsOf(run.State.Package()) || isOtherVersion || run.Flaw != nil {
			continue
		}
		if err := engine.ProbeUndo(c.probingConfig(run.ID, wf), run.State, call.Op); err != nil {
			return fmt.Errorf("a rollback in %q cannot run: %w", run.ID, err)
		}
	}
	return nil
}

// bookTurn gets the run its turn under the pace of an operator's order. It reports false if the lease ended first.
func (x *execution) bookTurn(status engine.Status) bool {
	l := x.holder.lease
	return l.Retry("reach a rate limit", x.id, func() error {
		turn, err := x.holder.core.Store.Reserve(l.Context, storage.PaceGateOf(status.Pace), status.Pace)
		if err == nil {
			x.machine.Postpone(turn)
		}
		return err
	})
}
