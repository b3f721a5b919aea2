package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/inspect"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
)

// populate makes an instance of each kind, oldest first.
func (c *console) populate() {
	c.begin("paid", "fine", runtime.StatusComplete, runtime.WithMetadata(map[string]string{"tenant": "a,b=c"}))
	c.begin("undone", "declined", runtime.StatusErrored)
	c.down.Store(true)
	c.buggy.Store(true)
	c.begin("unrefunded", "declined", runtime.StatusErrored)
	c.begin("stuck", "bug", runtime.StatusStuck)
	c.begin("waiting", "approval", runtime.StatusWaiting)
}

func (c *console) listed(args ...string) []string {
	c.t.Helper()
	page := decode[wire.Page](c.ok(append([]string{"list", "--json"}, args...)...))
	return lists.Map(page.Instances, func(s wire.Summary) string { return s.ID })
}

func TestListFiltersAndPages(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, source string) {
		c := consoleOn(t, source)
		c.work()
		c.populate()
		all := "waiting stuck unrefunded undone paid"
		for flags, want := range map[string]string{
			"":                                 all,
			"--workflow Transfer --since 1h":   all,
			"--status stuck,complete":          "stuck paid",
			"--status stuck --status waiting":  "waiting stuck",
			"--rollback failed":                "unrefunded",
			"--step Bank.Credit":               "undone",
			"--id-prefix un":                   "unrefunded undone",
			"--id-prefix %":                    "",
			"--metadata tenant=a,b=c":          "paid",
			"--until 1h":                       "",
			"--since 2000-01-01 --limit 2":     "waiting stuck",
			"--status errored --step Bank.Nap": "",
		} {
			wantSame(t, flags, c.listed(strings.Fields(flags)...), strings.Fields(want)...)
		}
		first := decode[wire.Page](c.ok("list", "--limit", "3", "--json"))
		wantSame(t, "the second page", c.listed("--cursor", first.Next), "undone", "paid")

		c.ok("list", "--limit", "3").shows("ID WORKFLOW STATUS EFFECTS CREATED STEP ERROR\n", "stuck Transfer stuck", "nil map",
			"unrefunded Transfer errored rollback failed", "Bank.Debit rollback: provider: 503").says("That is 3 of 5.", "--cursor "+first.Next)
		c.ok("list", "--workflow", "Transfers").says("No instance matches.", `no worker has ever had a workflow named "Transfers"`)
	})
}

func TestOverviewGroupsWhatNeedsAPersonByStepAndError(t *testing.T) {
	c := newConsole(t)
	c.ok("overview").shows("No instances. Live workers: 0.", "No rollback is failing")
	stop := c.work()
	c.populate()
	c.begin("unrefunded-2", "declined", runtime.StatusErrored)
	stop()
	c.debit.Rollback.Policy.Retries, c.debit.Rollback.Policy.Delay = 1, time.Hour
	stop = c.work()
	c.begin("retrying", "declined", runtime.StatusRollingBack)
	c.until(func() bool { return strings.Contains(c.ok("describe", "retrying").stdout, "rollback_attempt_errored") })
	stop()

	c.ok("overview").shows(
		"WORKFLOW WORKERS WAITING STUCK ROLLING_BACK COMPLETE ERRORED\nTransfer none 1 1 1 1 3\n",
		"Failed rollbacks in Transfer, at Bank.Debit: 2\n 2 provider: 503", "saga describe unrefunded-2",
		"Rollbacks that are being retried in Transfer, at Bank.Debit: 1", "saga retry-rollback --workflow Transfer --status rolling_back --step Bank.Debit",
		"Stuck instances in Transfer: 1", "nil map", "saga resume --workflow Transfer --status stuck",
	)
	troubles := decode[wire.Overview](c.ok("overview", "--json")).Troubles
	wantSame(t, "the troubles", lists.Map(troubles, func(t wire.Trouble) string { return t.Kind }), "rollback_failed", "rollback_retrying", "stuck")
	c.ok("overview", "--id-prefix", "unrefunded-").shows("Bank.Debit: 1\n", "--id-prefix unrefunded-").lacks("Stuck")
}

