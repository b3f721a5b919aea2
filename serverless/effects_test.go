package serverless_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/serverless"
)

// shop runs examples/definitions/order-saga, beside the rig's workflows. Each of the functions that it is given fails once.
func shop(r *rig.Rig, failing ...string) {
	defs := load(r.T, "../examples/definitions/order-saga/order.sw.yaml", serverless.WithFunc("script", func(_ context.Context, c serverless.Call) (any, error) {
		isFirst := !slices.Contains(r.Calls(), c.Function)
		if r.Note("%s", c.Function); isFirst && slices.Contains(failing, c.Function) {
			return nil, runtime.NonRetryable(fmt.Errorf("%s is down", c.Function))
		}
		return map[string]bool{c.Function: true}, nil
	}))
	r.WorkerWith(func(w *runtime.Worker) {
		r.Register(w)
		r.Must(defs.Register(w))
	})
}

// order runs an order to its end.
func order(r *rig.Rig) string {
	id, err := r.Client().Start(r.Ctx, "order", struct{}{})
	r.Must(err)
	awaitEnd(r, id)
	return id
}

func awaitEnd(r *rig.Rig, id string) {
	r.Until("the end of "+id, func() bool { return r.Describe(id).Status.Ended() })
	r.AwaitParked(id)
}

func effectsOf(r *rig.Rig, id string) []string {
	return lists.Map(r.Describe(id).Effects, func(e runtime.Effect) string { return fmt.Sprint(e.Step, " ", e.State) })
}

func wantEffects(r *rig.Rig, id string, want ...string) {
	r.T.Helper()
	if got := effectsOf(r, id); !slices.Equal(got, want) {
		r.T.Errorf("the effects of %s are %q, want %q", id, got, want)
	}
}

func wantUnsettled(r *rig.Rig, want int) {
	r.T.Helper()
	page, err := r.Admin().List(r.Ctx, runtime.Filter{Unsettled: true}, "", 10)
	if r.Must(err); len(page.Instances) != want {
		r.T.Errorf("these are listed as unsettled, want %d: %+v", want, page.Instances)
	}
}

func TestEffectsOfADefinitionAreItsStatesThatHaveACompensation(t *testing.T) {
	for name, c := range map[string]struct {
		failing, want []string
		unsettled     int
	}{
		"sold":               {nil, []string{"Reserve kept", "Charge kept"}, 0},
		"compensated":        {[]string{"ship"}, []string{"Reserve undone", "Charge undone"}, 0},
		"handled error":      {[]string{"charge"}, []string{"Reserve undone", "Charge left"}, 1},
		"unhandled error":    {[]string{"reserve"}, []string{"Reserve left"}, 1},
		"compensation fails": {[]string{"ship", "refund"}, []string{"Reserve left", "Charge undo_failed"}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
				shop(r, c.failing...)
				id := order(r)
				wantEffects(r, id, c.want...)
				wantUnsettled(r, c.unsettled)
				r.WantError(r.Admin().Undo(r.Ctx, id), runtime.ErrRefused, "it is a definition")
			})
		})
	}
}

// copyAsFormat1 stores an ended instance again as a release of format 1 would have, whose marks do not name a compensating state.
func copyAsFormat1(r *rig.Rig, id string) string {
	exported, err := r.Admin().Export(r.Ctx, id)
	r.Must(err)
	_, events, err := history.Import(exported)
	r.Must(err)
	for i := range events {
		if e := &events[i]; e.Flags.Has(history.Marked) {
			e.Undo, e.N, e.Flags = "", 0, history.Marked
		}
	}
	w, err := instance.Creation("old", instance.Token(), events, nil)
	r.Must(err)
	w.Status, w.Hold, w.Summary = storage.Complete, storage.Retire, storage.Summary{Rollback: storage.RollbackComplete}
	_, err = r.DB().Write(r.Ctx, []storage.Write{w})
	r.Must(err)
	return w.ID
}

