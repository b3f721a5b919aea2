package dashboard

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/saga/dashboard/internal/timeline"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/runtime"
)

// timelineLength is the number of rows on a page. Each page has an axis of its own.
const timelineLength = 100

// instanceView is what the timeline's page and the history's share.
type instanceView struct {
	runtime.Instance
	Tab        string
	Query      url.Values
	Offers     []*operation
	CanSend    bool
	CanCall    bool
	Took       time.Duration
	Unreadable error         // why there is no history
	Undoing    *timeline.Row // the step whose rollback is being retried
	OnQueues   []attemptView
	// MissingVersion is the one whose workers the instance needs next, if none of them is alive.
	MissingVersion string
	Pager          pager

	events   []runtime.HistoryEvent
	timeline timeline.Timeline
}

func (v *instanceView) EventCount() int { return len(v.events) }
func (v *instanceView) RowCount() int   { return len(v.timeline.Rows) }

// UnresolvedNames has each name once.
func (v *instanceView) UnresolvedNames() []string {
	return slices.Compact(slices.Sorted(slices.Values(v.Unresolved)))
}

func (s *server) readInstance(r *http.Request, tab string) (*instanceView, error) {
	instance, err := s.admin.Client().Describe(r.Context(), idOf(r))
	if err != nil {
		return nil, err
	}
	v := &instanceView{Instance: instance, Tab: tab, Query: r.URL.Query()}
	// An instance whose history is damaged still has a page, with the buttons that get rid of it.
	v.events, v.Unreadable = s.admin.Client().History(r.Context(), v.ID)
	now := time.Now()
	if v.Status.Ended() {
		now = v.Updated
	}
	v.timeline = timeline.Build(v.events, now, v.Status.Ended())
	v.timeline.ShowWaiting(v.Attempts)
	if len(v.Attempts) > 0 || v.Version != "" {
		workers, err := s.admin.Workers(r.Context())
		if err != nil {
			return nil, err
		}
		v.OnQueues, v.MissingVersion = viewAttempts(v.Attempts, workers), census.MissingVersion(workers, instance)
	}
	v.Took = v.timeline.End.Sub(v.timeline.Start)
	for _, row := range v.timeline.Rows {
		if v.Status == runtime.StatusRollingBack && row.Undo != nil && row.Undo.Phase != timeline.Skipped && row.Undo.Err() != nil {
			v.Undoing = row
		}
	}
	if s.readOnly {
		return v, nil
	}
	v.Offers = lists.Filter(operations, v.suits)
	if !v.Status.Ended() {
		events, calls, err := s.eventsOf(r.Context(), v.Workflow)
		v.CanSend, v.CanCall = len(events) > 0, len(calls) > 0
		return v, err
	}
	return v, nil
}

// suits knows more than a list does, which has only the status and the outcome to go by.
func (v *instanceView) suits(op *operation) bool {
	switch onRollback := strings.HasSuffix(op.Name, "-rollback"); {
	case op.isMove() && (v.Version == "" || v.Parent != "" || v.live()): // an ancestor may undo a child that has ended
		return v.Version != ""
	case onRollback && slices.ContainsFunc(v.timeline.Rows, func(r *timeline.Row) bool { return r.Compensates }):
		return false // a compensation is the definition's own flow
	case onRollback && v.timeline.RollingBack && !v.Status.Ended():
		return true // it can be stuck, or paused
	case v.Rollback != nil:
		return op.offered(v.Status, v.Rollback.Outcome)
	}
	return op.offered(v.Status, "")
}

