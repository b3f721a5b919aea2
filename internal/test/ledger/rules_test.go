package ledger

import (
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/runtime"
)

// check looks at all instances, and compares them with the ledger.
func (w *world) check() sight {
	s := w.look()
	unsettled, skipped := w.list(runtime.Filter{Unsettled: true}), w.list(runtime.Filter{Skipped: true})
	w.locked(func() {
		for _, v := range s {
			if text := v.String(); w.lastSeen[v.ID] != text {
				w.lastSeen[v.ID] = text
				w.note("  %s", text)
			}
			w.terminated[v.ID] = v.wasTerminated() && v.Workflow != "Reusable" // whose id a new run can take at any time
			w.checkNothingIsMissing(v)
			w.checkMarks(v, unsettled, skipped)
			for _, e := range v.effects {
				w.seen[string(e.State)]++
				if why := w.whyNot(v, e, s.isAtRest()); why != "" {
					w.complain("%s shows %s, but %s", v.ID, e, why)
				}
			}
			if v.Status == runtime.StatusStuck {
				w.complain("%s is stuck: %v", v.ID, v.Err)
			}
		}
	})
	return s
}

func (w *world) checkNothingIsMissing(v *view) {
	for key, entry := range w.entries {
		isShown := slices.ContainsFunc(v.effects, func(e *effect) bool { return slices.Contains(e.keys, key) })
		if entry.instance == v.ID && entry.hasRollback && !isShown && v.has(key) {
			w.complain("%s does not show %s", v.ID, key)
		}
	}
}

func (w *world) checkMarks(v *view, unsettled, skipped []runtime.Summary) {
	isIt := func(s runtime.Summary) bool { return s.ID == v.ID }
	if v.summary.Unsettled != slices.ContainsFunc(unsettled, isIt) || v.summary.Skipped != slices.ContainsFunc(skipped, isIt) {
		w.complain("the filters disagree with the summary of %s", v.ID)
	}
	if !v.isAtRest {
		return
	}
	if v.summary.Unsettled != v.shows(runtime.EffectLeft, runtime.EffectUndoFailed) {
		w.complain("%s, but is listed with Unsettled %t", v, v.summary.Unsettled)
	}
	// A failed rollback hides the mark for a skip.
	if v.summary.Skipped != v.shows(runtime.EffectSkipped) && v.summary.Rollback != runtime.OutcomeFailed {
		w.complain("%s, but is listed with Skipped %t", v, v.summary.Skipped)
	}
}

// whyNot returns why an effect cannot be in the state that it shows. isQuiet says that no instance has news for another.
func (w *world) whyNot(v *view, e *effect, isQuiet bool) string {
	for _, key := range e.keys {
		entry := w.entry(key)
		if why := whyNotForEntry(v, e, entry); why != "" && e.Child == "" {
			return why
		}
		entry.isTakenOver = entry.isTakenOver || e.State == runtime.EffectSkipped
		entry.isCommitted = entry.isCommitted || e.State == runtime.EffectCommitted && v.isAtRest
	}
	switch {
	case e.State == runtime.EffectUndoing && v.isAtRest:
		return "it has ended"
	case e.State == runtime.EffectKept && v.isAtRest && v.Status != runtime.StatusComplete && !v.isIdleWait(e):
		return "it is " + string(v.Status)
	case e.State == runtime.EffectCommitted && !v.hasCommitted(e):
		return "nothing has committed it"
	case e.Child != "":
		return w.whyNotForChild(v, e, isQuiet)
	case e.State == runtime.EffectSkipped && !w.mayHaveSkipped(v, e):
		return "nobody has skipped it"
	case e.State == runtime.EffectLeft && !v.mayHaveLeft(e):
		return "nothing has gone wrong with it"
	}
	return ""
}

func whyNotForEntry(v *view, e *effect, entry *entry) string {
	isMeant := e.State == runtime.EffectKept || e.State == runtime.EffectCommitted
	switch {
	case entry.isCommitted && e.State != runtime.EffectCommitted:
		return "it was committed"
	case isMeant && entry.undoKey != "" && !entry.isPardoned:
		return "its rollback has run"
	case isMeant && v.isAtRest && e.Step != eventName && !entry.hasSucceeded:
		return "it has never succeeded"
	case e.State == runtime.EffectUndone && !entry.isUndone:
		return "no rollback has undone it"
	case e.State == runtime.EffectUndoFailed && !entry.undoHasFailed:
		return "no rollback has failed"
	}
	return ""
}

