package compat

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/internal/compat/testdata/v2/shop"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/runtime"
)

// orders holds what operators can do: undos, skips, retries, restarts, paces, a bulk job and a session of the dashboard.
var orders = database{name: "orders", isEncrypted: true, situations: []situation{
	{
		// Its child was deleted before a worker came to the order to undo it.
		id: "refused",
		leave: func(s *stage, id string) {
			complete("reserve lamp; child deliver rug")(s, id)
			s.awaitEnd(id + ".child")
			s.stopWorkers()
			s.must(s.support().Undo(s.ctx, id))
			s.must(s.admin.Delete(s.ctx, id+".child", runtime.Force()))
			s.work("1")
			s.await(id, history.OrderRefused, 1)
		},
		left:   `complete; output "run1-1"; Shop.Reserve kept; Buy kept`,
		finish: func(s *stage, id string) { s.expectOrders(id, "[order_refused by support for ticket 7]") },
		ended:  `complete; output "run1-1"; Shop.Reserve kept; Buy kept`,
	},
	{
		// It had completed. Its child has been undone, and its own step is being undone.
		id: "undone",
		leave: func(s *stage, id string) {
			complete("reserve lamp; child reserve rug")(s, id)
			awaitHanging := s.hang(id, "Shop.Release")
			s.must(s.support().Paced(time.Millisecond).Undo(s.ctx, id))
			awaitHanging()
		},
		left: "rolling_back; error saga: cancelled: an operator has had it undone: ticket 7; Shop.Reserve undoing; Buy undone",
		finish: func(s *stage, id string) {
			s.expectOrders(id, "[undo_ordered by support for ticket 7 rollback_started by support for ticket 7]")
		},
		calls: []string{"Shop.Release(lamp, &{run1-1}, saga: cancelled: an operator has had it undone: ticket 7) key run1-1-undo, from half"},
		ended: "cancelled; error saga: cancelled: an operator has had it undone: ticket 7; rollback complete; Shop.Reserve undone; Buy undone",
	},
	{
		id:    "undone.child",
		left:  "cancelled; error saga: cancelled: an operator has had it undone: ticket 7; rollback complete; Shop.Reserve undone",
		ended: "cancelled; error saga: cancelled: an operator has had it undone: ticket 7; rollback complete; Shop.Reserve undone",
	},
	{
		id: "step-undone",
		leave: func(s *stage, id string) {
			complete("reserve lamp; reserve rug")(s, id)
			s.must(s.support().UndoStep(s.ctx, id, "Shop.Reserve", 1))
			s.awaitEnd(id)
		},
		left:   `complete; output "run1-1, run1-2"; rollback complete; Shop.Reserve undone; Shop.Reserve kept`,
		finish: undo,
		calls:  []string{"Shop.Release(rug, &{run1-2}, saga: cancelled: an operator has had it undone) key run1-2-undo"},
		ended:  "cancelled; error saga: cancelled: an operator has had it undone; rollback complete; Shop.Reserve undone; Shop.Reserve undone",
	},
	{
		// An operator has skipped one effect of its child, and has then had the child undone by itself.
		id: "skipped",
		leave: func(s *stage, id string) {
			s.fail(id+".child", "Shop.Reserve")
			complete("reserve lamp; child try reserve anvil, deliver rug")(s, id)
			s.must(s.support().SkipStep(s.ctx, id+".child", "Shop.Reserve", 1, "released by hand"))
			s.awaitEnd(id + ".child")
			undo(s, id+".child")
			s.await(id, history.ChildUndone, 1)
		},
		left:   `complete; output "run1-1, reserve failed"; rollback complete; Shop.Reserve kept; Buy skipped`,
		finish: undo,
		calls:  []string{"Shop.Release(lamp, &{run1-1}, saga: cancelled: an operator has had it undone) key run1-1-undo"},
		ended:  "cancelled; error saga: cancelled: an operator has had it undone; rollback complete; Shop.Reserve undone; Buy skipped",
	},
	{
		id:    "skipped.child",
		left:  "cancelled; error saga: cancelled: an operator has had it undone; rollback complete; skips [{Shop.Reserve released by hand}]; Shop.Reserve skipped; Shop.Deliver undone",
		ended: "cancelled; error saga: cancelled: an operator has had it undone; rollback complete; skips [{Shop.Reserve released by hand}]; Shop.Reserve skipped; Shop.Deliver undone",
	},
	{
		// The rollback of its second step has failed twice and was skipped, and that of its first has failed.
		id: "retried",
		leave: func(s *stage, id string) {
			s.fail(id, "Shop.Release")
			complete("reserve lamp; reserve rug; fail")(s, id)
			s.must(s.support().RetryRollback(s.ctx, id))
			s.awaitEnd(id)
			s.must(s.support().SkipStep(s.ctx, id, "Shop.Reserve", 2, "released by hand"))
			s.awaitEnd(id)
		},
		left:   "errored; error declined with 51; rollback failed; failures [{Shop.Reserve declined with 5}]; skips [{Shop.Reserve released by hand}]; Shop.Reserve undo_failed; Shop.Reserve skipped",
		finish: func(s *stage, id string) { s.must(s.admin.RetryStep(s.ctx, id, "Shop.Reserve", 1)) },
		calls:  []string{"Shop.Release(lamp, &{run1-1}, declined with 51) key run1-1-undo, attempt 2"},
		ended:  "errored; error declined with 51; rollback complete; skips [{Shop.Reserve released by hand}]; Shop.Reserve undone; Shop.Reserve skipped",
	},
	{
		// Its second run has kept the first step, and has left the second one's earlier effect standing.
		id: "restarted",
		leave: func(s *stage, id string) {
			s.buy(id, "reserve lamp; reserve rug; wait; fail")
			s.await(id, history.WaitStarted, 1)
			s.must(s.admin.Terminate(s.ctx, id))
			s.awaitEnd(id)
			s.must(s.support().Restart(s.ctx, id, runtime.FromStep("Shop.Reserve", 2), runtime.Force()))
			s.await(id, history.WaitStarted, 2)
		},
		left:   "waiting; run 2; earlier effects; Shop.Reserve kept; Shop.Reserve kept",
		finish: proceed,
		calls: []string{
			"Shop.Release(rug, &{run2-2}, declined with 51) key run2-2-undo",
			"Shop.Release(lamp, &{run1-1}, declined with 51) key run1-1-undo",
		},
		ended: "errored; run 2; error declined with 51; rollback complete; earlier effects; Shop.Reserve undone; Shop.Reserve undone",
	},
	{
		// It was stuck, has recovered, and was paused and resumed.
		id: "resumed",
		leave: func(s *stage, id string) {
			s.getStuck(id, "reserve lamp; bug; wait")()
			s.must(s.admin.Resume(s.ctx, id))
			s.await(id, history.WaitStarted, 1)
			s.must(errors.Join(s.support().Pause(s.ctx, id), s.support().Resume(s.ctx, id)))
			s.await(id, history.WorkflowResumed, 1)
		},
		left:   "waiting; Shop.Reserve kept",
		finish: proceed,
		ended:  `complete; output "run1-1, now"; Shop.Reserve kept`,
	},
	{
		// It was cancelled while it was stuck, and is rolling back without its code.
		id: "given-up",
		leave: func(s *stage, id string) {
			defer s.getStuck(id, "reserve lamp; bug")()
			awaitHanging := s.hang(id, "Shop.Release")
			s.must(s.client.Cancel(s.ctx, id))
			awaitHanging()
		},
		left:  "rolling_back; error saga: cancelled; Shop.Reserve undoing",
		calls: []string{"Shop.Release(lamp, &{run1-1}, saga: cancelled) key run1-1-undo, from half"},
		ended: "cancelled; error saga: cancelled; rollback complete; Shop.Reserve undone",
	},
	{
		// No worker has seen the order.
		id:    "ordered",
		leave: complete("reserve lamp"),
		afterwards: func(s *stage, id string) {
			s.abandon(id, func(ctx context.Context) error { return s.support().Undo(ctx, id) })
		},
		left:  "rolling_back; Shop.Reserve kept; pending undo_ordered",
		calls: []string{"Shop.Release(lamp, &{run1-1}, saga: cancelled: an operator has had it undone: ticket 7) key run1-1-undo"},
		ended: "cancelled; error saga: cancelled: an operator has had it undone: ticket 7; rollback complete; Shop.Reserve undone",
	},

	// A bulk job has undone one of these three, and was then interrupted.
	{
		id:    "bulk-1",
		leave: complete("reserve lamp"),
		left:  "cancelled; error saga: cancelled: an operator has had it undone: a recall; rollback complete; Shop.Reserve undone",
		ended: "cancelled; error saga: cancelled: an operator has had it undone: a recall; rollback complete; Shop.Reserve undone",
	},
	{
		id:    "bulk-2",
		leave: complete("reserve rug"),
		left:  `complete; output "run1-1"; Shop.Reserve kept`,
		calls: []string{"Shop.Release(rug, &{run1-1}, saga: cancelled: an operator has had it undone: a recall) key run1-1-undo"},
		ended: "cancelled; error saga: cancelled: an operator has had it undone: a recall; rollback complete; Shop.Reserve undone",
	},
	{
		id: "bulk-3",
		leave: func(s *stage, id string) {
			complete("reserve vase")(s, id)
			interruptJob(s, "bulk-1", "bulk-2", id)
		},
		left:   `complete; output "run1-1"; Shop.Reserve kept`,
		finish: func(s *stage, _ string) { finishJob(s) },
		calls:  []string{"Shop.Release(vase, &{run1-1}, saga: cancelled: an operator has had it undone: a recall) key run1-1-undo"},
		ended:  "cancelled; error saga: cancelled: an operator has had it undone: a recall; rollback complete; Shop.Reserve undone",
	},

	// These two were cancelled at the same pace. The second waits for its turn, which has come by the time that a test restores it.
	{
		id:    "first-in-turn",
		leave: waitIn("reserve lamp; wait"),
		left:  "cancelled; error saga: cancelled; rollback complete; Shop.Reserve undone",
		ended: "cancelled; error saga: cancelled; rollback complete; Shop.Reserve undone",
	},
	{
		id: "second-in-turn",
		leave: func(s *stage, id string) {
			waitIn("reserve rug; wait")(s, id)
			paced := s.support().Paced(soon).Client()
			s.must(paced.Cancel(s.ctx, "first-in-turn"))
			s.awaitEnd("first-in-turn")
			s.must(paced.Cancel(s.ctx, id))
			s.await(id, history.OrderPaced, 1)
		},
		afterwards: storeSession, // it concerns no instance, so any situation could have it
		finish:     signOut,
		left:       "waiting; Shop.Reserve kept",
		calls:      []string{"Shop.Release(rug, &{run1-1}, saga: cancelled) key run1-1-undo"},
		ended:      "cancelled; error saga: cancelled; rollback complete; Shop.Reserve undone",
	},
}}

