package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/cron"
)

func (c *console) file(content string) string {
	path := filepath.Join(c.t.TempDir(), "file")
	c.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestStartTakesItsInputFromAnywhereAndIsSafeToRepeat(t *testing.T) {
	c := newConsole(t)
	c.work()
	c.stdin = `"fine"`
	for _, input := range []string{`"fine"`, "-", "@" + c.file(`"fine"`), "@" + c.file("\ufeff\"fine\"\r\n")} {
		if got := c.ok("start", "Transfer", "--id", "a", "--input", input).stdout; got != "a\n" {
			t.Errorf("--input %s wrote %q, want the id alone", input, got)
		}
	}
	c.fails("with another input", "start", "Transfer", "--id", "a", "--input", `"other"`)
	c.ok("start", "Transfer", "--id", "b", "--input", `"fine"`, "--wait").shows("Status complete", `Output "receipt"`)
	c.fails("the account is closed (rolled back)", "start", "Transfer", "--id", "c", "--input", `"declined"`, "--wait").shows("c errored rolled back")
	c.ok("start", "Transfer", "--id", "d", "--input", `"fine"`, "--at", "1h", "--metadata", "k=v", "--concurrency-key", "alice", "--priority", "3")
	c.ok("describe", "d").shows("Status queued", "Concurrency key alice", "Priority 3", "Metadata k=v")

	for cause, args := range map[string][]string{
		`named "Transfers"`:       {"Transfers"},
		"--input:1: invalid JSON": {"Transfer", "--input", "{"},
		"is not UTF-8":            {"Transfer", "--input", "\"\xff\""},
		"does not fit":            {"Transfer", "--input", "7"},
		"no such file":            {"Transfer", "--input", "@" + c.file("") + ".json"},
		"4 MiB":                   {"Transfer", "--input", "@" + c.file(`"`+strings.Repeat("x", 4<<20)+`"`)},
		"the id":                  {"Transfer", "--id", "", "--input", `"fine"`},
	} {
		c.fails(cause, append([]string{"start"}, args...)...)
	}
	wantSame(t, "the instances", c.listed(), "d", "c", "b", "a")
}

func TestEachActionOnOneInstance(t *testing.T) {
	c := newConsole(t)
	c.work()
	c.populate()

	c.ok("pause", "waiting").shows("Paused waiting.")
	c.await("waiting", runtime.StatusPaused)
	c.fails("Approve", "send", "waiting", "Approve")
	c.ok("send", "waiting", "Approval", "--payload", `"yes"`, "--id", "once")
	c.ok("send", "waiting", "Approval", "--payload", `"yes"`, "--id", "once")
	c.ok("resume", "waiting")
	c.await("waiting", runtime.StatusComplete)
	c.ok("history", "waiting").lacks("event_unread")

	c.fails("neither retried nor skipped; --force", "delete", "unrefunded")
	c.fails("neither retried nor skipped", "restart", "unrefunded")
	c.fails("--reason is missing", "skip-rollback", "unrefunded", "--reason", " ")
	c.ok("skip-rollback", "unrefunded", "--reason", "refunded by hand")
	c.await("unrefunded", runtime.StatusErrored)
	c.ok("describe", "unrefunded").shows("errored undo skipped", "Bank.Debit skipped Bank.Refund", "refunded by hand")
	c.fails("no rollback that has failed", "retry-rollback", "unrefunded")

	c.ok("cancel", "stuck")
	c.await("stuck", runtime.StatusCancelled)
	c.down.Store(false)
	if got := decode[wire.Action](c.ok("retry-rollback", "stuck", "--json")); got != wire.NewAction("retry-rollback", "stuck") {
		t.Errorf("the answer is %+v", got)
	}
	if i := c.await("stuck", runtime.StatusCancelled); i.Rollback.Outcome != runtime.OutcomeComplete {
		t.Errorf("after the retry, the rollback is %+v", i.Rollback)
	}

	c.begin("abandoned", "approval", runtime.StatusWaiting)
	c.ok("terminate", "abandoned").shows("with no rollback")
	c.ok("history", "abandoned", "--follow").shows("workflow_terminated").lacks("rollback")
	c.fails("the effect of Bank.Debit may still stand", "delete", "abandoned")
	c.ok("skip-rollback", "abandoned", "--step", "Bank.Debit", "--reason", "refunded by hand")
	c.ok("delete", "abandoned")
	c.fails(`"not_found"`, "describe", "abandoned", "--json")
	c.fails(`"finished"`, "cancel", "paid", "--json")
}

func TestRestartAndDeleteLoseARollbackOnlyByForce(t *testing.T) {
	c := newConsole(t)
	c.work()
	c.populate()
	debits := func() int { return strings.Count(strings.Join(c.code.Calls(), "\n,"), ",Bank.Debit") }
	before := debits()
	c.ok("restart", "paid", "--from", "Bank.Credit#1")
	if i := c.await("paid", runtime.StatusComplete); i.Run != 2 || debits() != before {
		t.Errorf("a restart from the credit made run %d, with %d more debits", i.Run, debits()-before)
	}
	c.fails("has made 1 calls", "restart", "paid", "--from", "Bank.Credit#2")
	c.fails("with n from 1", "restart", "paid", "--from", "Bank.Credit#0")
	c.fails("Bank.Debit was rolled back", "restart", "undone", "--from", "Bank.Credit", "--force")
	c.ok("restart", "unrefunded", "--force")
	if i := c.await("unrefunded", runtime.StatusErrored); i.Run != 2 || debits() != before+1 {
		t.Errorf("a whole restart made run %d, with %d more debits", i.Run, debits()-before)
	}
	c.ok("delete", "unrefunded", "--force")
	wantSame(t, "what is left", c.listed("--status", "errored"), "undone")
}

func TestABulkActionNeedsAFilterAndAYes(t *testing.T) {
	c := newConsole(t)
	stop := c.work()
	for _, id := range []string{"a-1", "a-2", "b"} {
		c.begin(id, "approval", runtime.StatusWaiting)
	}
	c.begin("a-done", "fine", runtime.StatusComplete)

	c.fails("give an id, or filters", "cancel", "--yes")
	c.fails("it is empty", "cancel", "--yes", "--id-prefix", "")
	c.fails("is not a status", "cancel", "--yes", "--status", ",")
	c.fails("only once", "cancel", "--yes", "--id-prefix", "a", "--id-prefix", "b")
	c.fails("the id", "cancel", "--yes", "")
	c.fails("nothing was done", "cancel", "b", "--dry-run")
	c.fails("nothing was done", "cancel", "b", "--workflow", "Transfer")
	for _, rate := range []string{"0", "-1", "NaN", "Inf", "fast"} {
		c.fails("want a positive number", "cancel", "--yes", "--id-prefix", "a", "--rate", rate)
	}
	c.stdin = "y\n"
	c.fails("this would cancel and roll back 2 instances, and there is no terminal", "cancel", "--id-prefix", "a")
	c.ok("cancel", "--id-prefix", "a", "--dry-run", "--yes").shows("a-2\na-1\n").says("Nothing was changed.").lacks("a-done")
	if dry := decode[wire.BulkResult](c.ok("cancel", "--id-prefix", "a", "--dry-run", "--json")); !dry.DryRun || len(dry.Instances) != 2 || dry.Done != 0 {
		t.Errorf("the dry run is %+v", dry)
	}
	c.terminal = true
	for _, c.stdin = range []string{"", "\n", "n\n", "yes please\n"} {
		c.fails("not confirmed", "cancel", "--id-prefix", "a")
	}
	c.ok("resume", "--workflow", "Transfer").says("No instance that matches is in a state to resume.")
	// A cancellation that had been stored would be ahead of this event.
	for _, id := range []string{"a-1", "a-2"} {
		c.ok("pause", id)
		c.until(func() bool { return strings.Contains(c.ok("history", id).stdout, "workflow_paused") })
		c.ok("history", id).lacks("cancel_requested")
	}

	stop()
	c.stdin = "Y\r\n"
	c.ok("cancel", "--id-prefix", "a", "--rate", "100/s").shows("Cancelling 2 instances.").
		says("Cancel and roll back 2 instances, 100 a second? [y/N]", "\r[==============================] 2/2", "No worker is running")
	c.work()
	c.await("a-1", runtime.StatusCancelled)
	c.await("a-2", runtime.StatusCancelled)
	wantSame(t, "what still waits", c.listed("--status", "waiting"), "b")
}

func TestARetriedRollbackIsNoLongerListedAsFailedThoughNoWorkerRuns(t *testing.T) {
	c := newConsole(t)
	stop := c.work()
	c.populate()
	stop()
	if result := decode[wire.BulkResult](c.ok("retry-rollback", "--rollback", "failed", "-y", "--json")); result.Selected != 1 || result.Done != 1 {
		t.Errorf("the result is %+v", result)
	}
	wantSame(t, "the failed rollbacks", c.listed("--rollback", "failed"))
	c.ok("overview").lacks("Failed rollbacks")
}

func TestSchedulesAreListedPausedTriggeredAndDeleted(t *testing.T) {
	c := newConsole(t)
	c.ok("schedule", "list").says("No worker has declared a schedule")
	c.transfer.Schedules = []runtime.Schedule{
		{Name: "leap", When: cron.At("30 2 29 2 *", "Europe/Berlin")},
		{Name: "rare", When: runtime.Every(10_000 * 24 * time.Hour), AllowOverlap: true, Missed: runtime.MissedAll, MaxMissed: 3},
	}
	c.work()
	schedules := func() []wire.ScheduleInfo {
		return decode[wire.Schedules](c.ok("schedule", "list", "--json")).Schedules
	}
	c.until(func() bool { return len(schedules()) == 2 })
	c.ok("schedule", "list").shows("leap Transfer 30 2 29 2 * (Europe/Berlin) ", "-02-29T01:30:00Z skip latest\n", "rare Transfer every 10000d", "allow all, up to 3\n")

	c.ok("schedule", "pause", "leap").shows("Paused the schedule leap.")
	id := strings.TrimSpace(c.ok("schedule", "trigger", "leap").stdout)
	c.await(id, runtime.StatusComplete)
	c.until(func() bool { return schedules()[0].LastInstance != nil })
	c.ok("schedule", "list").shows("(Europe/Berlin) paused", id)
	c.ok("schedule", "resume", "leap")
	c.ok("schedule", "delete", "rare")
	if left := schedules(); len(left) != 1 || left[0].Paused || len(left[0].Next) != 5 {
		t.Errorf("the schedules are %+v", left)
	}
	for _, action := range []string{"pause", "resume", "trigger", "delete"} {
		c.fails("there is no such schedule", "schedule", action, "rare")
		c.fails("NAME is missing", "schedule", action)
	}
}

func TestAScheduleThatNoWorkerKeepsIsOverdue(t *testing.T) {
	row := scheduleRow(runtime.ScheduleInfo{Every: time.Hour, Next: []time.Time{time.Now().Add(-time.Minute)}})
	if next := row[3]; !strings.HasSuffix(next.text, "(overdue)") || next.tone != bad {
		t.Errorf("the next firing is shown as %+v", next)
	}
}
