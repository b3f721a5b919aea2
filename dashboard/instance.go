package dashboard

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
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

// instanceView is one run of an instance, as all its pages show it.
type instanceView struct {
	runtime.Instance
	Standing standingView
	Tab      string
	Query    url.Values
	// IsEarlier says that another run has followed this one.
	IsEarlier bool
	// IsUnattended says that no live worker has its workflow, in the version that it needs.
	IsUnattended bool
	CanSend      bool
	CanCall      bool
	Unreadable   error // why there is no history
	OnQueues     []attemptView
	// MissingVersion is the one whose workers the instance needs next, if none of them is alive.
	MissingVersion string
	Pager          pager

	user       User
	events     []runtime.HistoryEvent
	pending    []runtime.HistoryEvent
	timeline   timeline.Timeline
	effectRows []*timeline.Row // one for each effect
}

func (v *instanceView) EventCount() int { return len(v.events) }
func (v *instanceView) RowCount() int   { return len(v.timeline.Rows) }

// Start returns the event that has begun the run. There must be one.
func (v *instanceView) Start() runtime.HistoryEvent { return v.events[0] }

// Took leaves out the steps that a restart has kept.
func (v *instanceView) Took() time.Duration { return v.timeline.End.Sub(v.Start().Time) }

// HasContinued reports whether the run has ended by continuing as new, for which there is no status.
func (v *instanceView) HasContinued() bool {
	return v.IsEarlier && slices.ContainsFunc(v.events, func(e runtime.HistoryEvent) bool { return e.Kind == runtime.WorkflowContinued })
}

// Link returns the address of a page about the same run.
func (v *instanceView) Link(name string, pairs ...any) string {
	if v.IsEarlier {
		pairs = append(pairs, "run", v.Run)
	}
	return link(name, append(pairs, "id", v.ID)...)
}

// RunLink returns the address of the run that is so many after this one.
func (v *instanceView) RunLink(offset int) string {
	return link("instance", "id", v.ID, "run", v.Run+offset)
}

