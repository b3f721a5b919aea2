package browser

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/examples/shop"
	"github.com/sagagen/saga/internal/test/cafe"
	"github.com/sagagen/saga/internal/test/depot"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

const (
	mountPath = "/ops/saga/"
	century   = 100 * 365 * 24 * time.Hour
)

// provider takes any payment, but its answer to a large one is lost. While it is down, it refunds nothing.
type provider struct {
	shop.Shop
	down    atomic.Bool
	mu      sync.Mutex
	refunds map[string]int // by instance
}

func (*provider) Reserve(context.Context, string) error { return nil }
func (*provider) Release(context.Context, string) error { return nil }

func (*provider) Charge(_ context.Context, dollars int) error {
	if dollars > 100 {
		return runtime.NonRetryable(errors.New("the connection was reset"))
	}
	return nil
}

func (p *provider) Refund(ctx context.Context, _ int) error {
	id := runtime.Step(ctx).InstanceID
	if p.down.Load() {
		return fmt.Errorf("refund %s: the provider answered 503 <h1>Unavailable</h1>", id)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refunds[id]++
	return nil
}

// application is a worker, and beside it a server with a dashboard that has only the database.
type application struct {
	t        *testing.T
	source   string
	provider *provider
	kitchen  *cafe.Kitchen
	depot    *depot.Depot
	// stopWorker returns once the worker that was started last has stopped.
	stopWorker func()
	client     runtime.Client
	admin      *runtime.Admin
	url        string
	// intercept, if it is set, answers in the dashboard's place.
	intercept atomic.Pointer[func(dashboard http.Handler, w http.ResponseWriter, r *http.Request)]
}

func newApplication(t *testing.T, source string, opts ...dashboard.Option) *application {
	a := &application{
		t: t, source: source, provider: &provider{refunds: map[string]int{}}, kitchen: cafe.NewKitchen(), depot: depot.New(),
		admin: runtime.NewAdmin(testdb.Open(t, source)),
	}
	a.client = a.admin.Client()
	a.startWorker()

	mux, pages := http.NewServeMux(), dashboard.New(a.admin, opts...)
	mux.HandleFunc(mountPath, func(w http.ResponseWriter, r *http.Request) {
		if intercept := a.intercept.Load(); intercept != nil {
			(*intercept)(pages, w, r)
		} else {
			pages.ServeHTTP(w, r)
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	a.url = server.URL + mountPath
	return a
}

// startWorker starts a worker that has all the workflows, and those that more registers. It returns once that is seen to be alive.
func (a *application) startWorker(more ...func(*runtime.Worker)) {
	a.t.Helper()
	w := runtime.NewWorker(testdb.Open(a.t, a.source), runtime.WithLogger(slog.New(slog.DiscardHandler)))
	shop.RegisterBuy(w, a.provider)
	shop.RegisterRent(w)
	cafe.RegisterTable(w, a.kitchen)
	a.depot.Register(w)
	for _, register := range more {
		register(w)
	}
	a.must(shop.ScheduleBuy(w, runtime.Schedule{Name: "restock", When: runtime.Every(century)}, shop.Order{Item: "tea", Dollars: 5}))
	ctx, stop := context.WithCancel(a.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := w.Run(ctx); err != nil {
			a.t.Error(err)
		}
	})
	a.stopWorker = func() {
		stop()
		running.Wait()
	}
	a.t.Cleanup(a.stopWorker)
	a.until("the worker is alive", func() bool {
		workers, err := a.admin.Workers(ctx)
		a.must(err)
		return slices.ContainsFunc(workers, func(w runtime.WorkerInfo) bool { return slices.Contains(w.Workflows, "Fulfil") })
	})
}

func (a *application) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

// until waits for something that the store does not signal.
func (a *application) until(what string, holds func() bool) {
	a.t.Helper()
	for giveUp := time.After(patience / 3); !holds(); {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-giveUp:
			a.t.Fatalf("it never happened that %s", what)
		}
	}
}

func (a *application) start(workflow, id string, dollars int) {
	a.t.Helper()
	if _, err := a.client.Start(a.t.Context(), workflow, shop.Order{Item: "piano", Dollars: dollars}, runtime.WithID(id)); err != nil {
		a.t.Fatal(err)
	}
}

// await waits for an instance to end, and checks how its rollback did.
func (a *application) await(id string, want runtime.Outcome) {
	a.t.Helper()
	ctx, stop := context.WithTimeout(a.t.Context(), patience)
	defer stop()
	err := a.client.Result(ctx, id, nil)
	if failure, ok := errors.AsType[*runtime.WorkflowError](err); !ok || failure.Rollback == nil || failure.Rollback.Outcome != want {
		a.t.Fatalf("%s ended with %v, want a rollback that is %s", id, err, want)
	}
}

// outage leaves orders whose refunds have failed.
func (a *application) outage(ids ...string) {
	a.t.Helper()
	a.provider.down.Store(true)
	defer a.provider.down.Store(false)
	for _, id := range ids {
		a.start("Buy", id, 500)
	}
	for _, id := range ids {
		a.await(id, runtime.OutcomeFailed)
	}
}

// strand leaves a pinned run whose step waits on a queue that nobody serves. Its version is the beginning of the queue's name.
func (a *application) strand(id, queue string) {
	a.t.Helper()
	code, offered := rig.Bare(a.t), make(chan struct{})
	code.Sequence(code.Step("Charge").On(queue)).Pinned = true
	w := runtime.NewWorker(testdb.Open(a.t, a.source), runtime.WithVersion(queue[:min(len(queue), 64)]),
		runtime.WithObserver(runtime.ObserverFunc(func(_ context.Context, e runtime.HistoryEvent) {
			if e.Kind == runtime.AttemptOffered {
				close(offered)
			}
		})))
	code.Register(w)
	var running sync.WaitGroup
	running.Go(func() { code.Must(w.Run(a.t.Context())) })
	a.t.Cleanup(running.Wait)
	_, err := w.Client().Start(a.t.Context(), "W", "in", runtime.WithID(id))
	code.Must(err)
	select {
	case <-offered:
	case <-time.After(patience):
		a.t.Fatal("the step never reached its queue")
	}
}
