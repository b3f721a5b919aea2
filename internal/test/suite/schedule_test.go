package suite

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/cron"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/store"
)

// scheduled declares a workflow that takes a time, with the schedule "s". Virtual time begins at midnight.
func scheduled(r *rig.Rig, takes time.Duration, s runtime.Schedule) (wf *rig.Workflow, began func() []time.Duration) {
	a := r.Plain("A")
	s.Name, began, wf = "s", clocked(a, takes), r.Sequence(a)
	wf.Schedules = []runtime.Schedule{s}
	return wf, began
}

func wantFirings(r *rig.Rig, minutes ...string) {
	r.T.Helper()
	for i, minute := range minutes {
		minutes[i] = "s/2000-01-01T00:" + minute + ":00Z"
	}
	wantListed(r, runtime.Filter{}, minutes...)
}

func TestEachFiringStartsOneInstanceHoweverManyWorkersKeepTheSchedule(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		_, began := scheduled(r, 0, runtime.Schedule{When: cron.At("*/2 * * * *", "UTC")})
		r.Worker()
		r.Worker()
		w := r.Worker()
		time.Sleep(3 * time.Minute)
		w.Crash()
		time.Sleep(4 * time.Minute)
		wantFirings(r, "02", "04", "06")
		wantTimes(r, began(), "[2m0s 4m0s 6m0s]")
		if got := r.Describe("s/2000-01-01T00:02:00Z").Metadata; got["saga.schedule"] != "s" || got["saga.scheduled_at"] != "2000-01-01T00:02:00Z" {
			t.Errorf("the metadata is %v", got)
		}
	})
}

func TestFiringIsSkippedWhileTheLastRunsUnlessOverlapIsAllowed(t *testing.T) {
	for allow, want := range map[bool][]string{false: {"01", "03"}, true: {"01", "02", "03", "04"}} {
		t.Run(want[1], func(t *testing.T) {
			rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
				scheduled(r, 90*time.Second, runtime.Schedule{When: runtime.Every(time.Minute), AllowOverlap: allow})
				w := r.Worker(runtime.WithDrain(time.Hour))
				time.Sleep(250 * time.Second)
				w.Stop()
				wantFirings(r, slices.Clone(want)...)
			})
		})
	}
}

func TestFiringsMissedWithNoWorkerFollowThePolicy(t *testing.T) {
	for name, c := range map[string]struct {
		schedule runtime.Schedule
		firings  []string
		began    string
	}{
		"skip":    {runtime.Schedule{Missed: runtime.MissedSkip}, []string{"07"}, "[7m0s]"},
		"latest":  {runtime.Schedule{}, []string{"06", "07"}, "[6m10s 7m0s]"},
		"all":     {runtime.Schedule{Missed: runtime.MissedAll, MaxMissed: 3}, []string{"04", "05", "06", "07"}, "[6m10s 6m20s 6m30s 7m0s]"},
		"at once": {runtime.Schedule{Missed: runtime.MissedAll, MaxMissed: 2, AllowOverlap: true}, []string{"05", "06", "07"}, "[6m10s 6m10s 7m0s]"},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
				s := c.schedule
				s.When = runtime.Every(time.Minute)
				_, began := scheduled(r, 9700*time.Millisecond, s)
				w := r.Worker()
				time.Sleep(10 * time.Second)
				w.Stop()
				time.Sleep(6 * time.Minute)
				r.Worker()
				time.Sleep(70 * time.Second)
				wantFirings(r, slices.Clone(c.firings)...)
				wantTimes(r, began(), c.began)
			})
		})
	}
}

func TestMissedFiringsWaitForAnInstanceThatTheOutageInterrupted(t *testing.T) {
	for name, c := range map[string]struct {
		schedule runtime.Schedule
		firings  []string
	}{
		"skip":   {runtime.Schedule{Missed: runtime.MissedSkip}, []string{"01"}},
		"latest": {runtime.Schedule{}, []string{"01", "04"}},
		"all":    {runtime.Schedule{Missed: runtime.MissedAll, MaxMissed: 5}, []string{"01", "02", "03", "04"}},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
				s := c.schedule
				s.When = runtime.Every(time.Minute)
				scheduled(r, 5*time.Second, s)
				w := r.Worker()
				time.Sleep(62 * time.Second)
				w.Crash()
				time.Sleep(190 * time.Second)
				r.Worker()
				time.Sleep(40 * time.Second)
				wantFirings(r, slices.Clone(c.firings)...)
			})
		})
	}
}

func TestTriggerDoesNotHideAnInstanceThatIsStillRunning(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf, _ := single(r)
		wf.Concurrency, wf.Schedules = 0, []runtime.Schedule{{Name: "s", When: runtime.Every(time.Minute)}}
		r.Worker()
		time.Sleep(70 * time.Second)
		triggered, err := r.Admin().TriggerSchedule(r.Ctx, "s")
		r.Must(err)
		r.AwaitCall(triggered, 1)
		r.Must(r.Client().Send(r.Ctx, triggered, "E", ""))
		time.Sleep(2 * time.Minute)
		r.Must(r.Client().Send(r.Ctx, "s/2000-01-01T00:01:00Z", "E", ""))
		time.Sleep(time.Minute)
		wantBegun(r, "s/2000-01-01T00:01:00Z", triggered, "s/2000-01-01T00:04:00Z")
	})
}

// slowReader's answers about instances are old when they arrive.
type slowReader struct{ storage.Store }

