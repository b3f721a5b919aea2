package dashboard_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// fleet is a dashboard over several workers, in virtual time. Its pinned workflow charges on a queue, and then waits for an event.
type fleet struct {
	*site
	r      *rig.Rig
	charge *rig.Step
	pay    *rig.Workflow
}

func withFleet(t *testing.T, f func(*fleet)) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		admin, charge, proceed := r.Admin(), r.Step("Charge").On("pci"), r.Event("Go")
		pay := r.Workflow("Pay", func(ctx runtime.Context, _ string) (string, error) {
			if _, err := charge.Run(ctx); err != nil {
				return "", err
			}
			return proceed.Wait(ctx)
		})
		pay.Pinned = true
		f(&fleet{&site{visitor: visit(t, dashboard.New(admin), home), admin: admin}, r, charge, pay})
	})
}

func (f *fleet) work(version string) *rig.Worker { return f.r.Worker(runtime.WithVersion(version)) }

func (f *fleet) begin(ids ...string) {
	for _, id := range ids {
		f.pay.Start(runtime.WithID(id))
	}
	f.settle()
}

func TestAttemptThatWaitsForAWorkerShowsAsWhatItIs(t *testing.T) {
	withFleet(t, func(f *fleet) {
		f.open("queues").says(".empty", "No queues")
		gate := f.r.Gate()
		f.charge.WaitsAt(gate)
		f.work("v1")
		f.begin("a")
		f.open("").has(".calm", 0).says(".shortages", "No worker for Charge on the queue pci", "the version v1 or none")
		f.open("queues").says("#queue-pci", "pci no worker", "0 workers", "1 waiting")
		f.instance("a").says("#on-queues", "Charge on pci", "waiting for a worker", "no live worker can take it").
			has(".row", 1).has(".glyph.running", 0).says(".attempts", "waiting for a worker")
		f.crawl(func(*page) {})

		f.instance("a").click("Pause")
		f.settle()
		f.instance("a").has("#on-queues", 0).has(".glyph.running", 0).says(".attempts", "withdrawn")
		f.instance("a").click("Resume")
		server := f.r.QueueWorker("pci")
		f.settle()
		f.instance("a").says("#on-queues", "running for", "process").has("summary .glyph.running", 1)
		f.open("").has(".calm", 1).says("#workers", "Version", "Queues")

		server.Crash()
		f.r.AwaitEvent("a", "attempt_lost Charge")
		gate.Open()
		f.r.QueueWorker("pci")
		f.settle()
		f.instance("a").shows(".attempts .nth", "Attempt 1", "Attempt 1").says(".attempts", "was lost", "complete")
		f.open("history?id=a").says("table", "attempt_offered Charge queue pci")
	})
}

func TestStepThatNoWorkerTookIsNeverShownAsUndone(t *testing.T) {
	withFleet(t, func(f *fleet) {
		f.work("v1")
		f.begin("a")
		f.instance("a").click("Cancel…").confirm()
		f.reaches("a", runtime.StatusCancelled)
		f.instance("a").says(".row.step", "UndoCharge not needed", "it has not run").has(".effect", 0).
			has(".backward, rect.errored", 0).has(".glyph.back.complete", 0).has(".inside .back", 0).has(".row.step .attempts li", 1)
		if text := f.open("history?id=a").says("table", "nothing to undo").texts("table")[0]; strings.Contains(text, "by UndoCharge") {
			f.t.Errorf("the history is %s", text)
		}
	})
}

func TestRollbackOnAQueueShowsItsWaitAndItsRetry(t *testing.T) {
	withFleet(t, func(f *fleet) {
		f.charge.Undo = func(context.Context, string, *string, error) error { return errors.New("down") }
		f.charge.Rollback.Policy.Retries, f.charge.Rollback.Policy.Delay = 1, time.Hour
		f.work("v1")
		server := f.r.QueueWorker("pci")
		f.begin("a")
		server.Stop()
		f.instance("a").click("Cancel…").confirm()
		f.settle()
		f.instance("a").says("#on-queues", "UndoCharge", "which undoes Charge", "waiting for a worker").has(".glyph.back.queued", 1)
		f.r.QueueWorker("pci")
		f.settle()
		f.instance("a").says("#on-queues", "attempt 2", "due in").has(".glyph.back.retrying", 1)
	})
}