func TestDescribeKeepsTheWorkflowsErrorApartFromTheRollbacks(t *testing.T) {
	c := newConsole(t)
	c.work()
	c.populate()
	c.ok("describe", "unrefunded").
		shows("errored rollback failed\n", "Workflow error the account is closed\n", "Rollback error undoing Bank.Debit: provider: 503", `Input "declined"`).
		says("saga retry-rollback --step Bank.Debit unrefunded", "saga skip-rollback --reason WHY --step Bank.Debit unrefunded")
	i := decode[wire.Instance](c.ok("describe", "unrefunded", "--json"))
	if i.Error.Message != "the account is closed" || i.Rollback.Step != "Bank.Debit" || !strings.HasPrefix(i.Rollback.Error.Message, "provider") {
		t.Errorf("the JSON has the error %+v and the rollback %+v", i.Error, i.Rollback)
	}
	c.ok("describe", "paid").shows("Metadata tenant=a,b=c", `Output "receipt"`).lacks("Rollback")
	c.ok("describe", "waiting").shows("Bank.Debit kept", "Under way wait_started Approval").lacks("step_started")
	c.ok("describe", "stuck").shows("nil map").says("saga resume stuck", "saga cancel stuck")
	c.fails(`describe "nobody"`, "describe", "nobody")
}

func TestDescribeListsTheStatesOfADefinition(t *testing.T) {
	at := time.Date(2027, 1, 31, 3, 0, 0, 0, time.UTC)
	var p printer
	p.instance(inspect.View{Instance: runtime.Instance{ID: "a", States: []runtime.StateVisit{
		{Name: "Book", Status: runtime.StatusComplete, Input: json.RawMessage(`{}`), Output: json.RawMessage(`{"seat":7}`), Started: at, Ended: at.Add(90 * time.Second)},
		{Name: "Pay", Status: runtime.StatusErrored, Err: errors.New("declined"), Started: at, Ended: at},
		{Name: "Wait", Status: runtime.StatusRunning, Started: at},
	}}}, nil)
	reply{t: t, stdout: p.String()}.shows("States\n", `Book complete 2027-01-31T03:00:00Z 1m30s {} {"seat":7}`+"\n",
		"Pay errored 2027-01-31T03:00:00Z 0s declined\n", "Wait running 2027-01-31T03:00:00Z\n")
}

func TestHistoryIsShownAndExportedForReplay(t *testing.T) {
	c := newConsole(t)
	c.work()
	c.begin("a", "declined", runtime.StatusErrored)
	c.ok("history", "a").shows("workflow_started Transfer", `step_started Bank.Debit ["declined"]`, "step_errored Bank.Credit attempt 1; the account is closed",
		"rollback_step_completed Bank.Debit by Bank.Refund", "workflow_errored")
	if events := decode[wire.History](c.ok("history", "a", "--json")).Events; len(events) != 10 || events[9].Kind != runtime.WorkflowErrored {
		t.Errorf("the JSON has the events %+v", events)
	}
	exported := []byte(c.ok("history", "a", "--export").stdout)
	c.must(sagatest.Replay(exported, c.code.Register))
	c.transfer.Func = func(ctx runtime.Context, in string) (string, error) { return c.credit.Call(ctx, in) }
	if err := sagatest.Replay(exported, c.code.Register); err == nil {
		t.Error("the export replays against code that makes other calls")
	}
}

func TestFollowShowsEachEventAsItComesAndStopsAtTheEnd(t *testing.T) {
	c := newConsole(t)
	c.work()
	c.begin("a", "approval", runtime.StatusWaiting)
	lines, status := c.background(c.ctx, "history", "a", "--follow", "--json")
	var kinds []string
	for lines.Scan() {
		var e wire.HistoryEvent
		c.must(json.Unmarshal(lines.Bytes(), &e))
		if kinds = append(kinds, string(e.Kind)); e.Kind == runtime.WaitStarted {
			c.ok("send", "a", "Approval", "--payload", `"yes"`)
		}
	}
	wantSame(t, "the events", kinds, "workflow_started", "step_started", "step_completed", "wait_started", "event_received", "wait_completed",
		"step_started", "step_completed", "workflow_completed")
	wantSame(t, "the exit status", []int{<-status}, 0)
}

// background runs a command while the test reads its standard output.
func (c *console) background(ctx context.Context, args ...string) (*bufio.Scanner, <-chan int) {
	out, in := io.Pipe()
	a, status := c.app(), make(chan int, 1)
	a.stdout, a.stderr = in, c.t.Output()
	go func() {
		status <- a.execute(ctx, args)
		_ = in.Close() // it cannot fail
	}()
	return bufio.NewScanner(out), status
}

