package suite

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

func list(r *rig.Rig, f runtime.Filter) (all []runtime.Summary) {
	r.T.Helper()
	for cursor := ""; ; {
		page, err := r.Admin().List(r.Ctx, f, cursor, 2)
		r.Must(err)
		if all, cursor = append(all, page.Instances...), page.Next; cursor == "" {
			return all
		}
	}
}

func wantListed(r *rig.Rig, f runtime.Filter, want ...string) {
	r.T.Helper()
	var got []string
	for _, s := range list(r, f) {
		got = append(got, s.ID)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		r.T.Errorf("%+v lists %q, want %q", f, got, want)
	}
}

func TestListSaysWhichStepIsFailingAndWhy(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		good, bad, refused, slow := r.Step("Good"), r.Plain("Bad").Fails(errBoom), r.Step("Refused"), r.Step("Slow")
		mend, _ := breakUndo(refused), breakUndo(slow)
		slow.Rollback.Policy.Retries, slow.Rollback.Policy.Delay = 1, time.Hour
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			switch ctx.InstanceID() {
			case "undone":
				return rig.InOrder(ctx, good, bad)
			case "undo-failed":
				return rig.InOrder(ctx, refused, bad)
			case "undo-retrying":
				return rig.InOrder(ctx, slow, bad)
			case "retrying":
				return bad.Call(ctx, "", runtime.Retries(1), runtime.Delay(time.Hour))
			case "stuck":
				panic(strings.Repeat("é", 5000))
			}
			_, _ = bad.Run(ctx)
			return good.Run(ctx)
		})
		r.Worker()
		want := map[string]string{
			"complete":      "complete   <nil> <nil>",
			"undone":        fmt.Sprint("errored complete Bad ", errBoom, " <nil>"),
			"undo-failed":   fmt.Sprint("errored failed Refused ", errBoom, " ", errUndo),
			"undo-retrying": fmt.Sprint("rolling_back  Slow ", errBoom, " ", errUndo),
			"retrying":      fmt.Sprint("waiting  Bad <nil> ", errBoom),
			"stuck":         "stuck   workflow code panicked",
		}
		for id := range want {
			r.AwaitParked(wf.Start(runtime.WithID(id), runtime.WithMetadata(map[string]string{"initial": id[:1], "saga.trace": id})))
		}
		// A worker that evicts also parks an instance between its turns.
		for id, event := range map[string]string{
			"complete": "workflow_completed", "undone": "workflow_errored", "undo-failed": "workflow_errored",
			"undo-retrying": "rollback_attempt_errored Slow", "retrying": "attempt_errored Bad", "stuck": "workflow_stuck",
		} {
			r.AwaitEvent(id, event)
		}
		for _, s := range list(r, runtime.Filter{}) {
			if got := fmt.Sprintf("%s %s %s %v %v", s.Status, s.Rollback, s.Step, s.Err, s.StepErr); !strings.HasPrefix(got, want[s.ID]) {
				t.Errorf("%s is listed as %q, want %q", s.ID, got, want[s.ID])
			}
		}
		wantListed(r, runtime.Filter{Rollback: runtime.OutcomeFailed}, "undo-failed")
		wantListed(r, runtime.Filter{Workflow: "W", Step: "Bad"}, "retrying", "undone")
		wantListed(r, runtime.Filter{Statuses: []runtime.Status{runtime.StatusStuck, runtime.StatusComplete}}, "complete", "stuck")
		wantListed(r, runtime.Filter{IDPrefix: "undo-"}, "undo-failed", "undo-retrying")
		wantListed(r, runtime.Filter{Metadata: map[string]string{"initial": "s"}}, "stuck")
		wantListed(r, runtime.Filter{Until: time.Now().Add(-time.Hour)})

		mend()
		r.Must(r.Admin().RetryRollback(r.Ctx, "undo-failed"))
		wantListed(r, runtime.Filter{Rollback: runtime.OutcomeFailed})
		r.AwaitFailure("undo-failed")
		wantListed(r, runtime.Filter{Rollback: runtime.OutcomeComplete}, "undo-failed", "undone")
	})
}

func TestCountsStopAtTheirLimitAndSaySo(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence()
		for i := range 4 {
			wf.Start(runtime.WithID(fmt.Sprint("a", i)))
		}
		for _, f := range []runtime.Filter{{}, {IDPrefix: "a"}} {
			for limit, want := range map[int]runtime.Count{0: {N: 4}, 4: {N: 4}, 3: {N: 3, More: true}} {
				want.Workflow, want.Status = "W", runtime.StatusQueued
				if got, err := r.Admin().Counts(r.Ctx, f, limit); err != nil || !slices.Equal(got, []runtime.Count{want}) {
					t.Errorf("%+v up to %d: %+v, %v", f, limit, got, err)
				}
			}
		}
	})
}

