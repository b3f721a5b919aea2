package dashboard_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/internal/test/depot"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// program uses the API of a real database, whose worker writes each real effect to a ledger.
type program struct {
	*visitor
	*depot.Depot
	store *store.Store
	stop  func() // the worker
}

// eachProgram runs a test on SQLite and on MySQL.
func eachProgram(t *testing.T, test func(*program)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, source string) {
		p := &program{Depot: depot.New(), store: testdb.Open(t, source)}
		p.visitor = p.as(t, dashboard.User{Name: "ann", May: dashboard.Actions()})
		p.work()
		test(p)
	})
}

func (p *program) as(t *testing.T, user dashboard.User) *visitor {
	return visit(t, dashboard.New(runtime.NewAdmin(p.store), dashboard.WithUser(func(*http.Request) (dashboard.User, bool) { return user, true })), home)
}

func (p *program) work() {
	w := runtime.NewWorker(p.store, quiet, runtime.WithLease(time.Minute))
	p.Register(w)
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- w.Run(ctx) }()
	p.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-stopped; err != nil {
			p.t.Error(err)
		}
	})
	p.t.Cleanup(p.stop)
	p.until(func() bool {
		return strings.Contains(p.read("workers"), "Fulfil") && strings.Contains(p.read("workflows"), "Fulfil")
	})
}

// until is for what the API gives no signal of.
func (p *program) until(holds func() bool) {
	p.t.Helper()
	for began := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > 5*time.Minute {
			p.t.Fatal("gave up waiting")
		}
	}
}

func (p *program) read(address string) string {
	p.t.Helper()
	return p.call(http.MethodGet, address, "").is(http.StatusOK).body
}

func (p *program) post(address, body string) string {
	p.t.Helper()
	return p.call(http.MethodPost, address, body).is(http.StatusOK).body
}

// refuses checks that a POST fails with the status, and that its answer has the text.
func (p *program) refuses(status int, text, address, body string) {
	p.t.Helper()
	if got := p.call(http.MethodPost, address, body).is(status).body; !strings.Contains(got, text) {
		p.t.Errorf("POST %s with %s lacks %q: %s", address, body, text, got)
	}
}

// order starts orders, and waits for their ends.
func (p *program) order(input string, ids ...string) {
	p.t.Helper()
	for _, id := range ids {
		p.post("instances", fmt.Sprintf(`{"workflow": "Fulfil", "id": %q, "input": %s}`, id, input))
	}
	for _, id := range ids {
		p.rest(id)
	}
}

func (p *program) rest(id string) (i wire.Instance) {
	p.t.Helper()
	p.until(func() bool {
		i = decode[wire.Instance](p.read("instance?id=" + id))
		return i.Status.Ended() && len(i.Pending) == 0
	})
	return i
}

// agrees checks the ledger of an instance that is at rest, and the states that the API gives its effects.
func (p *program) agrees(id, ledger, states string) {
	p.t.Helper()
	described := lists.Map(p.rest(id).Effects, func(e wire.Effect) string { return string(e.State) })
	if got := p.Ledger(id); !slices.Equal(got, strings.Fields(ledger)) || !slices.Equal(described, strings.Fields(states)) {
		p.t.Errorf("%s has the ledger %v and the effects %v, want [%s] and [%s]", id, got, described, ledger, states)
	}
}

// job selects instances for a request, and returns the body that begins the job.
func (p *program) job(request map[string]any, more ...any) (string, wire.Selection) {
	p.t.Helper()
	selection := decode[wire.Selection](p.post("selection", string(must(json.Marshal(request)))))
	request["instances"] = selection.Instances
	for pair := range slices.Chunk(more, 2) {
		request[fmt.Sprint(pair[0])] = pair[1]
	}
	return string(must(json.Marshal(request))), selection
}

// outcomes begins a job, and returns its outcomes once it is over.
func (p *program) outcomes(body string) string {
	p.t.Helper()
	j := decode[wire.Job](p.post("jobs", body))
	for !j.IsOver {
		j = decode[wire.Job](p.read("job?wait_seconds=60&id=" + j.ID))
	}
	return fmt.Sprint(j.Outcomes)
}