func TestWorkflowsAndWorkersNeedNoneOfTheApplicationsCode(t *testing.T) {
	c := newConsole(t)
	c.ok("workflows").says("No worker has published")
	c.ok("workers").says("No worker is running.")
	c.transfer.Aliases, c.transfer.Concurrency, c.transfer.Timeout = []string{"Pay"}, 3, 72*time.Hour
	c.debit.Rollback.Policy.Retries = runtime.Unlimited
	stop := c.work()
	c.ok("workers").shows("ID HOST PID STARTED INSTANCES WORKFLOWS", "Transfer")
	c.ok("workflows").shows("Transfer 1 2 Approval Pay")
	stop()
	c.ok("workers").says("No worker is running.")
	c.ok("workflows", "Pay").shows("Workflow Transfer", "Timeout 3d", "Concurrency 3", "step Bank.Debit 0", "rollback Bank.Refund unlimited 1ms constant 1h 10m", "event Approval")
	c.fails(`named "Nope"`, "workflows", "Nope")
}

func TestCompletionOffersWhatSuitsTheCommand(t *testing.T) {
	c := newConsole(t)
	c.transfer.Schedules = []runtime.Schedule{{Name: "yearly", When: runtime.Every(1000 * 24 * time.Hour)}}
	c.work()
	c.populate()
	c.begin("un$(safe)", "fine", runtime.StatusComplete)
	c.until(func() bool { return c.ok("schedule", "list").stdout != "" })
	for line, want := range map[string]string{
		"describe un":      "undone unrefunded",
		"resume ":          "stuck",
		"start ":           "Transfer",
		"send waiting ":    "Approval",
		"list --step ":     "Bank.Credit Bank.Debit",
		"list --rollback ": "complete failed",
		"schedule pause ":  "yearly",
		"describe paid ":   "",
	} {
		offered := strings.Fields(c.ok(strings.Split("__complete "+line, " ")...).stdout)
		wantSame(t, line, offered[:len(offered)-1], strings.Fields(want)...)
	}
	c.ok("completion", "bash").shows("__start_saga")
}

func TestAFilterThatMissesIsNoAllClear(t *testing.T) {
	c := newConsole(t)
	c.work()
	c.populate()
	const allClear = "No rollback is failing"
	c.ok("overview", "--status", "complete").shows("Among the instances that match, no rollback is failing").lacks(allClear)
	c.ok("overview", "--workflow", "Transfers").shows("No instance matches.").lacks(allClear, "No instances")
	for _, command := range []string{"overview", "list", "retry-rollback"} {
		c.ok(command, "--workflow", "Transfers").says(`no worker has ever had a workflow named "Transfers"`)
		c.ok(command, "--step", "Bank.Refund").says("Bank.Refund is a rollback", "--step Bank.Debit")
		c.ok(command, "--step", "Debit").says(`no published workflow has a step named "Debit"`)
		c.ok(command, "--step", "Bank.Debit", "--id-prefix", "nobody").lacks("Note")
	}
}

func TestOverviewShowsAWorkflowNameThatTwoPackagesHave(t *testing.T) {
	c := newConsole(t)
	c.transfer.Package = "example.com/cards"
	c.work()
	c.ok("overview").lacks("Several packages")
	c.transfer.Package = "example.com/loyalty"
	c.work()
	c.until(func() bool { return len(decode[wire.Overview](c.ok("overview", "--json")).Clashes) == 1 })
	c.ok("overview").shows("Several packages have a workflow named Transfer", "example.com/cards", "example.com/loyalty")
}

func TestStepAtWhichAnInstanceIsStuckIsStillUnderWay(t *testing.T) {
	pending := underWay([]runtime.HistoryEvent{{Kind: runtime.StepStarted, Call: 1}, {Kind: runtime.WorkflowStuck, Call: 1}})
	if len(pending) != 1 || pending[0].Kind != runtime.StepStarted {
		t.Errorf("what is under way is %v", pending)
	}
}

func TestInstanceThatIsStuckInARollbackIsNotAdvisedToCancel(t *testing.T) {
	for kind, want := range map[runtime.EventKind]string{runtime.StepStarted: "cancel", runtime.RollbackStepStarted: "skip-rollback"} {
		var advice strings.Builder
		a := &app{stderr: &advice, getenv: func(string) string { return "" }}
		a.advise(inspect.View{Instance: runtime.Instance{ID: "a", Status: runtime.StatusStuck}, Events: []runtime.HistoryEvent{{Kind: kind}}})
		if text := advice.String(); !strings.Contains(text, want) || strings.Contains(text, "cancel") != (want == "cancel") {
			t.Errorf("with %s under way, the advice is %s", kind, text)
		}
	}
}
