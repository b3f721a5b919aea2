package sim

import (
	"slices"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/runtime/gen"
)

// The ways in which an id is reused.
const (
	reusedByStart = "an id that a start reuses"
	reusedBySend  = "an id that a send reuses"
	reusedByChild = "an id that a child reuses"
	reuseRepeated = "a reuse of an id that had landed before"
	heardEarlier  = "a repeat that gets its result from before a reuse"
)

// reuse accounts for a write that begins another start's run under an id. The checker takes that for a new instance, which goes
// on with the old one's row.
func (g *ledger) reuse(w *storage.Write, start *history.Event) {
	old := g.current[w.ID]
	g.auditChildren(old.run())
	if g.checkReuse(old, g.sources.programs[decode[input](g, start.Payload).Program].workflow); g.halted() {
		return
	}
	if g.create(w, start); g.halted() {
		return
	}
	l := g.current[w.ID]
	old.deleted, l.taken, l.lostBy, l.labels = true, old.taken, old.lostBy, old.labels
	for range old.inbox {
		l.inbox = append(l.inbox, &message{to: old})
	}
	switch {
	case start.Link != "":
		g.reached[reusedByChild]++
	case w.Message.MaxUnread > 0:
		g.reached[reusedBySend]++
	default:
		g.reached[reusedByStart]++
	}
}

// checkReuse requires that the policy covers the old instance, and that nothing about it is still open.
func (g *ledger) checkReuse(old *life, wf *gen.Workflow) {
	r := old.run()
	switch {
	case old.program.workflow != wf || wf.Reuse == "" || wf.Reuse == gen.ReuseFailed && r.endedWith(history.WorkflowCompleted):
		g.violate("reuse", "%s is reused by %s, whose policy is %q", old.id, wf.Name, wf.Reuse)
	case r.end == nil || old.taken < len(old.inbox) || slices.ContainsFunc(old.events, (*message).isUnread):
		g.violate("reuse", "%s is reused, and has not ended or has not read its inbox", old.id)
	case old.mayBeUndone() && slices.ContainsFunc(r.ops, (*op).owed):
		g.violate("reuse", "%s is reused, and an ancestor may still undo it", old.id)
	}
	for _, o := range r.ops {
		isMeant := r.endedWith(history.WorkflowCompleted) && o.result == history.StepCompleted && o.givenUp.IsZero()
		isEffect := !o.isWait() || o.took != nil
		if o.undo == undoFailed && (isEffect || !old.wasTerminated) || o.standing && o.owed() && !isMeant {
			g.violate("reuse", "%s is unsettled, and its id is reused", o)
		}
	}
	if o := old.standingEffect(); o != nil && wf.Reuse == gen.ReuseFailed {
		g.violate("reuse", "%s stands, and %s is reused as if it had left nothing", o, old.id)
	}
}

// mayBeUndone reports whether the parent of an instance, or an ancestor through that, can still roll it back.
func (l *life) mayBeUndone() bool {
	if l.parent == nil || l.parent.deleted || l.parent.wasTerminated {
		return false
	}
	r := l.parent.run()
	if !slices.ContainsFunc(r.ops, func(o *op) bool { return o.child == l && o.owed() }) {
		return false
	}
	return !r.endedWith(history.WorkflowCompleted) || l.parent.mayBeUndone()
}

// standingEffect returns a step of the instance or of a descendant that has a rollback, and whose effect the far side has.
func (l *life) standingEffect() *op {
	for _, r := range l.runs {
		for _, o := range r.ops {
			if o.standing && o.undoable() {
				return o
			}
			if o.child == nil {
				continue
			}
			if effect := o.child.standingEffect(); effect != nil {
				return effect
			}
		}
	}
	return nil
}