// readInstance reads the run that the address names, or else the current one, for one of its pages.
func (s *server) readInstance(r *http.Request, tab string) (*instanceView, error) {
	run, err := parseNumber(r.Form, "run", 0, 1, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	v, err := s.readRun(r, run)
	if err != nil {
		return nil, err
	}
	if v.Tab = tab; !v.Status.Ended() && s.may("send") {
		events, calls, err := s.eventsOf(r.Context(), v.Workflow)
		v.CanSend, v.CanCall = len(events) > 0, len(calls) > 0
		return v, err
	}
	return v, nil
}

func (s *server) readRun(r *http.Request, run int) (_ *instanceView, err error) {
	v := &instanceView{Query: r.URL.Query(), user: s.user}
	v.Instance, v.events, err = s.admin.DescribeRun(r.Context(), idOf(r), run)
	if err != nil && run == 0 {
		// An instance whose history is damaged still has a page, with the buttons that get rid of it.
		v.Unreadable = err
		v.Instance, err = s.admin.Client().Describe(r.Context(), idOf(r))
	}
	if err != nil {
		return nil, err
	}
	v.IsEarlier = v.Revision == ""
	v.Standing = viewStanding(format.StandingOfInstance(v.Instance), cmp.Or(v.Rollback, &runtime.RollbackResult{}).Outcome)
	now := time.Now()
	if v.Status.Ended() {
		now = v.Updated
	}
	v.timeline = timeline.Build(v.events, now, v.Status.Ended())
	v.timeline.ShowWaiting(v.Attempts)
	v.effectRows = v.timeline.ShowEffects(v.Instance)
	if v.IsEarlier {
		return v, nil
	}
	return v, s.readSurroundings(r, v)
}

// readSurroundings adds what is not in the history: the orders that are on their way, and the workers that could take them.
func (s *server) readSurroundings(r *http.Request, v *instanceView) error {
	workers, err := s.admin.Workers(r.Context())
	if err != nil {
		return err
	}
	if v.OnQueues = viewAttempts(v.Attempts, workers); v.Version != "" {
		v.MissingVersion = census.MissingVersion(workers, v.Instance)
		v.IsUnattended = !slices.Contains(census.Versions(workers, v.Workflow), v.Version)
	} else {
		v.IsUnattended = census.Workers(workers, v.Workflow) == 0
	}
	if v.IsUnattended {
		v.timeline.ShowUnattended()
	}
	v.pending, err = s.admin.Pending(r.Context(), v.ID)
	return err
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

type timelineView struct {
	*instanceView
	Chart    timeline.Chart
	Troubled int

	restartPoints []int // the calls from which it can be restarted
}

func (s *server) instancePage(w http.ResponseWriter, r *http.Request) error {
	// The search form carries the id escaped, since a browser would change some of its bytes.
	if id, err := url.QueryUnescape(r.FormValue("ref")); id != "" && err == nil {
		return redirect(w, link("instance", "id", id, "name", r.FormValue("name"), "show", r.FormValue("show"), "run", r.FormValue("run")))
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
	if v.Status.Ended() && len(v.Chart.Rows) > 0 && v.button("restart", "") != nil {
		calls := lists.Map(v.Chart.Rows, func(d timeline.Drawing) int { return d.Call })
		if v.restartPoints, err = s.admin.RestartPoints(r.Context(), v.ID, calls...); err != nil {
			return err
		}
	}
	return s.render(w, http.StatusOK, page{Template: "instance", Title: v.ID, Section: "instances", Live: !v.IsEarlier, View: v})
}

// rowView is a row, with what its links need.
type rowView struct {
	timeline.Drawing
	Run    *instanceView
	Offset time.Duration
	// Restart is the address of a restart from the row, unless that would be refused whatever the operator says.
	Restart string
}

func (v timelineView) Rows() []rowView {
	return lists.Map(v.Chart.Rows, func(d timeline.Drawing) rowView {
		row := rowView{Drawing: d, Run: v.instanceView, Offset: d.Do.Start.Sub(v.timeline.Start)}
		if slices.Contains(v.restartPoints, d.Call) {
			row.Restart = link("action", "id", v.ID, "do", "restart", "revision", v.Revision, "from_step", d.Name, "from_count", d.Count)
		}
		return row
	})
}

// effectTags are for the states that a row's bars do not show.
var effectTags = map[runtime.EffectState]string{
	runtime.EffectCommitted: "committed", runtime.EffectSkipped: "skipped", runtime.EffectLeft: "not run",
}

// UndoTag says what has become of the row's rollback, where its bars do not.
func (r rowView) UndoTag() string {
	hasBegun := r.Undo != nil && r.Undo.Phase != timeline.Pending
	switch {
	case r.Undo != nil && r.Undo.Phase == timeline.Unneeded:
		return "not needed"
	case r.Effect == runtime.EffectUndoing && !hasBegun:
		return "to do"
	case r.Effect == runtime.EffectLeft && hasBegun:
		return "cut off"
	}
	return effectTags[r.Effect]
}

// OwnCause returns why the row was rolled back, unless that is the workflow's error, which the page has at its top.
func (r rowView) OwnCause() error {
	if r.Cause != nil && r.Run.Err != nil && r.Cause.Error() == r.Run.Err.Error() {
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
	whole := link("api/v1/instance", "id", v.ID)
	if v.IsEarlier {
		whole = v.Link("history")
	}
	return valueView{label, showPayload(p, payloadExcerpt), whole}
}

func (r rowView) Value(label string, v timeline.Value) *valueView {
	if len(v.JSON) == 0 || string(v.JSON) == "null" || string(v.JSON) == "[]" && label == "Input" {
		return nil
	}
	return &valueView{label, showPayload(v.JSON, payloadExcerpt), r.Run.Link("history", "event", v.Event)}
}
