package dashboard

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/triage"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

// scheduleAction is something that an operator does to a schedule.
type scheduleAction struct {
	Name, Label string
	Effect      string
	// Confirmed says that it cannot be taken back, and so has a page that asks first.
	Confirmed bool
	// do returns the id of the instance that it starts, if any.
	do func(a *runtime.Admin, ctx context.Context, name string) (string, error)
}

var scheduleActions = []*scheduleAction{
	{"pause", "Pause", "It does not fire until it is resumed, whatever is deployed meanwhile.", false, startsNothing((*runtime.Admin).PauseSchedule)},
	{"resume", "Resume", "It fires again from now on. What fell in the pause is not made up for.", false, startsNothing((*runtime.Admin).ResumeSchedule)},
	{"trigger", "Trigger", "One more instance starts now, even if the schedule is paused or its last instance has not ended.", true, (*runtime.Admin).TriggerSchedule},
	{"delete", "Delete", "The schedule is removed, and its instances stay. A worker that starts with its declaration brings it back.", true, startsNothing((*runtime.Admin).DeleteSchedule)},
}

func startsNothing(do func(*runtime.Admin, context.Context, string) error) func(*runtime.Admin, context.Context, string) (string, error) {
	return func(a *runtime.Admin, ctx context.Context, name string) (string, error) { return "", do(a, ctx, name) }
}

type scheduleView struct {
	runtime.ScheduleInfo
	Buttons []button
}

// buttonFor keeps Pause and Resume each in its place, whichever of them applies.
func (a *scheduleAction) buttonFor(info runtime.ScheduleInfo) button {
	return button{
		Label: a.Label, Title: a.Effect, Address: link("schedule", "name", info.Name, "do", a.Name), Asks: a.Confirmed,
		IsOff: a.Name == "pause" && info.Paused || a.Name == "resume" && !info.Paused,
	}
}

func (v scheduleView) Overdue() bool { return triage.Overdue(v.ScheduleInfo) }

// InZone shows a firing as the clocks of the schedule's own zone do, or in UTC if this machine does not know that zone.
func (v scheduleView) InZone(t time.Time) string {
	zone, err := time.LoadLocation(v.Zone)
	if err != nil {
		zone = time.UTC
	}
	return t.In(zone).Format("Mon 2006-01-02 15:04:05 MST")
}

func (s *server) schedulesPage(w http.ResponseWriter, r *http.Request) error {
	infos, err := s.admin.Schedules(r.Context())
	if err != nil {
		return err
	}
	views := make([]scheduleView, len(infos))
	for i, info := range infos {
		if views[i].ScheduleInfo = info; s.may("schedules") {
			views[i].Buttons = lists.Map(scheduleActions, func(a *scheduleAction) button { return a.buttonFor(info) })
		}
	}
	return s.render(w, http.StatusOK, page{Template: "schedules", Title: "Schedules", Section: "schedules", Live: true, View: views})
}

type scheduleOrder struct {
	*scheduleAction
	Schedule, Reason string
	Problem          error
}

// actOnSchedule asks for confirmation, or on a POST does the action.
func (s *server) actOnSchedule(w http.ResponseWriter, r *http.Request) error {
	i := slices.IndexFunc(scheduleActions, func(a *scheduleAction) bool { return a.Name == r.FormValue("do") })
	if i < 0 {
		return invalid("%.80q is not an action on a schedule", r.FormValue("do"))
	}
	o, status := scheduleOrder{scheduleAction: scheduleActions[i], Schedule: r.FormValue("name"), Reason: r.PostFormValue("reason")}, http.StatusOK
	if r.Method == http.MethodPost {
		if _, o.Problem = o.do(s.admin, r.Context(), o.Schedule); o.Problem == nil {
			return redirect(w, "schedules")
		}
		status = statusOf(o.Problem)
	}
	return s.render(w, status, page{Template: "confirm_schedule", Title: o.Label, Section: "schedules", View: o})
}

func (s *server) getSchedules(w http.ResponseWriter, r *http.Request) error {
	schedules, err := s.admin.Schedules(r.Context())
	return answer(w, wire.NewSchedules(schedules), err)
}

func (a *scheduleAction) post(s *server, w http.ResponseWriter, r *http.Request) error {
	var request reasonRequest
	if err := readJSON(r, &request); err != nil {
		return err
	}
	done := wire.ScheduleAction{Name: r.URL.Query().Get("name"), Action: a.Name}
	id, err := a.do(s.because(request.why()), r.Context(), done.Name)
	if id != "" {
		done.Instance = new(wire.NewRef(id))
	}
	return answer(w, done, err)
}
