package sim

import (
	"context"
	"slices"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

var endStatus = map[history.Kind]runtime.Status{
	history.WorkflowCompleted: runtime.StatusComplete, history.WorkflowErrored: runtime.StatusErrored,
	history.WorkflowCancelled: runtime.StatusCancelled, history.WorkflowTerminated: runtime.StatusTerminated,
}

// audit compares, once all is quiet, the effects at the far side with what a user is told of each instance.
func (g *ledger) audit() {
	client := runtime.NewClient((*store.Store)(hub.NewLocalHandle(g.store)), runtime.WithCodec(codec{}))
	g.auditLimits()
	g.auditOffers()
	for _, l := range g.lives {
		if l.deleted {
			continue
		}
		r := l.run()
		told, err := client.Describe(context.Background(), l.id)
		if g.must(err); r.end == nil || told.Status != endStatus[r.end.Kind] {
			g.violate("liveness", "%s is left with the status %s, and its history ends with %v", l.id, told.Status, r.end)
			return
		}
		if g.reached[string(told.Status)]++; l.program.safe && told.Status != runtime.StatusComplete {
			g.violate("infrastructure", "%s cannot fail, and is %s", l.id, told.Status)
		}
		for _, m := range l.events {
			if m.isUnread() {
				g.violate("accepted", "%s: the event %s was neither read nor recorded as unread", l.id, m.Payload)
			}
		}
		if l.taken != len(l.inbox) {
			g.violate("accepted", "%s has ended with messages in its inbox", l.id)
		}
		for _, r := range l.runs {
			g.auditChildren(r)
		}
		g.auditSends(r)
		g.auditState(l, &told)
		if told.Status != runtime.StatusTerminated {
			g.auditEffects(r, &told)
		}
	}
}

func (g *ledger) auditChildren(r *run) {
	for _, o := range r.ops {
		switch {
		case o.Kind != history.ChildStarted || o.Instance == contestedID && o.child == nil:
		case o.detached() && o.child == nil:
			g.violate("accepted", "%s was never created", o)
		case o.undo == undoDone:
			g.checkUndone(o)
		}
	}
}

// auditEffects requires of every effect that it is kept as the workflow knows, undone, or reported.
func (g *ledger) auditEffects(r *run, told *runtime.Instance) {
	var failed, skipped []string
	if told.Rollback != nil {
		for _, f := range told.Rollback.Failures {
			failed = append(failed, f.Step)
		}
		for _, s := range told.Rollback.Skipped {
			skipped = append(skipped, s.Step)
		}
	}
	stopped := len(failed) > 0 && told.Rollback.Outcome == runtime.OutcomeFailed && !r.has(history.KeepGoing)
	unresolved := slices.Clone(told.Unresolved)
	for _, o := range r.ops {
		kept := o.plan == nil && (o.committed || told.Status == runtime.StatusComplete)
		known := o.result == history.StepCompleted && o.givenUp.IsZero()
		var accounted bool
		switch {
		case !o.undoable():
			continue
		case o.undo == undoDone:
			accounted = !o.standing
		case o.undo == undoFailed:
			accounted = takeName(&failed, o.Name)
		case o.undo == undoSkipped:
			// Of a workflow that went on after a scope, only the history tells.
			accounted = told.Rollback == nil && o.plan.Flags.Has(history.Scoped) || takeName(&skipped, o.Name)
		case kept && known:
			accounted = o.standing
		case kept:
			accounted = !o.standing || takeName(&unresolved, o.Name)
		default:
			accounted = stopped
		}
		if !accounted {
			g.violate("kept or undone", "%s is not accounted for (standing: %t) in %+v, %+v", o, o.standing, told, told.Rollback)
		}
	}
	if len(failed)+len(skipped) > 0 {
		g.violate("kept or undone", "%s reports the failed rollbacks %q and the skipped ones %q, which are not", r.life.id, failed, skipped)
	}
}

func takeName(names *[]string, name string) bool {
	i := slices.Index(*names, name)
	if i >= 0 {
		*names = slices.Delete(*names, i, i+1)
	}
	return i >= 0
}
