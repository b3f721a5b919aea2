package suite

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

// refund is one package's workflow named Refund. It runs a step whose durable name is the same in every package, waits
// for Proceed if its id begins with "waits", and returns the package's name.
type refund[In any] struct {
	r  *rig.Rig
	wf *gen.Workflow
}

func newRefund[In any](r *rig.Rig, pkg string) refund[In] {
	own := &gen.Event{Name: pkg, Type: reflect.TypeFor[string]()}
	return refund[In]{r, &gen.Workflow{Name: "Refund", Package: pkg, Events: []*gen.Event{proceed, own}}}
}

func (p refund[In]) register(w *runtime.Worker) {
	step := &gen.Step{Name: "Pay", Rollback: &gen.Step{Name: "Unpay"}}
	note := func(ctx context.Context, a *gen.Args) (any, error) {
		if info := runtime.Step(ctx); a.Err() == nil {
			p.r.Note("%s %s %s", p.wf.Package, info.Name, info.InstanceID)
		}
		return nil, a.Err()
	}
	gen.Register(w, p.wf, func(ctx runtime.Context, _ In) (string, error) {
		_, err := gen.Call[gen.None](ctx, step, nil)
		if err == nil && strings.HasPrefix(ctx.InstanceID(), "waits") {
			_, err = gen.Wait[string](ctx, proceed, nil)
		}
		return p.wf.Package, err
	}, []gen.Handler{gen.Forward(step, note), gen.Undo(step, note)})
}

// wrapped is a user's own Client, which passes on only the arguments.
type wrapped struct{ runtime.Client }

func (p refund[In]) start(c runtime.Client, id string, in In) error {
	_, err := gen.Start[string](p.r.Ctx, wrapped{c}, p.wf, in, []runtime.StartOption{runtime.WithID(id)})
	return err
}

func TestNamesakesEachRunTheirOwnInstancesThoughTheInputsFitBoth(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		cards, loyalty := newRefund[original](r, "cards"), newRefund[original](r, "loyalty")
		clients := []runtime.Client{r.WorkerWith(cards.register).Client(), r.WorkerWith(loyalty.register).Client(), runtime.NewClient(r.Store())}
		owners := map[string]string{}
		for i := range 12 {
			p := []refund[original]{cards, loyalty}[i%2]
			id := fmt.Sprint("waits-", i)
			owners[id] = p.wf.Package
			r.Must(p.start(clients[i%3], id, original{25}))
			r.Must(clients[2].Send(r.Ctx, id, "Proceed", ""))
		}
		for id, owner := range owners {
			if got := r.Result(id); got != owner || !slices.Contains(r.Calls(), owner+" Pay "+id) {
				t.Errorf("%s of %s was run by %s", id, owner, got)
			}
			if lines := rig.Lines(r.History(id)); slices.Contains(lines, "workflow_stuck") {
				t.Errorf("the history of %s is %q", id, lines)
			}
		}
		workflows, err := r.Admin().Workflows(r.Ctx)
		if r.Must(err); len(r.Calls()) != 12 || !slices.Equal(workflows[0].Clash, []string{"cards", "loyalty"}) {
			t.Errorf("the calls are %q, and the clash is %q", r.Calls(), workflows[0].Clash)
		}
		if !strings.Contains(r.Logs(), "package=loyalty others=cards") {
			t.Error("the clash was not logged")
		}

		r.WantError(loyalty.start(clients[2], "waits-0", original{25}), runtime.ErrAlreadyExists, "Refund in cards")
		results, err := r.Admin().StartBatch(r.Ctx, "Refund", []runtime.StartRequest{{Input: json.RawMessage(`{"Cents":1}`)}})
		r.Must(err)
		r.WantError(results[0].Err, runtime.ErrInvalid, "cards and loyalty")
	})
}

