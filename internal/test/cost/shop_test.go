package cost

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/memory"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/store"
)

// order is the input and the output of the saga and of each of its steps. It has about 100 bytes of JSON.
type order struct {
	Client int    `json:"client"`
	Number int    `json:"number"`
	Stage  int    `json:"stage"`
	Note   string `json:"note"`
}

func newOrder(number int) order {
	return order{Number: number, Note: "two blue kettles, to be left with the people next door"}
}

// isDeclined reports whether the order's third step fails, as one in ten does.
func (o order) isDeclined() bool { return o.Number%10 == 9 }

var (
	errDeclined = errors.New("the carrier declined the parcel")

	policy  = gen.Policy{Timeout: 10 * time.Minute}
	reserve = &gen.Step{Name: "Reserve", Params: []string{"o"}, Policy: policy, Rollback: &gen.Step{Name: "Release", Policy: policy}}
	charge  = &gen.Step{Name: "Charge", Params: []string{"o"}, Policy: policy, Rollback: &gen.Step{Name: "Refund", Policy: policy}}
	ship    = &gen.Step{Name: "Ship", Params: []string{"o"}, Policy: policy}

	checkout = &gen.Workflow{Name: "Checkout", Package: "example.com/shop"}
)

// shop is a worker that runs the three-step saga of scripts/bench.
type shop struct {
	testing.TB
	hub    *hub.Hub
	worker *runtime.Worker
	client runtime.Client
	// inCharge, if it is not nil, is called inside the second step.
	inCharge func(context.Context)
}

func newShop(tb testing.TB, opts ...runtime.WorkerOption) *shop {
	handle := hub.NewLocalHandle(memory.New())
	s := &shop{TB: tb, hub: hub.Open(handle), worker: runtime.NewWorker((*store.Store)(handle), opts...)}
	s.client = s.worker.Client()
	gen.Register(s.worker, checkout, func(ctx runtime.Context, o order) (_ order, err error) {
		for _, step := range [...]*gen.Step{reserve, charge, ship} {
			if o, err = gen.Call[order](ctx, step, nil, o); err != nil {
				break
			}
		}
		return o, err
	}, []gen.Handler{
		gen.Forward(reserve, s.body(reserve)), gen.Forward(charge, s.body(charge)), gen.Forward(ship, s.body(ship)),
		gen.Undo(reserve, s.body(reserve.Rollback)), gen.Undo(charge, s.body(charge.Rollback)),
	})
	return s
}

func (s *shop) body(step *gen.Step) gen.Body {
	return func(ctx context.Context, args *gen.Args) (any, error) {
		var o order
		args.Params(&o)
		switch {
		case args.Err() != nil:
			return nil, args.Err()
		case step == charge && s.inCharge != nil:
			s.inCharge(ctx)
		case step == ship && o.isDeclined():
			return nil, errDeclined
		}
		o.Stage++
		return o, nil
	}
}

// open runs the worker until the test ends, and returns once it takes instances.
func (s *shop) open() {
	stopped := make(chan error)
	go func() { stopped <- s.worker.Run(s.Context()) }()
	s.Cleanup(func() {
		if err := <-stopped; err != nil {
			s.Error(err)
		}
	})
	for s.worker.Ready() != nil {
		time.Sleep(time.Millisecond)
	}
}

// holdInsideAStep starts n sagas, and returns when all are inside their second step. They stay there until the test ends.
func (s *shop) holdInsideAStep(n int) {
	var arrived sync.WaitGroup
	s.inCharge = func(ctx context.Context) {
		arrived.Done()
		select {
		case <-s.Context().Done():
		case <-ctx.Done():
		}
	}
	arrived.Add(n)
	spread(64, n, func(i int) {
		if _, err := s.client.Start(s.Context(), checkout.Name, newOrder(i)); err != nil {
			s.Error(err)
			arrived.Done()
		}
	})
	arrived.Wait()
}

// execute runs one saga, and checks its result.
func (s *shop) execute(number int) {
	in := newOrder(number)
	out, err := gen.Execute[order](s.Context(), s.client, checkout, in, nil)
	if in.Stage = 3; in.isDeclined() != errors.Is(err, errDeclined) || !in.isDeclined() && out != in {
		s.Errorf("saga %d returned %+v, %v", number, out, err)
	}
}

// spread calls f with each number below n, from a number of goroutines.
func spread(goroutines, n int, f func(int)) {
	var (
		next atomic.Int64
		all  sync.WaitGroup
	)
	for range goroutines {
		all.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				f(i)
			}
		})
	}
	all.Wait()
}
