package suite

import (
	"context"
	"encoding/json"
	"errors"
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

// perAccount declares a workflow whose input is an account, of which one instance runs at a time. It notes its id and waits for
// an event, which is empty or names the account with which to continue.
func perAccount(r *rig.Rig) *rig.Workflow {
	wf, a := single(r)
	next := r.Event("Next")
	wf.Key = gen.WholeInput
	wf.Func = func(ctx runtime.Context, _ string) (string, error) {
		_, began := a.Run(ctx)
		account, err := next.Wait(ctx)
		if err = errors.Join(began, err); err != nil || account == "" {
			return "", err
		}
		runtime.Commit(ctx)
		return "", wf.Continue(ctx, account)
	}
	return wf
}

func goOnWith(r *rig.Rig, id, account string) {
	r.T.Helper()
	r.Must(r.Client().Send(r.Ctx, id, "Next", account))
}

// awaitQueuedUnder waits until an instance of the workflow "W" is parked in the line of a key.
func awaitQueuedUnder(r *rig.Rig, id, key string) {
	r.T.Helper()
	r.Until(id+" to wait under "+key, func() bool {
		rows, _ := r.DB().Get(r.Ctx, []string{id})
		return len(rows) == 1 && rows[0].Status == storage.Queued && rows[0].Owner == 0 && rows[0].Epoch > 0 && rows[0].Gate == storage.GateOf("W", key)
	})
	if got := r.Describe(id).ConcurrencyKey; got != key {
		r.T.Errorf("the key of %s is %q, want %q", id, got, key)
	}
}

func TestChildAndDirectStartOnOneAccountDoNotOverlap(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf := perAccount(r)
		parent := r.Workflow("Parent", func(ctx runtime.Context, account string) (string, error) {
			return wf.Child(ctx, account, runtime.WithID("child"))
		})
		wf.Unregistered = true // the parent's worker does not have the child
		r.Worker()
		wf.Unregistered, parent.Unregistered = false, true
		w := r.Worker()
		r.Must(wf.StartWith(r.Client(), "ann", runtime.WithID("direct")))
		r.AwaitEvent("direct", "wait_started Next")
		r.Must(parent.StartWith(r.Client(), "ann", runtime.WithID("parent")))
		awaitQueuedUnder(r, "child", "ann")
		r.Must(wf.StartWith(r.Client(), "bob", runtime.WithID("other")))
		r.AwaitEvent("other", "wait_started Next")

		w.Crash()
		r.Worker()
		r.Must(r.Client().Send(r.Ctx, "sent", "Next", "", wf.OrStart("ann")))
		awaitQueuedUnder(r, "sent", "ann")
		wantBegun(r, "direct", "other")
		goOnWith(r, "direct", "")
		r.AwaitEvent("child", "wait_started Next")
		wantBegun(r, "direct", "other", "child")
		goOnWith(r, "child", "")
		r.Result("parent")
		r.Result("sent")
	})
}

func TestInstanceThatWasCreatedWithoutItsKeyIsCountedUnderIt(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf := perAccount(r)
		older := *wf
		older.Key = ""
		_, err := r.Client().Start(r.Ctx, "W", "ann", runtime.WithID("early")) // no worker has published the workflow
		r.Must(err)
		r.Worker()
		r.AwaitEvent("early", "wait_started Next")
		remote := runtime.NewClient(r.Store())
		r.Must(older.StartWith(remote, "ann", runtime.WithID("keyless")))
		awaitQueuedUnder(r, "keyless", "ann")
		r.Must(older.StartWith(remote, "ann", runtime.WithID("mistaken"), runtime.WithConcurrencyKey("account-ann")))
		awaitQueuedUnder(r, "mistaken", "ann")
		wantBegun(r, "early")

		r.Must(older.StartWith(remote, "", runtime.WithID("empty")))
		r.WantError(r.AwaitStatus("empty", runtime.StatusStuck).Err, nil, "concurrency key of W", "is empty")
		r.Must(remote.Cancel(r.Ctx, "empty"))
		r.WantError(r.Failure("empty"), runtime.ErrCancelled)
		for _, id := range []string{"early", "keyless", "mistaken"} {
			goOnWith(r, id, "")
		}
		r.Result("keyless")
		r.Result("mistaken")
	})
}

func TestEmptyOrDisagreeingKeyIsRefused(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf := perAccount(r)
		parent := r.Workflow("Parent", func(ctx runtime.Context, _ string) (string, error) { return wf.Child(ctx, "") })
		w := r.Worker()
		untyped := func(c runtime.Client, in string, opts ...runtime.StartOption) error {
			_, err := c.Start(r.Ctx, "W", in, opts...)
			return err
		}
		for _, c := range []runtime.Client{r.Client(), runtime.NewClient(r.Store())} {
			for _, start := range []func(runtime.Client, string, ...runtime.StartOption) error{wf.StartWith, untyped} {
				r.WantError(start(c, ""), runtime.ErrInvalid, "the concurrency key of W, which is its input, is empty")
				r.WantError(start(c, "ann", runtime.WithConcurrencyKey("bob")), runtime.ErrInvalid, `"ann" from its input, and "bob"`)
			}
			r.WantError(c.Send(r.Ctx, "i", "Next", "", wf.OrStart("")), runtime.ErrInvalid, "is empty")
		}
		hourly := runtime.Schedule{Name: "s", When: cron.At("0 * * * *", "UTC")}
		r.WantError(gen.Schedule(w.Worker, &wf.Workflow, hourly, "", nil), runtime.ErrInvalid, "is empty")
		wantListed(r, runtime.Filter{})
		r.WantError(r.Failure(parent.Start()), runtime.ErrInvalid, "is empty")
		r.Must(untyped(r.Client(), "ann", runtime.WithConcurrencyKey("ann")))
	})
}