func TestTheAPIHoldsAnActionToItsStepAndItsRevision(t *testing.T) {
	eachProgram(t, func(p *program) {
		p.Break("Dispatch", "no courier")
		p.Break("Refund", "503")
		p.Break("Release", "the warehouse is shut")
		p.order(`{}`, "a")
		stale := fmt.Sprintf(`{"reason": "stale", "revision": %q}`, p.rest("a").Revision)
		p.Mend("Refund")
		p.post("instance/retry-rollback?id=a", `{"step": "Depot.Charge"}`)
		p.agrees("a", "Reserve Charge Pack Unpack Refund", "undo_failed undone undone")
		p.refuses(http.StatusConflict, "is undone", "instance/skip-rollback?id=a", `{"step": "Depot.Charge", "count": 1, "reason": "by hand"}`)
		for _, action := range []string{"skip-rollback", "retry-rollback", "restart", "delete", "undo"} {
			p.refuses(http.StatusConflict, `"code":"changed"`, "instance/"+action+"?id=a", stale)
		}
		for body, text := range map[string]string{`{"step": ""}`: "step is empty", `{"count": 1}`: "goes with step", `{"revision": ""}`: "revision is empty", `{"stp": "x"}`: "stp"} {
			p.refuses(http.StatusBadRequest, text, "instance/undo?id=a", body)
		}

		p.post("instance/skip-rollback?id=a", `{"step": "Depot.Reserve", "reason": "ticket 7"}`)
		p.agrees("a", "Reserve Charge Pack Unpack Refund", "skipped undone undone")
		if page := decode[wire.Page](p.read("instances?skipped=true&id_prefix=+a")); len(page.Instances) != 1 || !page.Instances[0].Skipped || p.rest("a").Effects[0].Reason != "ticket 7" {
			p.t.Errorf("the skipped instances are %+v", page)
		}
		p.refuses(http.StatusConflict, "Depot.Reserve", "instance/restart?id=a", "")
		p.refuses(http.StatusConflict, "Depot.", "instance/restart?id=a", `{"from_step": "Depot.Dispatch", "force": true}`)
		p.Mend("Dispatch")
		p.post("instance/restart?id=a", `{"force": true}`)
		p.agrees("a", "Reserve Charge Pack Unpack Refund Reserve Charge Pack Dispatch", "kept kept kept")
		if earlier := p.read("instance/history?id=+a+&run=1"); !strings.Contains(earlier, `"by":"ann","reason":"ticket 7"`) {
			p.t.Errorf("the first run is %s", earlier)
		}
		p.call(http.MethodGet, "instance?id=a&run=3", "").is(http.StatusNotFound)
		p.refuses(http.StatusNotFound, "not_found", "instance/delete?id=+a", "")
	})
}

func TestTheAPIUndoesWhatItHasPlannedAndShowsWhatIsPending(t *testing.T) {
	eachProgram(t, func(p *program) {
		p.order(`{"child": "box"}`, "a")
		if again := p.post("instances", `{"workflow": "Fulfil", "id": "a", "input": {"child": "box"}}`); !decode[wire.Started](again).Existed {
			p.t.Errorf("a repeated start gets %s", again)
		}
		if w := decode[wire.WorkflowInfo](p.read("workflow?name=Fulfil")); !strings.Contains(string(w.ExampleInput), `"cents":0`) || string(w.Events[0].Example) != `{"by":""}` {
			p.t.Errorf("the examples are %s and %s", w.ExampleInput, w.Events[0].Example)
		}
		plan := lists.Map(decode[wire.UndoPlan](p.read("instance/undo-plan?id=a")).Rollbacks, func(r wire.PlannedRollback) string { return r.ID + " " + r.Handler })
		if want := []string{"box Depot.Unpack", "a Depot.Refund", "a Depot.Release"}; !slices.Equal(plan, want) {
			p.t.Errorf("the plan is %q, want %q", plan, want)
		}
		p.stop()
		p.post("instance/undo?id=a", `{"reason": "returned"}`)
		if i := decode[wire.Instance](p.read("instance?id=a")); len(i.Pending) != 1 || i.Pending[0].By != "ann" || i.Pending[0].Reason != "returned" || !i.NoWorker {
			p.t.Errorf("pending is %+v, and no_worker is %v", i.Pending, i.NoWorker)
		}
		p.work()
		p.agrees("a", "Reserve Charge Dispatch Refund Release", "undone undone undone")
		p.agrees("box", "Pack Unpack", "undone")
	})
}

