package ledger

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/runtime"
)

// order is one action of the operator.
type order struct {
	action   string
	view     *view   // what the operator was looking at, which may be stale
	effect   *effect // for the actions that name a step
	from     *history.Event
	isForced bool
	isPaced  bool
	// isGuarded says that the action asks for the view's revision.
	isGuarded bool
}

func (o *order) String() string {
	text := o.action + " " + o.view.ID
	if o.effect != nil {
		text += fmt.Sprint(" ", o.effect.Step, " ", o.effect.Count)
	}
	if o.from != nil {
		text += fmt.Sprint(" from ", o.from.Name, " (op ", o.from.Op, ")")
	}
	return fmt.Sprintf("%s (forced: %t, paced: %t, guarded: %t)", text, o.isForced, o.isPaced, o.isGuarded)
}

var (
	liveActions = []string{"Cancel", "Cancel", "Pause", "Resume", "Resume", "Terminate", "Send", "Send", "Send"}
	endActions  = []string{"Undo", "Undo", "UndoStep", "UndoStep", "UndoStep", "Restart", "RestartFrom", "RestartFrom", "Delete"}
	mendActions = []string{"RetryRollback", "SkipRollback", "RetryStep", "SkipStep", "SkipStep", "Terminate"}
)

func (w *world) chance(percent int) bool { return w.dice.IntN(100) < percent }

// choose mostly picks an action that suits the view, and otherwise any.
func (w *world) choose(v *view) *order {
	o := &order{view: v, isForced: w.chance(20), isPaced: w.chance(20), isGuarded: w.chance(30)}
	obstacles := slices.DeleteFunc(slices.Clone(v.effects), func(e *effect) bool { return !e.CanSkip })
	switch {
	case w.chance(10):
		o.action = pick(w.dice, slices.Concat(liveActions, endActions, mendActions)...)
	case len(obstacles) > 0 && w.chance(55):
		o.action = pick(w.dice, mendActions...)
	case v.Status.Ended():
		o.action = pick(w.dice, endActions...)
	default:
		o.action = pick(w.dice, liveActions...)
	}
	switch o.action {
	case "UndoStep", "RetryStep", "SkipStep":
		if len(obstacles) == 0 || w.chance(30) {
			obstacles = v.effects
		}
		if len(obstacles) == 0 {
			return w.choose(v)
		}
		o.effect = pick(w.dice, obstacles...)
	case "RestartFrom":
		calls := slices.DeleteFunc(slices.Clone(v.events), func(e history.Event) bool { return !isCall(&e) })
		if len(calls) == 0 {
			return w.choose(v)
		}
		o.from = new(pick(w.dice, calls...))
	}
	return o
}

func (w *world) send(o *order) error {
	admin, id := w.Admin().As("ann", "a ticket"), o.view.ID
	if o.isPaced {
		admin = admin.Paced(300 * time.Millisecond)
	}
	if o.isGuarded && !w.sabotage.dropsRevision {
		admin = admin.IfUnchanged(o.view.Revision)
	}
	var (
		restart []runtime.RestartOption
		remove  []runtime.DeleteOption
	)
	if o.isForced || w.sabotage.forces {
		restart, remove = append(restart, runtime.Force()), append(remove, runtime.Force())
	}
	switch o.action {
	case "Cancel":
		return admin.Client().Cancel(w.Ctx, id)
	case "Pause":
		return admin.Pause(w.Ctx, id)
	case "Resume":
		return admin.Resume(w.Ctx, id)
	case "Terminate":
		return admin.Terminate(w.Ctx, id)
	case "Send":
		if o.isGuarded = false; o.view.isDefinition() {
			return runtime.ErrRefused
		}
		return w.Client().Send(w.Ctx, id, eventName, "paid")
	case "RetryRollback":
		return admin.RetryRollback(w.Ctx, id)
	case "SkipRollback":
		return admin.SkipRollback(w.Ctx, id, "by hand")
	case "RetryStep":
		return admin.RetryStep(w.Ctx, id, o.effect.Step, o.effect.Count)
	case "SkipStep":
		return admin.SkipStep(w.Ctx, id, o.effect.Step, o.effect.Count, "by hand")
	case "Undo":
		return admin.Undo(w.Ctx, id)
	case "UndoStep":
		return admin.UndoStep(w.Ctx, id, o.effect.Step, o.effect.Count)
	case "Delete":
		return admin.Delete(w.Ctx, id, remove...)
	case "RestartFrom":
		n := 0
		for _, e := range o.view.events {
			if isCall(&e) && e.Name == o.from.Name && e.Op <= o.from.Op {
				n++
			}
		}
		restart = append(restart, runtime.FromStep(o.from.Name, n))
	}
	return admin.Restart(w.Ctx, id, restart...)
}

func (o *order) isRestart() bool { return o.action == "Restart" || o.action == "RestartFrom" }

// skip is a skip that has been accepted. That of SkipRollback has no step.
type skip struct {
	id, step string
	count    int
}

func (w *world) mayHaveSkipped(v *view, e *effect) bool {
	return w.skips[skip{id: v.ID}] || w.skips[skip{v.ID, e.Step, e.Count}]
}