func TestRestartNeverShipsAnOrderThatWasRefunded(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		shop(r, "ship")
		id, admin := order(r), r.Admin()
		for _, id := range []string{id, copyAsFormat1(r, id)} {
			wantEffects(r, id, "Reserve undone", "Charge undone")
			for _, step := range []string{"ship", "refund", "release"} {
				r.WantError(admin.Restart(r.Ctx, id, runtime.FromStep(step, 1)), runtime.ErrRefused, "was compensated")
				r.WantError(admin.Restart(r.Ctx, id, runtime.FromStep(step, 1), runtime.Force()), runtime.ErrRefused, "was compensated")
			}
		}
		r.Must(admin.Restart(r.Ctx, id))
		awaitEnd(r, id)
		r.WantCalls("reserve", "charge", "ship", "refund", "release", "reserve", "charge", "ship")
		wantEffects(r, id, "Reserve kept", "Charge kept")
	})
}

func TestRestartRepeatsACompensationThatHasFailedOnlyIfForced(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		shop(r, "ship", "refund")
		id, admin := order(r), r.Admin()
		r.WantError(admin.Restart(r.Ctx, id, runtime.FromStep("refund", 1)), runtime.ErrRefused)
		r.Must(admin.Restart(r.Ctx, id, runtime.FromStep("refund", 1), runtime.Force()))
		awaitEnd(r, id)
		r.WantCalls("reserve", "charge", "ship", "refund", "refund", "release")
	})
}

func TestStateThatIsLeftIsSettledByASkip(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		shop(r, "charge")
		id, admin := order(r), r.Admin()
		r.WantError(admin.Delete(r.Ctx, id), runtime.ErrRefused, "Charge may still stand")
		r.WantError(admin.SkipStep(r.Ctx, id, "Reserve", 1, "why"), runtime.ErrRefused, "is undone")
		r.Must(admin.SkipStep(r.Ctx, id, "Charge", 1, "it never arrived"))
		awaitEnd(r, id)
		wantEffects(r, id, "Reserve undone", "Charge skipped")
		if reason := r.Describe(id).Detail(1).Err; reason == nil || reason.Error() != "it never arrived" {
			t.Errorf("the reason is %v", reason)
		}
		wantUnsettled(r, 0)
		r.WantError(admin.Restart(r.Ctx, id), runtime.ErrRefused, "was skipped")
		r.Must(admin.Delete(r.Ctx, id))
	})
}

// failAfterOrder declares a workflow that has a step, runs an order as its child, and fails.
func failAfterOrder(r *rig.Rig) *rig.Workflow {
	hold := r.Step("Hold")
	return r.Workflow("Parent", func(ctx runtime.Context, _ string) (string, error) {
		_, _ = hold.Run(ctx)
		_, _ = gen.Child[json.RawMessage](ctx, &gen.Workflow{Name: "order"}, struct{}{}, []runtime.ChildOption{runtime.WithID("child")})
		return "", errors.New("the parent fails")
	})
}

func TestParentDoesNotShowAsUndoneADefinitionThatWasNeverCompensated(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		parent := failAfterOrder(r)
		shop(r)
		id, admin := parent.Start(), r.Admin()
		awaitEnd(r, id)
		r.WantCalls("Hold", "reserve", "charge", "ship", "undo Hold")
		wantEffects(r, id, "Hold undone", "order left")
		wantUnsettled(r, 1)
		r.WantError(admin.UndoStep(r.Ctx, id, "order", 1), runtime.ErrRefused, "has done all that it can")
		r.Must(admin.SkipStep(r.Ctx, id, "order", 1, "returned by hand"))
		awaitEnd(r, id)
		wantEffects(r, id, "Hold undone", "order skipped")
		wantUnsettled(r, 0)
	})
}

func TestParentHearsThatWhatItsChildHasLeftIsSettled(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		parent := failAfterOrder(r)
		shop(r, "reserve")
		id := parent.Start()
		awaitEnd(r, id)
		wantEffects(r, id, "Hold undone", "order left")
		r.Must(r.Admin().SkipStep(r.Ctx, "child", "Reserve", 1, "it has expired"))
		time.Sleep(time.Minute)
		wantEffects(r, id, "Hold undone", "order skipped")
		wantUnsettled(r, 0)
	})
}
