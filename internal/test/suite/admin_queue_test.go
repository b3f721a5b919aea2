package suite

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// queueLines describes the queues in a form that is easy to compare.
func queueLines(r *rig.Rig, limit int) (lines []string) {
	r.T.Helper()
	queues, err := r.Admin().Queues(r.Ctx, limit)
	r.Must(err)
	for _, q := range queues {
		line := fmt.Sprintf("%s: %d workers, %d waiting, %d delayed, %d running", q.Name, q.Workers, q.Waiting, q.Delayed, q.Running)
		if q.More {
			line += ", more"
		}
		for _, u := range q.Unserved {
			line += fmt.Sprintf("; nobody for %d of %s@%s", u.Waiting+u.Delayed, u.Handler, u.Version)
		}
		if q.Since.IsZero() != (q.Waiting == 0) {
			r.T.Errorf("%s, since %v", line, q.Since)
		}
		lines = append(lines, line)
	}
	return lines
}

func wantQueues(r *rig.Rig, limit int, want ...string) {
	r.T.Helper()
	if got := queueLines(r, limit); !slices.Equal(got, want) {
		r.T.Errorf("the queues are %q, want %q", got, want)
	}
}

func wantAttempt(r *rig.Rig, id string, want runtime.QueuedAttempt) {
	r.T.Helper()
	got := r.Describe(id).Attempts
	if len(got) != 1 {
		r.T.Fatalf("the attempts are %+v, want %+v", got, want)
	}
	if want.Since = got[0].Since; got[0] != want || want.Since.IsZero() {
		r.T.Errorf("the attempt is %+v, want %+v", got[0], want)
	}
}

func TestOperatorSeesAnAttemptWaitRunAndBeDelayed(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate := r.Gate()
		charge := r.Step("Charge").On("pci").WaitsAt(gate)
		charge.Undo = func(context.Context, string, *string, error) error { return errNoStock }
		charge.Rollback.Policy.Retries, charge.Rollback.Policy.Delay = 1, time.Hour
		wf := r.Sequence(charge, r.Plain("Ship").Fails(errNoStock))
		r.Worker()
		wantQueues(r, 0, "pci: 0 workers, 0 waiting, 0 delayed, 0 running")
		id := wf.Start()
		r.AwaitOffer(id, "Charge")
		attempt := runtime.QueuedAttempt{Call: 1, Step: "Charge", Handler: "Charge", Attempt: 1, Queue: "pci", State: runtime.AttemptWaiting}
		wantAttempt(r, id, attempt)
		wantQueues(r, 0, "pci: 0 workers, 1 waiting, 0 delayed, 0 running; nobody for 1 of Charge@")

		server := r.QueueWorker("pci")
		r.AwaitCall("Charge", 1)
		workers, err := r.Admin().Workers(r.Ctx)
		r.Must(err)
		i := slices.IndexFunc(workers, func(w runtime.WorkerInfo) bool { return len(w.Workflows) == 0 })
		if want := map[string][]string{"pci": {"Charge", "Ship", "UndoCharge"}}; !reflect.DeepEqual(workers[i].Queues, want) {
			t.Errorf("the worker serves %v", workers[i].Queues)
		}
		attempt.State, attempt.Worker = runtime.AttemptRunning, workers[i].ID
		wantAttempt(r, id, attempt)
		wantQueues(r, 0, "pci: 1 workers, 0 waiting, 0 delayed, 1 running")

		gate.Open()
		r.AwaitEvent(id, "rollback_attempt_errored Charge")
		wantAttempt(r, id, runtime.QueuedAttempt{
			Call: 1, Step: "Charge", Handler: "UndoCharge", IsRollback: true, Attempt: 2, Queue: "pci", State: runtime.AttemptDelayed,
		})
		server.Stop()
		wantQueues(r, 0, "pci: 0 workers, 0 waiting, 1 delayed, 0 running; nobody for 1 of UndoCharge@")
	})
}

func TestQueueIsUnservedIfItsWorkersLackTheHandlerOrTheVersion(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		charge := r.Step("Charge").On("pci")
		wf := r.Sequence(charge, r.Plain("Ship"))
		wf.Pinned = true
		r.Worker(runtime.WithVersion("v1"))
		r.QueueWorker("pci", runtime.WithVersion("v2"))
		charge.Unregistered = true
		r.QueueWorker("pci", runtime.WithVersion("v1"))
		for range 3 {
			r.AwaitOffer(wf.Start(), "Charge")
		}
		wantQueues(r, 0, "pci: 2 workers, 3 waiting, 0 delayed, 0 running; nobody for 3 of Charge@v1")
		wantQueues(r, 2, "pci: 2 workers, 2 waiting, 0 delayed, 0 running, more; nobody for 2 of Charge@v1")
		workflows, err := r.Admin().Workflows(r.Ctx)
		if r.Must(err); !workflows[0].Pinned || workflows[0].Steps[0].Queue != "pci" || workflows[0].Steps[1].Queue != "" {
			t.Errorf("the workflow is %+v", workflows[0])
		}
	})
}