// act gives an order, and checks what comes of it. before is how things really stand.
func (w *world) act(o *order, before sight) {
	target, isQuiet := before.find(o.view.ID), before.isAtRest()
	var plan []runtime.PlannedRollback
	switch o.action {
	case "Undo":
		plan, _ = w.reader.PlanUndo(w.Ctx, o.view.ID, "", 0) // Undo is refused if this is
	case "UndoStep":
		plan, _ = w.reader.PlanUndo(w.Ctx, o.view.ID, o.effect.Step, o.effect.Count)
	}
	if target != nil && (o.isRestart() || o.action == "Delete") {
		w.verify(target)
	}
	var undoCalls, forwardCalls int
	takeBack := func() {}
	w.locked(func() {
		w.note("operator: %s", o)
		if undoCalls, forwardCalls = len(w.undoCalls), w.forwardCalls; o.isRestart() && target != nil {
			takeBack = w.expectRestart(target, o.isForced)
		}
	})
	err := w.send(o)
	w.locked(func() { w.noteAnswer(o, err, takeBack) })
	if target == nil {
		return
	}
	if err == nil && (o.isRestart() || o.action == "Delete") {
		w.locked(func() {
			for v := before.find(target.Parent); v != nil; v = before.find(v.Parent) {
				w.vouchedFor[v.ID] = w.vouchedFor[v.ID] || !v.Status.Ended()
			}
		})
	}
	after := w.check()
	if err == nil {
		w.locked(func() { w.checkAccepted(o, target, after.find(target.ID), isQuiet) })
	}
	// What follows can be put down to this order only if nothing else was going on.
	if !isQuiet || w.worker == nil || w.server == nil || err == nil && o.isRestart() || w.chance(40) {
		return
	}
	after = w.settle()
	w.locked(func() {
		switch called := w.undoCalls[undoCalls:]; {
		case err != nil && (len(called) > 0 || w.forwardCalls > forwardCalls || before.String() != after.String()):
			w.complain("%s was refused, and has changed something", o)
		case err != nil:
		case o.action == "Undo" || o.action == "UndoStep":
			w.checkUndoRan(before, after, plan, called)
		case o.action == "SkipStep":
			for i, e := range after.find(target.ID).effects {
				isNamed, was := e.Step == o.effect.Step && e.Count == o.effect.Count, target.effects[i].State
				if isSkipped := e.State == runtime.EffectSkipped; isNamed && !isSkipped || !isNamed && isSkipped && was != e.State && e.Child == "" {
					w.complain("%s has led to %s", o, e)
				}
			}
		}
	})
}

// expectRestart tells the ledger of a restart beforehand, since the new run may begin before the call returns. It returns a function
// that takes that back.
func (w *world) expectRestart(v *view, isForced bool) (takeBack func()) {
	saved, wasTerminated, wasVouchedFor := map[*entry]entry{}, w.terminated[v.ID], w.vouchedFor[v.ID]
	w.terminated[v.ID] = false
	for _, top := range v.effects {
		for _, e := range top.withDescendants() {
			if isForced && e.Child != "" && (e.State == runtime.EffectSkipped || e.child == nil || w.restarted[e.Child]) {
				w.vouchedFor[v.ID] = true
			}
			for _, key := range e.keys {
				entry := w.entry(key)
				saved[entry] = *entry
				// Force vouches for what an operator has taken over, and repeats a compensation under a new key.
				entry.isPardoned = entry.isPardoned || isForced && (top.State == runtime.EffectSkipped || top.Call == 0 && top.State != runtime.EffectUndone)
				entry.isTakenOver = entry.isTakenOver && !isForced
				entry.isCommitted = entry.isCommitted && e != top // the restart may be from before the Commit
			}
		}
	}
	return func() {
		w.terminated[v.ID], w.vouchedFor[v.ID] = wasTerminated, wasVouchedFor
		for entry, was := range saved {
			entry.isPardoned, entry.isTakenOver, entry.isCommitted = was.isPardoned, was.isTakenOver, was.isCommitted
		}
	}
}

func (w *world) noteAnswer(o *order, err error, takeBack func()) {
	if err != nil {
		w.note("operator: %v", err)
		w.seen["refused "+o.action]++
		takeBack()
		if !errors.Is(err, runtime.ErrRefused) && !errors.Is(err, runtime.ErrFinished) && !errors.Is(err, runtime.ErrNotFound) {
			w.complain("%s has failed: %v", o, err)
		}
		return
	}
	switch w.seen[o.action]++; {
	case o.action == "SkipStep":
		w.skips[skip{o.view.ID, o.effect.Step, o.effect.Count}] = true
	case o.action == "SkipRollback":
		w.skips[skip{id: o.view.ID}] = true
	case o.isRestart():
		w.restarted[o.view.ID] = true
	case o.action == "Delete":
		w.terminated[o.view.ID] = false
	}
}

// checkAccepted is given the instance as it was just before the order, and as it is now.
func (w *world) checkAccepted(o *order, was, is *view, wasQuiet bool) {
	isOtherRun := was.events[0].Key != o.view.events[0].Key
	if o.isGuarded && wasQuiet && (isOtherRun || was.Status != o.view.Status) {
		w.complain("%s was accepted, though the operator had seen run %d as %s", o, o.view.Run, o.view.Status)
	}
	// A run that has already continued as new no longer shows what the restart has kept.
	if !o.isForced && (o.action == "Delete" || o.isRestart() && is.Run == was.Run+1) {
		w.checkDiscarded(o.action, was, is, wasQuiet)
	}
}
