package main

import (
	"slices"
	"testing"

	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

// workAs runs the application as a version, and returns once that worker has introduced itself.
func (c *console) workAs(version string) (stop func()) {
	c.t.Helper()
	stop = c.work(runtime.WithVersion(version))
	c.until(func() bool {
		workers, _ := c.admin.Workers(c.ctx)
		return slices.ContainsFunc(workers, func(w runtime.WorkerInfo) bool { return w.Version == version })
	})
	return stop
}

func TestQueueWithNoWorkerShowsEverywhereButAmongTheTroubles(t *testing.T) {
	c := newConsole(t)
	c.ok("queues").says("No step has a queue")
	c.debit.On("pci")
	c.work()
	c.begin("a", "fine", runtime.StatusWaiting)
	c.ok("queues").shows("QUEUE WORKERS WAITING OLDEST RUNNING DELAYED", "pci none 1", "No worker for Bank.Debit on the queue pci: 1")
	c.ok("overview").shows("No worker for Bank.Debit on the queue pci: 1", "Start a worker that serves the queue")
	if o := decode[wire.Overview](c.ok("overview", "--json")); len(o.Troubles) != 0 || len(o.Unserved) != 1 || o.Unserved[0].Queue != "pci" {
		t.Errorf("the overview is %+v", o)
	}
	c.ok("describe", "a").shows("Under way step_started Bank.Debit", "On a queue Bank.Debit on pci: waiting for a worker", "no live worker can take it")
	if i := decode[wire.Instance](c.ok("describe", "a", "--json")); len(i.Attempts) != 1 || i.Attempts[0].State != runtime.AttemptWaiting {
		t.Errorf("the attempts are %+v", i.Attempts)
	}
	c.ok("workflows", "Transfer").shows("QUEUE", "Bank.Debit", "pci", "Bank.Refund", "pci")

	c.ok("cancel", "a")
	c.await("a", runtime.StatusCancelled)
	c.ok("history", "a").shows("attempt_offered Bank.Debit queue pci", "attempt_withdrawn", "rollback_step_unneeded Bank.Debit no worker ever took").
		lacks("rollback_step_completed", "by Bank.Refund")

	c.alsoRegister = func(w *runtime.Worker) { c.code.Serve(w, "pci") }
	c.work()
	c.begin("b", "fine", runtime.StatusComplete)
	c.until(func() bool { return decode[wire.Queues](c.ok("queues", "--json")).Queues[0].Workers == 1 })
	c.ok("workers").shows("QUEUES", "pci")
	c.ok("overview").lacks("No worker")
}

func TestVersionIsClosedEmptiedAndSwitchedOff(t *testing.T) {
	c := newConsole(t)
	c.ok("versions").says("No live worker has a version")
	c.transfer.Pinned = true
	stopOld := c.workAs("v1")
	c.begin("done", "fine", runtime.StatusComplete)
	for _, id := range []string{"a", "b", "c"} {
		c.begin(id, "approval", runtime.StatusWaiting)
	}
	c.ok("versions").shows("v1 1 open still needed begins new runs of Transfer", "3 unfinished runs of Transfer")
	c.fails(`no live worker or instance has the version "vl"`, "versions", "close", "vl")
	c.fails("unexpected argument", "versions", "clsoe", "v1")
	c.ok("versions", "close", "v1").shows("Closed the version v1.")
	c.ok("list", "--version", "v1").shows("VERSION", "c Transfer v1")
	c.ok("list", "--version", "vl").says("no live worker or instance has the version")

	c.fails("--to is missing", "move", "a")
	c.fails("no live worker of the version v2", "move", "a", "--to", "v2")
	c.workAs("v2")
	c.ok("move", "a", "--to", "v2").shows("a is on the version v2.")
	c.ok("history", "a").shows("workflow_moved by ann; version v2")
	c.ok("move", "--workflow", "Transfer", "--to", "v2", "--dry-run").says("Would move 2 instances to the version v2").lacks("done", "a\n")
	c.ok("move", "--version", "v1", "--status", "complete", "--to", "v2", "--dry-run").shows("done").says("Would move 1 instance")
	c.fails("--yes", "move", "--version", "v1", "--to", "v2")
	c.ok("move", "--version", "v1", "--to", "v2", "--yes").shows("Moved 2 instances to the version v2.")
	c.ok("describe", "b").shows("Version v2")

	c.until(func() bool { return decode[wire.Versions](c.ok("versions", "--json")).Versions[0].CanStop })
	c.ok("versions").shows("v1 1 closed can be switched off", "v2 1 open still needed")
	c.ok("versions", "--scan", "0").shows("v1 1 closed not fully checked").says("Raise --scan").lacks("can be switched off")
	stopOld()
	c.ok("versions").says("Left out: 1 version").lacks("v1")
	c.ok("versions", "--all").shows("v1 none closed off, and not needed")
}

func TestBulkMoveReportsWhatWasMovedRefusedAndIsPending(t *testing.T) {
	c := newConsole(t)
	gate, approval := c.code.Gate(), c.transfer.Func
	c.credit.WaitsAt(gate)
	c.transfer.Pinned = true
	c.workAs("v1")
	c.begin("moves", "approval", runtime.StatusWaiting)
	c.begin("busy", "fine", runtime.StatusRunning)
	c.begin("differs", "approval", runtime.StatusWaiting)
	c.code.AwaitCall("Bank.Credit", 1)
	c.transfer.Func = func(ctx runtime.Context, in string) (string, error) {
		if ctx.InstanceID() == "differs" {
			return c.credit.Call(ctx, in)
		}
		return approval(ctx, in)
	}
	c.workAs("v2")
	c.run(statusPending, []string{"move", "--id-prefix", "busy", "--to", "v2", "--yes", "--timeout", "1s"}).
		shows("No answer yet for 1 instance, such as busy").lacks("Moved")
	c.until(func() bool { return c.await("busy", runtime.StatusRunning).MovingTo == "v2" })
	c.ok("describe", "busy").shows("Version v1", "Moving to v2")
	c.fails("move failed on 1 instance", "move", "--status", "waiting", "--to", "v2", "--yes", "--timeout", "30s").
		shows("Moved 1 instance", "Refused, and not moved: 1 instance", "differs", "the version v2 cannot go on with it")
	gate.Open()
	if i := c.await("busy", runtime.StatusComplete); i.Version != "v2" {
		t.Errorf("the pending move has left the run on %s", i.Version)
	}
}

func TestVersionWithNoWorkerIsOnTheOverviewWithItsRemedy(t *testing.T) {
	c := newConsole(t)
	c.transfer.Pinned = true
	stop := c.workAs("v1")
	c.begin("a", "approval", runtime.StatusWaiting)
	stop()
	c.must(c.admin.CloseVersion(c.ctx, "v2"))
	c.workAs("v2")
	c.begin("b", "fine", runtime.StatusQueued)
	c.ok("overview").shows("No worker of the version v1 has Transfer: 1", "saga move --workflow Transfer --version v1 --to VERSION",
		"No open version has Transfer: 1", "saga versions open v2")
	c.ok("describe", "a").says("No live worker of the version v1 has its workflow")
	c.ok("versions", "open", "v2")
	c.await("b", runtime.StatusComplete)
}