// Unreached names, once each, the steps that a rollback had in its plan and has not come to.
func (v *instanceView) Unreached() (names []string) {
	for _, row := range v.timeline.Rows {
		if row.Undo != nil && row.Undo.Phase == timeline.Pending {
			names = append(names, row.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// HasUnneeded reports whether a rollback has left out a step because no worker had ever taken it.
func (v *instanceView) HasUnneeded() bool {
	return slices.ContainsFunc(v.timeline.Rows, func(r *timeline.Row) bool { return r.Undo != nil && r.Undo.Phase == timeline.Unneeded })
}

// HasUnserved reports whether no live worker can take one of the attempts on queues.
func (v *instanceView) HasUnserved() bool {
	return slices.ContainsFunc(v.OnQueues, func(a attemptView) bool { return a.Unserved })
}

// Awaited returns the waits, selects and sleeps that are open. An instance that has failed waits for none of them any more,
// though its history does not say so of each.
func (v *instanceView) Awaited() []*timeline.Row {
	if v.Status != runtime.StatusWaiting && v.Status != runtime.StatusRunning {
		return nil
	}
	return lists.Filter(v.timeline.Rows, func(r *timeline.Row) bool { return r.Do.Phase == timeline.Waiting })
}

// State returns what the workflow has published as its state, or nil.
func (v *instanceView) State() json.RawMessage { return v.Published[format.StateKey] }

// OtherPublished returns the published values but for the state.
func (v *instanceView) OtherPublished() map[string]json.RawMessage {
	others := maps.Clone(v.Published)
	delete(others, format.StateKey)
	return others
}

// live also covers the moment between an operator's action and a worker's record of it.
func (v *instanceView) live() bool {
	return !v.Status.Ended() || v.MovingTo != "" ||
		v.Status == runtime.StatusTerminated && len(v.events) > 0 && v.events[len(v.events)-1].Kind != runtime.WorkflowTerminated
}

type timelineView struct {
	*instanceView
	Chart    timeline.Chart
	Troubled int
}

func (s *server) instancePage(w http.ResponseWriter, r *http.Request) error {
	// The search form carries the id escaped, since a browser would change some of its bytes.
	if id, err := url.QueryUnescape(r.FormValue("ref")); id != "" && err == nil {
		return redirect(w, link("instance", "id", id, "name", r.FormValue("name"), "show", r.FormValue("show")))
	}
	base, err := s.readInstance(r, "instance")
	if err != nil {
		return err
	}
	v := timelineView{instanceView: base}
	name, onlyTrouble := strings.ToLower(v.Query.Get("name")), v.Query.Get("show") == "trouble"
	var rows []*timeline.Row
	for _, row := range v.timeline.Rows {
		troubled := row.Trouble() >= timeline.Retried
		if troubled {
			v.Troubled++
		}
		if (troubled || !onlyTrouble) && strings.Contains(strings.ToLower(row.Name), name) {
			rows = append(rows, row)
		}
	}
	if v.Pager, err = newPager("instance", v.Query, len(rows), timelineLength); err != nil {
		return err
	}
	v.Pager.mapOut(func(i int) timeline.Trouble { return rows[i].Trouble() })
	v.Chart = v.timeline.Draw(rows[v.Pager.start:v.Pager.end])
	return s.render(w, http.StatusOK, page{Template: "instance", Title: v.ID, Section: "instances", Live: v.live(), View: v})
}

// rowView is a row, with what its links need.
type rowView struct {
	timeline.Drawing
	ID      string
	Ended   bool
	Offset  time.Duration
	Restart bool

	workflowErr error
}

func (v timelineView) Rows() []rowView {
	restart := slices.ContainsFunc(v.Offers, func(op *operation) bool { return op.Name == "restart" })
	return lists.Map(v.Chart.Rows, func(d timeline.Drawing) rowView {
		return rowView{d, v.ID, v.Status.Ended(), d.Do.Start.Sub(v.timeline.Start), restart && d.Call > 0 && d.Count > 0, v.Err}
	})
}

// OwnCause returns why the row was rolled back, unless that is the workflow's error, which the page has at its top.
func (r rowView) OwnCause() error {
	if r.Cause != nil && r.workflowErr != nil && r.Cause.Error() == r.workflowErr.Error() {
		return nil
	}
	return r.Cause
}

// InputLabel says what the row's input is.
func (r rowView) InputLabel() string {
	return cmp.Or(map[timeline.Kind]string{timeline.Mark: "Payload", timeline.Send: "Payload", timeline.Answer: "Payload"}[r.Kind], "Input")
}

// OutputLabel says what the row's output is.
func (r rowView) OutputLabel() string {
	return cmp.Or(map[timeline.Kind]string{timeline.Answer: "Reply", timeline.Wait: "Event"}[r.Kind], "Output")
}

// UndoName says what undoes the row.
func (r rowView) UndoName() string {
	return cmp.Or(r.Handler, map[timeline.Kind]string{timeline.Child: "its rollback", timeline.State: "compensation"}[r.Kind])
}

// valueView is a payload, with the way to all of it.
type valueView struct {
	Label string
	excerpt
	Whole string
}

// Value shows a payload that is part of the instance's description.
func (v *instanceView) Value(label string, p json.RawMessage) valueView {
	return valueView{label, showPayload(p, payloadExcerpt), link("api/v1/instance", "id", v.ID)}
}

func (r rowView) Value(label string, v timeline.Value) *valueView {
	if len(v.JSON) == 0 || string(v.JSON) == "null" || string(v.JSON) == "[]" && label == "Input" {
		return nil
	}
	return &valueView{label, showPayload(v.JSON, payloadExcerpt), link("history", "id", r.ID, "event", v.Event)}
}