func TestVersionIsClosedAndItsRunsAreMovedFromItsPage(t *testing.T) {
	withFleet(t, func(f *fleet) {
		f.r.QueueWorker("pci")
		f.work("v1")
		f.begin("a", "b", "differs")
		f.instance("a").click("Move…").has("#confirm", 0).says(".problem", "No other version")
		code := f.pay.Func
		f.pay.Func = func(ctx runtime.Context, in string) (string, error) {
			if ctx.InstanceID() == "differs" {
				return "", runtime.Sleep(ctx, time.Hour)
			}
			return code(ctx, in)
		}
		f.work("v2")
		f.open("versions").says("#version-v1", "still needed", "begins new runs of Pay", "3 unfinished runs of Pay").clickIn("#version-v1", "Close…").confirm()
		f.instance("a").click("Move…").shows("option", "v2").confirm("to", "v2").says(".facts", "Version v2").says("#timeline", "moved: v2")
		f.instance("differs").click("Move…").confirm("to", "v2").is(http.StatusConflict).says(".problem", "cannot go on with it")
		f.instance("differs").says("#timeline", "move refused: v2")

		job := f.open("versions").clickIn("#version-v1", "Move its runs…").shows("h1", "Move: 2 instances").confirm("to", "v2")
		f.settle()
		job.reload().shows(".tally span", "1 moved", "1 refused")
		f.r.Must(f.admin.Client().Send(f.r.Ctx, "differs", "Go", "now"))
		time.Sleep(time.Minute)
		f.open("versions").says("#version-v1", "can be switched off", "closed to new runs")
		f.open("versions?scan=0").says("#version-v1", "not fully checked").click("Search further").says("#version-v1", "can be switched off")
		f.with(dashboard.ReadOnly()).open("versions").has("main .button", 0)
		f.asUser("ada", dashboard.ActionPause).open("versions").has("main .button", 0)
		f.crawl(func(*page) {})
	})
}

func TestVersionWithNoWorkerIsOnTheOverview(t *testing.T) {
	withFleet(t, func(f *fleet) {
		f.r.QueueWorker("pci")
		old := f.work("v1")
		f.begin("a")
		old.Stop()
		f.work("v2")
		f.instance("a").says("#version", "No live worker of the version v1")
		f.open("").says(".shortages", "No worker of the version v1 has Pay").click("Move…").confirm("to", "v2")
		f.settle()
		f.open("").has(".shortages", 0)
		f.call(http.MethodPost, "version/close?name=v2", "").is(http.StatusOK)
		time.Sleep(time.Minute)
		f.begin("b")
		f.open("").says(".shortages", "No open version has Pay")
	})
}

func TestMoveWithNoAnswerIsNotReportedAsDone(t *testing.T) {
	withFleet(t, func(f *fleet) {
		f.charge.On("").WaitsAt(f.r.Gate())
		f.work("v1")
		f.begin("a", "b")
		f.work("v2")
		if p := f.call(http.MethodPost, "instance/move?id=a&wait_seconds=1", `{"version": "v2"}`).is(http.StatusAccepted); !strings.Contains(p.body, `"move_pending"`) {
			f.t.Errorf("the answer is %s", p.body)
		}
		f.instance("a").says("#version", "It is moving to v2").click("Move…").confirm("to", "v1").has("#version", 0)
		job := f.open("instances?id_prefix=b").click("Move…", "all", "1").confirm("to", "v2")
		time.Sleep(time.Minute)
		job.reload().says("h1", "not all answered").shows(".tally span", "1 not answered yet").says("#all-pending", "b")

		f.call(http.MethodPost, "instance/move?id=a", `{}`).is(http.StatusBadRequest)
		f.call(http.MethodPost, "instance/move?id=a", `{"version": "v3"}`).is(http.StatusConflict)
		f.call(http.MethodPost, "version/close?name=vl", "").is(http.StatusNotFound)
		for _, address := range []string{"versions", "queues", "instance?id=b", "instances?version=v1", "workers"} {
			f.call(http.MethodGet, address, "").is(http.StatusOK)
		}
	})
}