func TestTheAPIActsOnOneCauseAndOnlyOnWhatWasSelected(t *testing.T) {
	eachProgram(t, func(p *program) {
		p.LoseReplies("Charge")
		p.order(`{"on_credit": true}`, "lost-1", "lost-2", "settled")
		p.Break("Charge", "the card is blocked")
		p.order(`{"on_credit": true}`, "blocked")
		p.refuses(http.StatusConflict, "may still stand", "instance/delete?id=lost-1", "")
		o := decode[wire.Overview](p.read("overview"))
		if len(o.Troubles) != 0 || len(o.Unsettled) != 1 || len(o.Unsettled[0].Causes) != 2 {
			p.t.Fatalf("the overview is %+v", o)
		}
		undo, selection := p.job(map[string]any{"action": "undo", "unsettled": true, "filter": o.Unsettled[0].Causes[0].Filter}, "key", "once")
		if want := []wire.HandlerCalls{{Handler: "Depot.Refund", Step: "Depot.Charge", Calls: 3}}; !slices.Equal(selection.Preview.Handlers, want) {
			p.t.Errorf("the preview is %+v", selection.Preview)
		}

		p.post("instance/skip-rollback?id=settled", `{"step": "Depot.Charge", "reason": "by hand"}`)
		p.LoseReplies("Charge")
		p.order(`{"on_credit": true}`, "late")
		p.Intercept("Refund", func(id string) error { return map[string]error{"lost-2": errors.New("503")}[id] })
		p.as(p.t, dashboard.User{May: []dashboard.Action{dashboard.ActionCancel}}).call(http.MethodPost, "jobs", undo).is(http.StatusForbidden)
		for range 2 { // the key makes the second the same job
			if got := p.outcomes(undo); got != "map[changed:1 failed_again:1 undone:1]" {
				p.t.Errorf("the outcomes are %s", got)
			}
		}
		p.agrees("lost-1", "Reserve Charge Pack Dispatch Refund", "kept undone kept")
		p.agrees("lost-2", "Reserve Charge Pack Dispatch", "kept undo_failed kept")
		p.agrees("late", "Reserve Charge Pack Dispatch", "kept left kept")
		jobs := decode[wire.Jobs](p.read("jobs")).Jobs
		failed := decode[wire.Job](p.read("job?outcome=failed_again&id=" + jobs[0].ID)).Instances
		if len(jobs) != 1 || jobs[0].By != "ann" || len(failed) != 1 || failed[0].ID != "lost-2" || failed[0].Message != "503" {
			p.t.Errorf("the jobs are %+v, and %+v have failed", jobs, failed)
		}

		p.call(http.MethodGet, "instances?status=complete&id-prefix=x", "").is(http.StatusBadRequest)
		for body, text := range map[string]string{
			`{"action": "delete", "filter": "status=complete&id-prefix=x"}`:         "id-prefix",
			`{"action": "delete", "filter": "id_prefix="}`:                          "filter is empty",
			`{"action": "cancel", "filter": "status=paused", "step": "Depot.Pack"}`: "does not take",
			`{"action": "explode", "filter": "status=paused"}`:                      "is not an action",
		} {
			p.refuses(http.StatusBadRequest, text, "selection", body)
		}
		p.refuses(http.StatusBadRequest, "instances is empty", "jobs", `{"action": "delete", "filter": "status=complete"}`)
		p.refuses(http.StatusBadRequest, "revision", "jobs", `{"action": "delete", "instances": [{"id": "lost-1"}]}`)
		p.refuses(http.StatusBadRequest, "needs a reason", "jobs", `{"action": "skip-rollback", "instances": [{"id": "late", "revision": "r"}]}`)
	})
}

func TestTheAPIStopsAPacedJobAndFinishesOneThatWasInterrupted(t *testing.T) {
	eachProgram(t, func(p *program) {
		p.order(`{}`, "a", "b", "c")
		slow, _ := p.job(map[string]any{"action": "undo", "filter": "status=complete"}, "rate", 0.001)
		id := decode[wire.Job](p.post("jobs", slow)).ID
		p.until(func() bool { return slices.Contains(p.Ledger("c"), "Release") })
		p.as(p.t, dashboard.User{May: []dashboard.Action{dashboard.ActionCancel}}).call(http.MethodPost, "job/stop?id="+id, "").is(http.StatusForbidden)
		p.as(p.t, dashboard.User{Name: "bo", May: dashboard.Actions()}).call(http.MethodPost, "job/stop?id="+id, "").is(http.StatusOK)
		if j := decode[wire.Job](p.read("job?wait_seconds=60&id=" + id)); j.State != bulk.Stopped || j.StoppedBy != "bo" || j.Outcomes[bulk.NotReached] != 2 {
			p.t.Errorf("the job is %+v", j)
		}
		p.refuses(http.StatusConflict, "interrupted", "job/finish?id="+id, "")

		id = interruptedJob(p.t, runtime.NewAdmin(p.store), runtime.Filter{Workflow: "Fulfil"}, bulk.Undo)
		p.post("job/finish?id="+id, "")
		if j := decode[wire.Job](p.read("job?wait_seconds=60&id=" + id)); j.FinishedBy != "ann" || j.Outcomes[bulk.Undone] != 2 {
			p.t.Errorf("the job is %+v", j)
		}
		p.agrees("a", "Reserve Charge Pack Dispatch Unpack Refund Release", "undone undone undone")
	})
}

// interruptedJob returns the id of a job whose process has ended before its first order.
func interruptedJob(t *testing.T, admin *runtime.Admin, f runtime.Filter, action bulk.Action) string {
	runner := must(bulk.NewJobs(admin).Begin(t.Context(), must(bulk.Select(t.Context(), admin, f, action)), bulk.Options{}, ""))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := runner.Run(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("the job ends with %v", err)
	}
	return runner.ID
}