func TestScheduledInstanceTakesItsKeyFromItsInput(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf := perAccount(r)
		wf.Schedules = []runtime.Schedule{{Name: "s", When: cron.At("1 * * * *", "UTC")}}
		r.Worker()
		wf.Start()
		time.Sleep(2 * time.Minute)
		awaitQueuedUnder(r, "s/2000-01-01T00:01:00Z", "in")
	})
}

func TestUntypedClientFindsTheKeyInTheJSON(t *testing.T) {
	type (
		holder struct {
			Name string `json:"holder_name" saga:"was=owner"`
		}
		input struct {
			holder
			Number int64 `json:"number,omitempty"`
			Quoted int64 `json:"quoted,string"`
		}
	)
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		r.WorkerWith(func(w *runtime.Worker) {
			for _, field := range []string{"Name", "Number", "Quoted"} {
				gen.Register(w, &gen.Workflow{Name: field, Key: field, Concurrency: 1}, func(runtime.Context, input) (string, error) { return "", nil })
			}
		}).Stop() // so that the keys are the client's
		for _, c := range []struct{ workflow, input, want string }{
			{"Name", `{"holder_name":"ann"}`, "ann"},
			{"Name", `{"HOLDER_NAME":"b\u006fb"}`, "bob"},
			{"Name", `{"owner":"cy"}`, "cy"},
			{"Number", `{"number":9007199254740993}`, "9007199254740993"},
			{"Number", `{}`, "0"},
			{"Quoted", `{"quoted":"-7"}`, "-7"},
		} {
			results, err := r.Admin().StartBatch(r.Ctx, c.workflow, []runtime.StartRequest{{Input: json.RawMessage(c.input)}})
			r.Must(err)
			r.Must(results[0].Err)
			if got := r.Describe(results[0].ID).ConcurrencyKey; got != c.want {
				t.Errorf("the key %s of %s is %q, want %q", c.workflow, c.input, got, c.want)
			}
		}
		_, err := r.Client().Start(r.Ctx, "Name", map[string]any{"number": 1})
		r.WantError(err, runtime.ErrInvalid, "the field Name of its input, is empty")
	})
}

func TestContinuingWithAnotherKeyChangesLinesAndWithTheSameKeepsTheSlot(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf := perAccount(r)
		r.Worker()
		for _, start := range [][2]string{{"mover", "ann"}, {"holder", "bob"}} {
			r.Must(wf.StartWith(r.Client(), start[1], runtime.WithID(start[0])))
			r.AwaitCall(start[0], 1)
		}
		r.Must(wf.StartWith(r.Client(), "ann", runtime.WithID("next")))
		goOnWith(r, "mover", "ann")
		r.AwaitCall("mover", 2)
		goOnWith(r, "mover", "bob")
		r.AwaitCall("next", 1)
		awaitQueuedUnder(r, "mover", "bob")
		wantBegun(r, "mover", "holder", "mover", "next")
		goOnWith(r, "holder", "")
		r.AwaitCall("mover", 3)
	})
}

func TestChildWhoseAncestorsHoldAllTheSlotsOfItsKeyFails(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := perAccount(r)
		between := r.Workflow("Between", func(ctx runtime.Context, in string) (string, error) { return wf.Child(ctx, in) })
		wf.Func = func(ctx runtime.Context, account string) (string, error) {
			if ctx.ParentID() != "" {
				return "ran", nil
			}
			if _, err := wf.Child(ctx, "bob"); err != nil {
				return "", errBoom
			}
			if _, err := wf.Child(ctx, account, runtime.Detached(), runtime.WithID("detached")); err != nil {
				return "", errBoom
			}
			return between.Child(ctx, account)
		}
		r.Worker()
		r.WantError(r.Failure(wf.Start(runtime.WithID("top"))), nil, "would wait for ever", `["top"]`, `the key "in"`)
		if got := r.Result("detached"); got != "ran" {
			t.Errorf("the detached child has returned %q", got)
		}
	})
}

// starvedStore shares a pool that has no connection to spare, so only calls in the application's transaction get through.
type starvedStore struct {
	storage.Store
	storage.Joiner
}

func (starvedStore) Definition(ctx context.Context, _ string) ([]byte, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestStartInTxLeavesTheKeyToTheWorkerIfNoConnectionIsFree(t *testing.T) {
	rig.MySQL(t, func(t *testing.T, r *rig.Rig) {
		s := newShop(r)
		s.wf.Key, s.wf.Concurrency = gen.WholeInput, 1
		s.client = runtime.NewClient((*store.Store)(hub.NewHandle(starvedStore{r.DB(), r.DB().(storage.Joiner)})))
		r.Worker()
		tx := s.order()
		r.Must(errors.Join(s.start("i", "ann", runtime.InTx(tx)), tx.Commit()))
		r.AwaitCall("began i", 1)
		if key := r.Describe("i").ConcurrencyKey; key != "ann" {
			t.Errorf("the key is %q", key)
		}
	})
}
