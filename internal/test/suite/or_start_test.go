package suite

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/store"
)

// hamper is a workflow that collects items until one is "end". It returns its input, and then the items in sorted order.
type hamper struct {
	*rig.Workflow
	r    *rig.Rig
	item *rig.Event
}

func newHamper(r *rig.Rig) hamper {
	item := r.Event("Item")
	return hamper{r: r, item: item, Workflow: r.Workflow("Hamper", func(ctx runtime.Context, owner string) (string, error) {
		var items []string
		for {
			next, err := item.Wait(ctx)
			if err != nil || next == "end" {
				slices.Sort(items)
				return owner + ":" + strings.Join(items, ","), err
			}
			items = append(items, next)
		}
	})}
}

// add sends an item to the instance "b", which it starts for the owner if need be.
func (b hamper) add(c runtime.Client, owner, item string, opts ...runtime.SendOption) error {
	return c.Send(b.r.Ctx, "b", "Item", item, append(opts, b.OrStart(owner))...)
}

// close ends the instance "b", and checks its result.
func (b hamper) close(c runtime.Client, want string) {
	b.r.T.Helper()
	b.r.Must(c.Send(b.r.Ctx, "b", "Item", "end"))
	var got string
	if b.r.Must(c.Result(b.r.Ctx, "b", &got)); got != want {
		b.r.T.Errorf("the result is %q, want %q", got, want)
	}
}

// interceptedStore is the database as a client has it whose writes go through a function.
type interceptedStore struct {
	storage.Store
	intercept rig.Interceptor
}

func (s interceptedStore) Write(ctx context.Context, batch []storage.Write) ([]storage.Result, error) {
	return s.intercept(batch, func() ([]storage.Result, error) { return s.Store.Write(ctx, batch) })
}

func interceptedClient(r *rig.Rig, f rig.Interceptor) runtime.Client {
	return runtime.NewClient((*store.Store)(hub.NewHandle(interceptedStore{r.DB(), f})))
}

// clientThatLosesAnAcknowledgement returns a client whose first write that is applied seems to fail, once meanwhile has run.
func clientThatLosesAnAcknowledgement(r *rig.Rig, meanwhile func()) runtime.Client {
	var hasLost atomic.Bool
	return interceptedClient(r, func(_ []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error) {
		results, err := write()
		if err != nil || results[0].Status != storage.Applied || hasLost.Swap(true) {
			return results, err
		}
		meanwhile()
		return nil, errors.New("the connection was lost")
	})
}

func TestOrStartStartsOnlyIfThereIsNoInstance(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		b := newHamper(r)
		r.Must(b.add(r.Client(), "ann", "lamp", runtime.WithID("click"))) // no worker has published the workflow yet
		r.Worker()
		r.Must(b.add(r.Client(), "ann", "lamp", runtime.WithID("click")))
		r.Must(b.add(r.Client(), "bob", "desk"))
		b.close(r.Client(), "ann:desk,lamp")
		r.Must(b.add(r.Client(), "ann", "lamp", runtime.WithID("click")))
		r.WantError(b.add(r.Client(), "ann", "sofa"), runtime.ErrFinished)
	})
}

func TestRacingOrStartsMakeOneInstanceWithAllTheEvents(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		b := newHamper(r)
		r.Worker()
		// No sender writes until all have found that there is no instance.
		items := []string{"a", "b", "c"}
		var senders, writers sync.WaitGroup
		writers.Add(len(items))
		for _, item := range items {
			arrive := sync.OnceFunc(writers.Done)
			c := interceptedClient(r, func(_ []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error) {
				arrive()
				writers.Wait()
				return write()
			})
			senders.Go(func() {
				defer arrive()
				if err := b.add(c, "ann", item); err != nil {
					t.Error(err)
				}
			})
		}
		senders.Wait()
		b.close(r.Client(), "ann:a,b,c")
	})
}

func TestOrStartThatDiesAfterItsFirstWriteHasSentItsEvent(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		b := newHamper(r)
		dying := interceptedClient(r, func(_ []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error) {
			_, err := write()
			return nil, errors.Join(err, storage.ErrClosed)
		})
		r.WantError(b.add(dying, "ann", "lamp"), storage.ErrClosed)
		r.Worker()
		b.close(r.Client(), "ann:lamp")
	})
}

