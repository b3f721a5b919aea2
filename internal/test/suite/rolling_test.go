package suite

import (
	"encoding/json"
	"errors"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

// awaitsPayment returns a build of a workflow that waits an hour for a Paid of type T and returns it. It also lists the
// other events.
func awaitsPayment[T any](others ...string) func(*runtime.Worker) {
	paid := &gen.Event{Name: "Paid", Type: reflect.TypeFor[T](), Timeout: time.Hour}
	wf := &gen.Workflow{Name: "W", Package: "example.com/shop", Events: []*gen.Event{paid}}
	for _, name := range others {
		wf.Events = append(wf.Events, &gen.Event{Name: name, Type: reflect.TypeFor[string]()})
	}
	return func(w *runtime.Worker) {
		gen.Register(w, wf, func(ctx runtime.Context, _ gen.None) (T, error) { return gen.Wait[T](ctx, paid, nil) })
	}
}

func startWaiting(r *rig.Rig) string {
	id, err := r.Client().Start(r.Ctx, "W", nil)
	r.Must(err)
	r.AwaitEvent(id, "wait_started Paid")
	return id
}

func TestSendersAreCheckedAgainstAllLiveWorkersWhicheverStartedLast(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		newer := r.WorkerWith(awaitsPayment[extended]("Express"))
		older := r.WorkerWith(awaitsPayment[original]())
		remote := runtime.NewClient(r.Store())
		for _, c := range []runtime.Client{remote, older.Client()} {
			id := startWaiting(r)
			r.Must(c.Send(r.Ctx, id, "Express", ""))
			r.Must(c.Send(r.Ctx, id, "Paid", extended{25, 3}))
			r.WantError(c.Send(r.Ctx, id, "Paid", renamed{25}), runtime.ErrInvalid, `unknown field "Amount"`)
			r.WantError(c.Send(r.Ctx, id, "Other", ""), runtime.ErrInvalid, "it takes Express, Paid")
		}
		if workflows, err := r.Admin().Workflows(r.Ctx); err != nil || len(workflows[0].Events) != 2 || workflows[0].Clash != nil {
			t.Errorf("the workflows are %+v, %v", workflows, err)
		}

		id := startWaiting(r)
		newer.Stop()
		r.WantError(remote.Send(r.Ctx, id, "Express", ""), runtime.ErrInvalid, "it takes Paid")
		r.WantError(remote.Send(r.Ctx, id, "Paid", extended{25, 3}), runtime.ErrInvalid, `unknown field "Tip"`)
		older.Stop()
		r.Must(remote.Send(r.Ctx, id, "Express", "")) // with none alive, the last definitions count
	})
}

func TestAnAcceptedEventWaitsForAWorkerThatCanReadItHoweverLongThatTakes(t *testing.T) {
	for name, c := range map[string]struct {
		event   string
		payload any
		says    string
	}{
		"a new event": {"Express", "", "the event Express has been accepted"},
		"a new field": {"Paid", extended{25, 3}, `unknown field "Tip"`},
		"typed JSON":  {"Paid", json.RawMessage(`{"Cents":25,"Tip":3}`), `unknown field "Tip"`},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				newer := r.WorkerWith(awaitsPayment[extended]("Express"))
				id := startWaiting(r)
				newer.Stop()
				r.Must(r.Client().Send(r.Ctx, id, c.event, c.payload))
				r.Must(r.Client().Send(r.Ctx, id, "Paid", extended{25, 3}))

				older := r.WorkerWith(awaitsPayment[original]())
				r.WantError(r.AwaitStatus(id, runtime.StatusStuck).Err, nil, c.says)
				r.Ctx = t.Context()
				time.Sleep(61 * time.Minute)
				older.Stop()

				r.WorkerWith(awaitsPayment[extended]("Express"))
				var got extended
				if r.Must(r.Client().Result(r.Ctx, id, &got)); got != (extended{25, 3}) {
					t.Errorf("the workflow got %+v", got)
				}
			})
		})
	}
}