func TestListRefusesWhatCouldMatchNothing(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		for says, f := range map[string]runtime.Filter{
			"is not a status":  {Statuses: []runtime.Status{"failed"}},
			"outcome":          {Rollback: "errored"},
			"cannot be search": {Metadata: map[string]string{"saga.trace": ""}},
			"255":              {IDPrefix: strings.Repeat("x", 256)},
		} {
			_, err := r.Admin().List(r.Ctx, f, "", 1)
			r.WantError(err, runtime.ErrInvalid, says)
		}
		_, err := r.Admin().List(r.Ctx, runtime.Filter{}, "noise", 1)
		r.WantError(err, runtime.ErrInvalid, "cursor")
	})
}

func TestWatchGivesTheHistoryAndThenWhatFollowsThroughLaterRuns(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		ev, a := r.Event("E"), r.Plain("A")
		wf := r.Workflow("W", nil)
		wf.Func = func(ctx runtime.Context, in string) (string, error) {
			if in == "again" {
				return a.Run(ctx)
			}
			_, _ = ev.Wait(ctx)
			return "", wf.Continue(ctx, "again")
		}
		r.Worker()
		id := wf.Start()
		var events []runtime.HistoryEvent
		for e, err := range runtime.NewAdmin(r.Store()).Watch(r.Ctx, id) {
			if r.Must(err); e.Kind == runtime.WaitStarted {
				r.Must(r.Client().Send(r.Ctx, id, "E", ""))
			}
			events = append(events, e)
		}
		want := []string{
			"workflow_started", "wait_started E", "event_received", "wait_completed E", "workflow_continued",
			"workflow_started", "step_started A", "step_completed A", "workflow_completed",
		}
		if got := rig.Lines(events); !slices.Equal(got, want) || events[len(events)-1].Run != 2 {
			t.Errorf("watched %q", got)
		}
		for _, err := range r.Admin().Watch(r.Ctx, "nobody") {
			r.WantError(err, runtime.ErrNotFound)
		}
	})
}

func TestOperatorSeesWorkflowsAndWorkersAndStartsBatchesWithoutTheCode(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a := r.Step("A")
		a.Rollback.Policy.Retries = 7
		r.Event("E")
		wf := r.Sequence(a)
		wf.Aliases, wf.Timeout = []string{"Old"}, time.Hour
		w := r.Worker()
		admin := runtime.NewAdmin(r.Store())
		policy := runtime.Policy{Delay: time.Millisecond, MaxDelay: time.Hour, Backoff: "constant", Timeout: 10 * time.Minute}
		undo := runtime.HandlerInfo{Name: "UndoA", Policy: policy}
		undo.Policy.Retries = 7
		want := []runtime.WorkflowInfo{{
			Name: "W", Aliases: wf.Aliases, Timeout: time.Hour,
			Steps: []runtime.HandlerInfo{{Name: "A", Policy: policy, Rollback: &undo}}, Events: []runtime.EventInfo{{Name: "E"}},
		}}
		if got, err := admin.Workflows(r.Ctx); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("the workflows are %+v (%v)", got, err)
		}
		if got, err := admin.Workers(r.Ctx); err != nil || len(got) != 1 || got[0].PID != os.Getpid() || got[0].Workflows[0] != "W" {
			t.Errorf("the workers are %+v (%v)", got, err)
		}

		x := []runtime.StartOption{runtime.WithID("x")}
		results, err := admin.StartBatch(r.Ctx, "Old", []runtime.StartRequest{{Input: "in", Options: x}, {Input: 7}, {Input: "in"}})
		r.Must(errors.Join(err, results[0].Err, results[2].Err))
		r.WantError(results[1].Err, runtime.ErrInvalid, "does not fit")
		r.Result("x")
		r.Result(results[2].ID)
		_, err = admin.StartBatch(r.Ctx, "Typo", nil)
		r.WantError(err, runtime.ErrNotFound, "no worker has ever had")
		w.Stop()
		if got, err := admin.Workers(r.Ctx); err != nil || len(got) != 0 {
			t.Errorf("the workers are %+v (%v)", got, err)
		}
	})
}

func TestWorkerIsListedWithAllItsWorkflowsAndNoOthers(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		idle := func(runtime.Context, string) (string, error) { return "", nil }
		r.Workflow("Gone", idle)
		r.Worker().Stop()
		var want []string
		others := rig.Bare(t)
		for letter := 'A'; letter < 'K'; letter++ {
			name := strings.Repeat(string(letter), 250)
			others.Workflow(name, idle).Aliases = []string{name + "2"}
			want = append(want, name, name+"2")
		}
		r.WorkerWith(others.Register)
		workers, err := r.Admin().Workers(r.Ctx)
		if r.Must(err); len(workers) != 1 || !slices.Equal(slices.Sorted(slices.Values(workers[0].Workflows)), want) {
			t.Errorf("the workers are %+v", workers)
		}
	})
}
