package breaking

import (
	"go/token"
	"go/types"

	"github.com/sagagen/saga/internal/lists"
)

// This file is about workflows that had versions=pinned at the ref. Their unfinished runs stay on the old code, so today's never
// replays them. But values still cross between the versions, and for these runs they do so in both directions:
//
//   - today's code reads their inputs, outputs, states, events and replies, as for any workflow;
//   - a worker with no version takes their attempts on queues, with today's handlers;
//   - the old code reads what those handlers return, what today's children return, and the events that today's code sends.

// comparePinnedServices looks only at the handlers that today's workers may run for an old run. They need not be the workflow's
// any more, but must still be served.
func (c *comparison) comparePinnedServices(old *workflow) {
	for _, s := range c.old.queuedServices(old) {
		c.compareService(s, c.serviceSuccessors(s), s.Spec.Pos())
	}
}

// compareNewsForPinnedRuns reports the values that today's code may give to the old code, and that the old code could not read.
func (c *comparison) compareNewsForPinnedRuns(old *workflow) {
	for _, s := range c.old.queuedServices(old) {
		for _, step := range lists.Filter(s.handlers, func(h *handler) bool { return !h.isRollback() }) {
			for _, today := range answering(step.Name, false, c.serviceSuccessors(s)) {
				if !c.oldCodeReadsResult(result(step.fn), result(today.fn)) {
					c.reportUnreadable(old, today.fn.Pos(), step.Name+".result", "the result of "+step.Name,
						"declare another step, or give every worker that serves its queue a version and waive this")
				}
			}
		}
	}
	for _, child := range old.children {
		for _, today := range c.workflowSuccessors(child) {
			if !c.oldCodeReadsResult(child.output, today.output) {
				c.reportUnreadable(old, today.fn.Pos(), child.Name+".output", "the output of its child "+child.Name,
					"declare another workflow for the new output")
			}
		}
	}
	for _, e := range old.events {
		for _, today := range c.eventSuccessors(e) {
			if !c.oldCodeReads(e.obj.Type(), today.obj.Type()) {
				c.reportUnreadable(old, today.obj.Pos(), e.Name, "the event "+e.Name, "declare another event, and send those runs the old one")
			}
		}
	}
}

// oldCodeReadsResult takes two results, of which either may be nil. The old code would read one that is gone as zero.
func (c *comparison) oldCodeReadsResult(old, today *types.Var) bool {
	return old == nil || today != nil && c.oldCodeReads(old.Type(), today.Type())
}

// oldCodeReads is the comparison of two types with the programs' roles swapped. That takes a field which today's type has dropped
// for one that was added, but the old code still counts on it and would read it as zero.
func (c *comparison) oldCodeReads(old, today types.Type) bool {
	forward := &comparison{old: c.old, today: c.today, ref: c.ref, fitted: map[typePair]bool{}}
	if forward.fitWhole(site{}, old, today); forward.hasDroppedField {
		return false
	}
	swapped := &comparison{old: c.today, today: c.old, ref: c.ref}
	return swapped.fits(func(trial *comparison) { trial.fitWhole(site{}, today, old) })
}

func (c *comparison) reportUnreadable(w *workflow, pos token.Pos, subject, what, remedy string) {
	c.report(pos, w.Name+".pinned."+subject, "unfinished runs of %s are pinned to the code at %s, which may refuse or misread %s as today's code writes it; %s",
		w.Name, c.ref, what, remedy)
}