func TestCancelGetsPastAnEventThatNoWorkerListsAnyMore(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		w := r.WorkerWith(awaitsPayment[original]("Express"))
		id := startWaiting(r)
		w.Stop()
		r.Must(r.Client().Send(r.Ctx, id, "Express", ""))
		r.WorkerWith(awaitsPayment[original]())
		r.AwaitStatus(id, runtime.StatusStuck)
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.WantError(r.Failure(id), runtime.ErrCancelled)
	})
}

func TestTypedJSONThatOnlyADecoderCanJudgeIsRejectedAndHarmsNoInstance(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		r.WorkerWith(awaitsPayment[netip.Addr]())
		id := startWaiting(r)
		r.Must(r.Client().Send(r.Ctx, id, "Paid", json.RawMessage(`"not an address"`)))
		r.AwaitEvent(id, "event_rejected")
		r.Must(r.Client().Send(r.Ctx, id, "Paid", json.RawMessage(`"127.0.0.1"`)))
		r.Result(id)
	})
}

func TestAnEventThatTheNextWorkflowDoesNotListIsLeftUnread(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		next := &gen.Workflow{Name: "Next"}
		paid := &gen.Event{Name: "Paid", Type: reflect.TypeFor[string]()}
		r.WorkerWith(func(w *runtime.Worker) {
			gen.Register(w, next, func(runtime.Context, gen.None) (string, error) { return "done", nil })
			gen.Register(w, &gen.Workflow{Name: "W", Events: []*gen.Event{paid, proceed}}, func(ctx runtime.Context, _ gen.None) (string, error) {
				_, err := gen.Wait[string](ctx, paid, nil)
				return "", errors.Join(err, gen.Continue(ctx, next, nil))
			})
		})
		id := startWaiting(r)
		r.Must(errors.Join(r.Client().Send(r.Ctx, id, "Proceed", ""), r.Client().Send(r.Ctx, id, "Paid", "")))
		if got := r.Result(id); got != "done" || !slices.Contains(rig.Lines(r.History(id)), "event_unread") {
			t.Errorf("got %q after %q", got, rig.Lines(r.History(id)))
		}
	})
}

func TestAWorkerMendsADefinitionThatFormat1HasReplaced(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		r.WorkerWith(awaitsPayment[original]("Express"))
		id := startWaiting(r)
		stored, err := r.DB().Definition(r.Ctx, "W")
		r.Must(err)
		format1, err := json.Marshal(definition.Workflow{Name: "W"})
		r.Must(err)
		_, err = r.DB().SwapDefinition(r.Ctx, "W", stored, format1)
		r.Must(err)
		remote := runtime.NewClient(r.Store())
		r.WantError(remote.Send(r.Ctx, id, "Express", ""), runtime.ErrInvalid)
		time.Sleep(time.Minute)
		r.Must(remote.Send(r.Ctx, id, "Express", ""))
	})
}

func TestARepeatedStartFindsItsInstanceWhicheverBuildRepeatsIt(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		start := func(id string, input any) error {
			_, err := runtime.NewClient(r.Store()).Start(r.Ctx, "W", input, runtime.WithID(id))
			return err
		}
		r.Must(errors.Join(start("old", original{25}), start("old", extended{25, 0}), start("old", declared{25})))
		r.Must(errors.Join(start("new", extended{25, 0}), start("new", original{25})))
		r.Must(start("tipped", extended{25, 3}))
		for id, other := range map[string]any{"old": extended{25, 3}, "new": original{26}, "tipped": original{25}} {
			r.WantError(start(id, other), runtime.ErrAlreadyExists, "another input")
		}

		r.WorkerWith(echoes[declared])
		r.Must(errors.Join(start("renamed", declared{25}), start("renamed", original{25}), start("renamed", json.RawMessage(`{"amount":25}`))))
	})
}