func (s slowReader) Get(ctx context.Context, ids []string) ([]storage.Instance, error) {
	defer time.Sleep(15 * time.Second)
	return s.Store.Get(ctx, ids)
}

func TestFiringIsNotSkippedOnNewsFromBeforeItsTime(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		scheduled(r, 12*time.Second, runtime.Schedule{When: runtime.Every(10 * time.Second)})
		w := runtime.NewWorker((*store.Store)(hub.NewHandle(slowReader{r.DB()})))
		r.Register(w)
		go func() { _ = w.Run(t.Context()) }()
		// The first instance runs from 10s to 22s, and the worker asks about it at 20s.
		r.AwaitStatus("s/2000-01-01T00:00:30Z", runtime.StatusComplete)
	})
}

func TestScheduleThatALateOldWorkerGaveToAnotherWorkflowIsTakenBack(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf, _ := scheduled(r, 0, runtime.Schedule{When: runtime.Every(10 * time.Minute)})
		r.Worker()
		time.Sleep(time.Second)
		r.Workflow("Old", wf.Func).Schedules, wf.Schedules = wf.Schedules, nil
		old := r.Worker()
		time.Sleep(time.Second)
		old.Stop()
		time.Sleep(25 * time.Minute)
		wantFirings(r, "10", "20")
	})
}

func TestPauseOutlastsADeploymentThatChangesTheTiming(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf, _ := scheduled(r, 0, runtime.Schedule{When: runtime.Every(time.Minute)})
		w := r.Worker()
		time.Sleep(90 * time.Second)
		r.Must(r.Admin().PauseSchedule(r.Ctx, "s"))
		w.Stop()
		wf.Schedules[0].When = runtime.Every(2 * time.Minute)
		r.Worker()
		time.Sleep(5 * time.Minute)
		r.Must(r.Admin().ResumeSchedule(r.Ctx, "s"))
		time.Sleep(4 * time.Minute)
		wantFirings(r, "01", "08", "10")
	})
}

func TestOperatorListsTriggersAndDeletesASchedule(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		scheduled(r, 0, runtime.Schedule{When: cron.At("0 0 29 2 *", "Asia/Tokyo")})
		w, admin := r.Worker(), runtime.NewAdmin(r.Store())
		schedules := func() []runtime.ScheduleInfo {
			infos, err := admin.Schedules(r.Ctx)
			r.Must(err)
			return infos
		}
		r.Until("the schedule", func() bool { return len(schedules()) == 1 })
		if s := schedules()[0]; s.Workflow != "W" || s.Zone != "Asia/Tokyo" || len(s.Next) != 5 || s.Next[1].Format("01-02T15") != "02-28T15" {
			t.Errorf("the schedule is %+v", s)
		}
		r.Must(admin.PauseSchedule(r.Ctx, "s"))
		first, err1 := admin.TriggerSchedule(r.Ctx, "s")
		second, err2 := admin.TriggerSchedule(r.Ctx, "s")
		r.Must(errors.Join(err1, err2))
		r.AwaitStatus(first, runtime.StatusComplete)
		r.AwaitStatus(second, runtime.StatusComplete)
		r.WantCalls("A", "A")

		r.Must(admin.DeleteSchedule(r.Ctx, "s"))
		if r.Source == "" {
			time.Sleep(time.Minute)
		}
		r.WantError(admin.PauseSchedule(r.Ctx, "s"), runtime.ErrNotFound, "no such schedule")
		w.Stop()
		r.Worker()
		r.Until("the schedule to come back", func() bool { return len(schedules()) == 1 })
	})
}

func TestBadScheduleIsRefusedWhereItIsDeclared(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		w, wf, daily := runtime.NewWorker(r.Store()), &gen.Workflow{Name: "W"}, cron.At("@daily", "UTC")
		r.Must(gen.Schedule(w, wf, runtime.Schedule{Name: "taken", When: daily}, nil, nil))
		for says, s := range map[string]runtime.Schedule{
			"no timing":           {Name: "s"},
			"1 to 200 bytes":      {Name: strings.Repeat("s", 201), When: daily},
			"declared twice":      {Name: "taken", When: daily},
			"whole number":        {Name: "s", When: runtime.Every(1500 * time.Millisecond)},
			"above maximum (59)":  {Name: "s", When: cron.At("60 * * * *", "UTC")},
			"5 to 6 fields":       {Name: "s", When: cron.At("* * *", "UTC")},
			"a field is empty":    {Name: "s", When: cron.At("0 0 , * MON", "UTC")},
			"never comes":         {Name: "s", When: cron.At("0 0 30 2 *", "Europe/Berlin")},
			"zone Europe/Berlinn": {Name: "s", When: cron.At("@daily", "Europe/Berlinn")},
			"same on every":       {Name: "s", When: cron.At("@daily", "Local")},
			"second argument":     {Name: "s", When: cron.At("TZ=UTC", "UTC")},
			"runtime.Every for":   {Name: "s", When: cron.At("@every 1h", "UTC")},
			"from 1 to 100":       {Name: "s", When: daily, Missed: runtime.MissedAll},
			"only with MissedAll": {Name: "s", When: daily, MaxMissed: 3},
		} {
			r.WantError(gen.Schedule(w, wf, s, nil, nil), runtime.ErrInvalid, says)
		}
		r.WantError(gen.Schedule(w, wf, runtime.Schedule{Name: "s", When: daily}, nil, []runtime.StartOption{runtime.WithID("x")}), nil, "WithID")
	})
}