func (v *view) hasCommitted(e *effect) bool {
	return slices.ContainsFunc(v.events, func(c history.Event) bool { return c.Kind == history.Committed && slices.Contains(c.Ops, e.Call) })
}

// mayHaveLeft reports whether one of the documented reasons holds for an effect to be left.
func (v *view) mayHaveLeft(e *effect) bool {
	if v.Status == runtime.StatusTerminated || v.wasTerminated() || v.shows(runtime.EffectUndoFailed) {
		return true
	}
	if e.Call == 0 { // only a definition that fails, or handles a state's error, leaves a state
		return v.Status != runtime.StatusComplete || slices.ContainsFunc(v.States, func(s runtime.StateVisit) bool { return s.Err != nil })
	}
	return v.event(e.Call, history.StepCompleted, history.WaitCompleted) == nil || v.event(e.Call, history.OpCancelled) != nil
}

func (w *world) whyNotForChild(v *view, e *effect, isQuiet bool) string {
	c := e.child
	if c == nil || w.restarted[c.ID] { // the parent's account is of a run that is gone
		return ""
	}
	stands := func(inner *effect) bool {
		return inner.State != runtime.EffectUndone && inner.State != runtime.EffectCommitted && !c.isIdleWait(inner)
	}
	switch {
	case e.State == runtime.EffectUndone && slices.ContainsFunc(c.effects, stands):
		return c.String()
	case e.State == runtime.EffectSkipped && !w.mayHaveSkipped(v, e) && !c.shows(runtime.EffectSkipped):
		return "nobody has skipped it, and " + c.String()
	case e.State == runtime.EffectKept && isQuiet && c.Status == runtime.StatusCancelled && !c.Unsettled() && !w.vouchedFor[v.ID]:
		return c.String()
	}
	return ""
}

// checkDiscarded is for an unforced Restart or Delete that has been accepted. next is the new run, if there is one.
func (w *world) checkDiscarded(action string, old, next *view, wasQuiet bool) {
	for _, top := range old.effects {
		if next != nil && len(top.keys) > 0 && next.has(top.keys[len(top.keys)-1]) {
			continue
		}
		effects := top.withDescendants()
		if action == "Delete" { // which keeps the children, and may forget a skip
			effects = effects[:1]
		}
		for _, e := range effects {
			isSkipped := e.State == runtime.EffectSkipped
			if isSkipped && action != "Delete" || e.State.Unsettled() && wasQuiet {
				w.complain("%s of %s was accepted unforced, with %s", action, old.ID, e)
			}
			for _, key := range e.keys {
				entry := w.entry(key)
				isUnmeant := !entry.hasSucceeded || entry.undoKey != "" && !entry.isPardoned
				if entry.stands() && isUnmeant && wasQuiet && !isSkipped {
					w.complain("%s of %s was accepted unforced, though %s stands", action, old.ID, key)
				}
			}
		}
	}
}

// checkUndoRan compares the rollbacks that an undo has called with its preview.
func (w *world) checkUndoRan(before, after sight, plan []runtime.PlannedRollback, called []string) {
	var planned []string
	for _, p := range plan {
		e, _ := lists.Find(before.find(p.InstanceID).effects, func(e *effect) bool { return e.Step == p.Step && e.Count == p.Count })
		planned = append(planned, e.keys...)
	}
	hasFailed := slices.ContainsFunc(after, func(v *view) bool { return v.shows(runtime.EffectUndoFailed) })
	for _, key := range called {
		if !slices.Contains(planned, key) {
			w.complain("the undo has called the rollback of %s, and its preview had only %s", key, planned)
		}
	}
	for _, key := range planned {
		// A step that has never left its queue is spared its rollback.
		if !slices.Contains(called, key) && !hasFailed && w.entry(key).hasHappened {
			w.complain("the undo has not called the rollback of %s, which its preview had", key)
		}
	}
}

func (s sight) String() string { return strings.Join(lists.Map(s, (*view).String), "; ") }
