package dashboard

import (
	"slices"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/runtime"
)

// button offers an action on one instance or schedule. Its address names the target, and for an instance the revision that the page shows.
type button struct {
	Label, Title, Address string
	// Asks says that it leads to a question. Otherwise it acts at once, and the question is beside it for those who have a reason to give.
	Asks      bool
	IsPrimary bool
	// IsOff says that it only keeps its place, so that the second half of a double click on its opposite does not land on it.
	IsOff bool
}

// button returns nothing if the user may not take the action, or it cannot reach the run that the page shows.
func (v *instanceView) button(action, label string, target ...any) []button {
	if v.IsEarlier || !v.user.may(Action(action)) {
		return nil
	}
	words, _ := wordsFor(action, len(target) > 0) // the actions in this file all exist
	address := link("action", append([]any{"id", v.ID, "do", action, "revision", v.Revision}, target...)...)
	return []button{{Label: label, Title: words.Effect, Address: address, Asks: words.Destructive, IsPrimary: !words.Destructive && action != "pause"}}
}

// Buttons are for the instance as a whole.
func (v *instanceView) Buttons() (all []button) {
	offer := func(action, label string, suits bool) {
		if suits {
			all = append(all, v.button(action, label)...)
		}
	}
	keepPlace := func(action, label string, suits bool) {
		for _, b := range v.button(action, label) {
			b.IsOff = !suits
			all = append(all, b)
		}
	}
	hasEnded, isPaused := v.Status.Ended(), v.Status == runtime.StatusPaused
	if !hasEnded {
		keepPlace("resume", "Resume", isPaused || v.Status == runtime.StatusStuck)
		keepPlace("pause", "Pause", !isPaused)
	}
	offer("cancel", "Cancel", !hasEnded && v.whyCancelIsMoot() == "")
	offer("terminate", "Terminate", !hasEnded)
	offer("undo", "Undo all", v.canUndo())
	// An ancestor may undo a child that has ended.
	offer("move", "Move", v.Version != "" && (!hasEnded || v.Parent != "" || v.MovingTo != "" || v.Unsettled()))
	offer("restart", "Restart", hasEnded)
	offer("delete", "Delete", hasEnded)
	return all
}

func (v *instanceView) canUndo() bool {
	for i := range v.Effects {
		if v.Detail(i).CanUndo {
			return v.Status.Ended()
		}
	}
	return false
}

// effectButtons has none while an order that will change the effect waits for a worker.
func (v *instanceView) effectButtons(e effectView) (all []button) {
	if slices.ContainsFunc(v.pending, func(order runtime.HistoryEvent) bool {
		isSkip := order.Kind == runtime.RollbackStepSkipped || order.Kind == runtime.EffectSkipRecorded
		return order.Kind == runtime.UndoOrdered || order.Kind == runtime.RollbackRetried || isSkip && order.Step == e.Step && order.Count == e.Count
	}) {
		return nil
	}
	target := []any{"step", e.Step, "count", e.Count}
	if e.CanRetry {
		all = append(all, v.button("retry-rollback", "Retry rollback", target...)...)
	}
	if e.CanUndo && v.Status.Ended() {
		all = append(all, v.button("undo", "Undo", target...)...)
	}
	if e.CanSkip {
		all = append(all, v.button("skip-rollback", "Skip rollback", target...)...)
	}
	return all
}

// whyCancelIsMoot says why a cancellation would be stored and then do nothing. It is empty if it would do something.
func (v *instanceView) whyCancelIsMoot() string {
	has := func(events []runtime.HistoryEvent, kinds ...runtime.EventKind) bool {
		_, found := lists.Find(events, func(e runtime.HistoryEvent) bool { return slices.Contains(kinds, e.Kind) })
		return found
	}
	switch hasFailed := v.Err != nil && v.Status != runtime.StatusStuck; {
	case v.Status.Ended():
		return ""
	case has(v.pending, runtime.CancelRequested):
		return "a cancellation is already waiting for a worker"
	case v.Parent != "" && !v.timeline.RollingBack: // a child that waits for its parent's word rolls back at once if it is cancelled
		return ""
	case hasFailed, has(v.events, runtime.UndoOrdered), has(v.pending, runtime.UndoOrdered, runtime.RollbackRetried):
		return "it is already rolling back, and a cancellation never stops a rollback; to stop that, pause or terminate it"
	case has(v.events, runtime.CancelRequested):
		return "it has been cancelled already"
	}
	return ""
}