func TestAStartByNameGoesToTheNamesakeThatItsInputFits(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		r.WorkerWith(newRefund[original](r, "cards").register)
		r.WorkerWith(newRefund[renamed](r, "loyalty").register)
		for range 2 {
			for owner, input := range map[string]json.RawMessage{"cards": []byte(`{"Cents":1}`), "loyalty": []byte(`{"Amount":1}`)} {
				id, err := runtime.NewClient(r.Store()).Start(r.Ctx, "Refund", input)
				r.Must(err)
				results, err := r.Admin().StartBatch(r.Ctx, "Refund", []runtime.StartRequest{{Input: input}})
				r.Must(err)
				if byName, inBatch := r.Result(id), r.Result(results[0].ID); byName != owner || inBatch != owner {
					t.Errorf("%s was run by %s and by %s", input, byName, inBatch)
				}
			}
		}
	})
}

func TestAStartOfFormat1WaitsForTheNamesakeThatItsInputFits(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		cards := newRefund[original](r, "cards")
		w := r.WorkerWith(cards.register)
		r.Must(cards.start(r.Client(), "first", original{25}))
		r.Result("first")
		w.Stop()
		r.WorkerWith(newRefund[renamed](r, "loyalty").register)
		startAsFormat1(r, "old", "Refund", `{"Cents":25}`)
		r.WantError(r.AwaitStatus("old", runtime.StatusStuck).Err, nil, "fits the Refund in cards")
		r.WorkerWith(cards.register)
		if got := r.Result("old"); got != "cards" {
			t.Errorf("it was run by %s", got)
		}
	})
}

func TestANamesakeTouchesNoInstanceThatDoesNotFitItWhileTheOwnerIsAway(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		cards := newRefund[original](r, "cards")
		w := r.WorkerWith(cards.register)
		r.Must(cards.start(r.Client(), "waits", original{25}))
		r.AwaitEvent("waits", "wait_started Proceed")
		w.Stop()
		r.WorkerWith(newRefund[renamed](r, "loyalty").register)

		remote := runtime.NewClient(r.Store())
		r.Must(remote.Send(r.Ctx, "waits", "cards", ""))
		r.WantError(remote.Send(r.Ctx, "waits", "loyalty", ""), runtime.ErrInvalid, "it takes Proceed, cards")
		r.Must(remote.Cancel(r.Ctx, "waits"))
		r.WantError(r.AwaitStatus("waits", runtime.StatusStuck).Err, nil, "Refund in cards, which has no worker", `saga:"was=Cents"`)

		r.WorkerWith(cards.register)
		r.AwaitFailure("waits")
		r.WantCalls("cards Pay waits", "cards Unpay waits")
	})
}

func TestAMovedPackageTakesOverOnceTheOldOneHasNoWorker(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		before, after := newRefund[original](r, "before"), newRefund[extended](r, "after")
		w := r.WorkerWith(before.register)
		r.Must(before.start(r.Client(), "waits", original{25}))
		r.AwaitEvent("waits", "wait_started Proceed")
		r.WorkerWith(after.register)
		w.Crash()

		r.Must(after.start(r.Client(), "waits", extended{25, 0}))
		r.Must(before.start(r.Client(), "late", original{25}))
		r.Must(r.Client().Send(r.Ctx, "waits", "Proceed", ""))
		if waited, late := r.Result("waits"), r.Result("late"); waited != "after" || late != "after" {
			t.Errorf("they were run by %s and %s", waited, late)
		}
	})
}

func TestChildrenAndLaterRunsStayWithTheirPackage(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		cards := newRefund[original](r, "cards")
		r.WorkerWith(cards.register)
		r.WorkerWith(func(w *runtime.Worker) {
			newRefund[original](r, "loyalty").register(w)
			gen.Register(w, &gen.Workflow{Name: "Parent", Package: "loyalty"}, func(ctx runtime.Context, _ gen.None) (string, error) {
				if _, err := gen.Child[string](ctx, cards.wf, original{25}, []runtime.ChildOption{runtime.WithID("child")}); err != nil {
					return "", err
				}
				runtime.Commit(ctx)
				return "", gen.Continue(ctx, cards.wf, original{25})
			})
		})
		id, err := r.Client().Start(r.Ctx, "Parent", nil, runtime.WithID("parent"))
		r.Must(err)
		r.Result(id)
		r.Must(r.Admin().Restart(r.Ctx, id))
		r.Result(id)
		r.WantCalls("cards Pay child", "cards Pay parent", "cards Pay parent")
	})
}
