package dashboard

import (
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/runtime"
)

const historyLength = 200

type historyView struct {
	*instanceView
	Events   []eventView
	Narrowed bool // to one call or one event
	Whole    bool // payloads and errors are not cut
}

type eventView struct {
	runtime.HistoryEvent
	Place  int
	Offset time.Duration
}

// Value is the payload, unless that is the null of a step that returns nothing.
func (e eventView) Value() json.RawMessage {
	if string(e.Payload) == "null" {
		return nil
	}
	return e.Payload
}

// Subject is the step, or the events that a select waits for.
func (e eventView) Subject() string {
	if e.Kind == runtime.SelectStarted || e.Kind == runtime.WaitTimedOut || e.Kind == runtime.WaitCancelled {
		return format.Awaited(e.Step)
	}
	return e.Step
}

// Undoes reports whether the event is about a rollback that has run, or is to.
func (e eventView) Undoes() bool {
	return e.Kind != runtime.RollbackStepUnneeded && (e.IsRollback || strings.HasPrefix(string(e.Kind), "rollback_"))
}

// explanations are for the events whose kinds do not say enough.
var explanations = map[runtime.EventKind]string{
	runtime.RollbackStepUnneeded: "No worker ever took the step, so there was nothing to undo.",
	runtime.EffectSkipRecorded:   "An operator has taken the step over. Its rollback has not undone it.",
	runtime.OrderRefused:         "A worker has refused the order, and has done nothing.",
	runtime.OrderPaced:           "The order before this waits for its turn under a rate.",
	runtime.ChildUndone:          "An operator has had the child undone by itself.",
}

func (e eventView) Explanation() string {
	if e.IsRestored {
		return "It ends as it had before. Single steps have been undone since."
	}
	return explanations[e.Kind]
}

// OwnErr leaves out the error in which a skip keeps its reason, if the event shows that already.
func (e eventView) OwnErr() error {
	if e.Err != nil && e.Err.Error() == e.Reason {
		return nil
	}
	return e.Err
}

func (e eventView) IsAboutQueue() bool { return format.IsAboutQueue(e.Kind) }

func (e eventView) Tone() string {
	switch {
	case strings.HasSuffix(string(e.Kind), "_errored"), e.Kind == runtime.CallAnswered && e.Err != nil, e.Kind == runtime.MoveRefused,
		e.Kind == runtime.OrderRefused:
		return "errored"
	case e.Kind == runtime.WorkflowStuck, e.Kind == runtime.AttemptLost, e.Kind == runtime.EffectSkipRecorded:
		return "stuck"
	case e.Undoes(), e.Kind == runtime.UndoOrdered, e.Kind == runtime.ChildUndone:
		return "undone"
	}
	return ""
}

func (s *server) historyPage(w http.ResponseWriter, r *http.Request) error {
	call, badCall := parseNumber(r.Form, "call", 0, 1, math.MaxInt32)
	place, badPlace := parseNumber(r.Form, "event", 0, 1, math.MaxInt32)
	if err := errors.Join(badCall, badPlace); err != nil {
		return err
	}
	base, err := s.readInstance(r, "history")
	if err != nil {
		return err
	}
	v := historyView{instanceView: base, Narrowed: call+place > 0, Whole: place > 0}
	var places []int
	for i := range v.events {
		if (call == 0 || v.events[i].Call == call) && (place == 0 || i+1 == place) {
			places = append(places, i)
		}
	}
	if v.Pager, err = newPager("history", v.Query, len(places), historyLength); err != nil {
		return err
	}
	for _, i := range places[v.Pager.start:v.Pager.end] {
		v.Events = append(v.Events, eventView{v.events[i], i + 1, v.events[i].Time.Sub(v.timeline.Start)})
	}
	return s.render(w, http.StatusOK, page{Template: "history", Title: v.ID, Section: "instances", Live: !v.IsEarlier && !v.Whole, View: v})
}