func TestOrStartWhoseAcknowledgementIsLostDeliversOnce(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		b := newHamper(r)
		r.Worker()
		r.Must(b.add(clientThatLosesAnAcknowledgement(r, func() {}), "ann", "lamp"))
		b.close(r.Client(), "ann:lamp")
	})
}

func TestOrStartRefusesAnInstanceOfAnotherWorkflow(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		b := newHamper(r)
		other := r.Workflow("Other", b.Func)
		r.Worker()
		other.Start(runtime.WithID("b"))
		for _, c := range []runtime.Client{r.Client(), runtime.NewClient(r.Store())} {
			r.WantError(b.add(c, "ann", "lamp"), runtime.ErrAlreadyExists, "of the workflow Other")
		}
		b.close(r.Client(), "in:")
	})
}

func TestOrStartReachesAnInstanceThatHasContinuedAsAnotherWorkflow(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		b := newHamper(r)
		successor := r.Workflow("Successor", b.Func)
		b.Func = func(ctx runtime.Context, in string) (string, error) { return "", successor.Continue(ctx, in) }
		r.Worker()
		r.Must(b.add(r.Client(), "ann", "lamp"))
		r.AwaitEvent("b", "wait_started Item")
		r.Must(b.add(r.Client(), "bob", "desk"))
		b.close(r.Client(), "ann:desk,lamp")
	})
}

func TestOrStartWithAnInvalidEventStartsNothing(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		b := newHamper(r)
		b.item.Validate = gen.NewValidator(func(ev any) error {
			if ev == "" {
				return errBoom
			}
			return nil
		})
		for range 2 { // before any worker has published the workflow, and after
			c := r.Client()
			r.WantError(c.Send(r.Ctx, "b", "Unlisted", "lamp", b.OrStart("ann")), runtime.ErrInvalid, "does not list")
			r.WantError(c.Send(r.Ctx, "b", "Item", 7, b.OrStart("ann")), runtime.ErrInvalid, "not that of the event Item")
			r.WantError(b.add(c, "ann", "lamp", runtime.WithReply(nil)), runtime.ErrInvalid, "not a call")
			r.WantError(b.add(c, "ann", ""), runtime.ErrInvalid, "boom")
			r.WantError(c.Send(r.Ctx, "", "Item", "lamp", b.OrStart("ann")), runtime.ErrInvalid, "the id")
			_, err := c.Describe(r.Ctx, "b")
			r.WantError(err, runtime.ErrNotFound)
			r.Worker()
		}
	})
}

func TestOrStartWaitsInLineAndKeepsItsEvent(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		b := newHamper(r)
		b.Concurrency, b.Rate, b.RatePeriod = 1, 40, time.Second
		r.Worker()
		first := b.Start()
		r.AwaitEvent(first, "wait_started Item")
		r.Must(b.add(r.Client(), "ann", "lamp"))
		r.AwaitEvent("b", "event_received")
		if status := r.Describe("b").Status; status != runtime.StatusQueued {
			t.Errorf("the second instance is %s, want queued", status)
		}
		r.Must(r.Client().Send(r.Ctx, first, "Item", "end"))
		b.close(r.Client(), "ann:lamp")
	})
}

func TestOrStartInTxExistsOnlyOnceCommitted(t *testing.T) {
	rig.MySQL(t, func(_ *testing.T, r *rig.Rig) {
		s := newShop(r)
		r.Worker()
		dropped := s.order()
		r.Must(s.pay("i", "dropped", runtime.InTx(dropped), s.wf.OrStart("in"), runtime.WithID("first")))
		r.Must(dropped.Rollback())
		s.wantAbsent("i")

		kept := s.order()
		for _, id := range []string{"first", "first", "second"} {
			r.Must(s.pay("i", id, runtime.InTx(kept), s.wf.OrStart("in"), runtime.WithID(id)))
		}
		s.wantAbsent("i")
		r.Must(kept.Commit())
		s.wantResult("i", "first second")
	})
}

func TestOrStartOptionsAreEqualIfTheirInputsAre(t *testing.T) {
	wf := &gen.Workflow{Name: "W", Events: []*gen.Event{{Validate: gen.NewValidator(func(any) error { return nil })}}}
	ann := gen.OrStart(wf, "ann")
	if !reflect.DeepEqual(ann, gen.OrStart(wf, "ann")) || reflect.DeepEqual(ann, gen.OrStart(wf, "bob")) {
		t.Error("a mock could not match the option by equality")
	}
}