// soon is longer than a recording takes. A test that follows the recording at once has to wait for that long.
const soon = 20 * time.Second

// complete leaves an instance at the end of a plan.
func complete(p shop.Plan) action {
	return func(s *stage, id string) {
		s.buy(id, p)
		s.awaitEnd(id)
	}
}

func undo(s *stage, id string) { s.must(s.admin.Undo(s.ctx, id)) }

func (s *stage) support() *runtime.Admin { return s.admin.As("support", "ticket 7") }

// getStuck starts an instance whose action "bug" panics until mend is called.
func (s *stage) getStuck(id string, p shop.Plan) (mend func()) {
	shop.Broken.Store(id, true)
	s.buy(id, p)
	s.await(id, history.WorkflowStuck, 1)
	return func() { shop.Broken.Delete(id) }
}

// expectOrders checks which events of a history say who has asked for them.
func (s *stage) expectOrders(id, want string) {
	events, err := s.client.History(s.ctx, id)
	s.must(err)
	var got []string
	for _, e := range events {
		if e.By != "" {
			got = append(got, fmt.Sprintf("%s by %s for %s", e.Kind, e.By, e.Reason))
		}
	}
	s.expect("the orders of "+id, fmt.Sprint(got), want)
}

// interruptJob begins a job that undoes the instances, and ends its process after the first.
func interruptJob(s *stage, ids ...string) {
	var targets []bulk.Target
	for _, id := range ids {
		targets = append(targets, bulk.Target{ID: id})
	}
	ctx, interrupt := context.WithCancel(s.ctx)
	defer interrupt()
	jobs := bulk.NewJobs(s.admin)
	options := bulk.Options{By: "support", Reason: "a recall", Rate: 500, Concurrency: 1, Progress: func(bulk.Progress) { interrupt() }}
	runner, err := jobs.Begin(ctx, bulk.Pick(s.admin, targets, bulk.Undo), options, "")
	s.must(err)
	if _, err := runner.Run(ctx); !errors.Is(err, context.Canceled) {
		s.t.Fatalf("the job was not interrupted: %v", err)
	}
	_, err = jobs.Await(s.ctx, runner.ID, nil)
	s.must(err)
}

