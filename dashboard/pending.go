package dashboard

import (
	"cmp"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/runtime"
)

// orderNames say what an operator has asked for, by the kind of the event that records it.
var orderNames = map[runtime.EventKind]string{
	runtime.CancelRequested:     "Cancel",
	runtime.WorkflowPaused:      "Pause",
	runtime.WorkflowResumed:     "Resume",
	runtime.WorkflowTerminated:  "Terminate",
	runtime.RollbackRetried:     "Retry the rollback",
	runtime.RollbackStepSkipped: "Skip the rollback of",
	runtime.EffectSkipRecorded:  "Skip the rollback of",
	runtime.UndoOrdered:         "Undo",
	runtime.MoveRequested:       "Move to",
	runtime.EventReceived:       "The event",
}

// pendingView is an order or an event that has been stored, and has had no effect yet.
type pendingView struct{ runtime.HistoryEvent }

func (p pendingView) Order() string { return cmp.Or(orderNames[p.Kind], showWords(p.Kind)) }

// Target names the step, the event or the version, if there is one.
func (p pendingView) Target() string {
	return cmp.Or(format.Call(p.Step, p.Count), p.Name, p.Version)
}

func (v *instanceView) Pending() []pendingView {
	return lists.Map(v.pending, func(e runtime.HistoryEvent) pendingView { return pendingView{e} })
}

// NeedsWorker reports whether something is to happen to the instance, and no live worker has its workflow. A pinned instance has
// MissingVersion instead.
func (v *instanceView) NeedsWorker() bool {
	return v.IsUnattended && v.MissingVersion == "" && (!v.Status.Ended() || len(v.pending) > 0)
}

// Turn returns when an order that waits under a rate takes effect, or nil.
func (v *instanceView) Turn() *time.Time {
	for _, e := range slices.Backward(v.events) {
		if e.Kind == runtime.OrderPaced && e.Due.After(time.Now()) && !v.Status.Ended() {
			return &e.Due
		}
	}
	return nil
}

// Refused returns the event in which a worker has refused an order, if nothing has happened since.
func (v *instanceView) Refused() *runtime.HistoryEvent {
	if n := len(v.events); n > 0 && v.events[n-1].Kind == runtime.OrderRefused && len(v.pending) == 0 {
		return &v.events[n-1]
	}
	return nil
}