func finishJob(s *stage) {
	show := func(j bulk.Job) string {
		return fmt.Sprintf("%s by %s for %s at %v/s: %s %v", j.Action, j.By, j.Reason, j.Rate, j.State, j.Counts)
	}
	jobs := bulk.NewJobs(s.admin)
	all, err := jobs.List(s.ctx)
	if s.must(err); len(all) != 1 {
		s.t.Fatalf("the jobs are %+v, want one", all)
	}
	s.expect("the job was left", show(all[0]), "undo by support for a recall at 500/s: interrupted map[not_reached:2 undone:1]")
	runner, err := jobs.Finish(s.ctx, all[0].ID, "another")
	s.must(err)
	_, err = runner.Run(s.ctx)
	s.must(err)
	job, err := jobs.Await(s.ctx, runner.ID, nil)
	s.must(err)
	s.expect("the job ended", show(job), "undo by support for a recall at 500/s: ended map[undone:3]")
}

// A sign-in gives a session that lasts 12 hours. So the stored one has a cookie that was signed as the dashboard signs them, but with a
// distant end.
const sessionToken = "the-token-of-the-fixtures"

var (
	sessionEnd    = time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC)
	sessionCookie = &http.Cookie{Name: "saga_session_FIXTURE", Value: "7258118400.true.d064579b32a89f2bb68d5f538899e1414ed4dcf576cbf43aaf731dbe839bfdd0"}
)

func storeSession(s *stage, _ string) {
	s.must(s.store.BeginSession(s.ctx, sha256.Sum256([]byte(sessionCookie.Value)), time.Until(sessionEnd)))
}

func signOut(s *stage, _ string) {
	site := dashboard.New(s.admin, dashboard.WithToken(sessionToken))
	visit := func(method, path string) string {
		request, response := httptest.NewRequestWithContext(s.ctx, method, "http://localhost"+path, nil), httptest.NewRecorder()
		request.AddCookie(sessionCookie)
		site.ServeHTTP(response, request)
		return http.StatusText(response.Code)
	}
	s.expect("a page in the session", visit(http.MethodGet, "/"), "OK")
	s.expect("the sign-out", visit(http.MethodPost, "/sign-out"), "See Other")
	s.expect("a page after the sign-out", visit(http.MethodGet, "/"), "Unauthorized")
}
