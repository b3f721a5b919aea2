package dashboard_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/dashboard/internal/market"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/cron"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/store"
)

const home = "http://localhost/"

var (
	quiet = runtime.WithLogger(slog.New(slog.DiscardHandler))

	sold     = market.Basket{Item: "lamp", Cents: 4900}
	unsent   = market.Basket{Item: "piano", Cents: 250000, Busy: 1, NoCourier: "no courier goes there"}
	reviewed = market.Basket{Item: "ring", Cents: 99000, Review: true}
	broken   = market.Basket{Item: "vase", Panic: "no price list"}
)

// site is a dashboard over a worker that has the market's workflows, in virtual time.
type site struct {
	*visitor
	admin  *runtime.Admin
	worker *runtime.Worker
	shop   *market.Shop
}

func withSite(t *testing.T, f func(*site), opts ...runtime.WorkerOption) {
	t.Helper()
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		s := &site{visit(t, dashboard.New(env.Admin()), home), env.Admin(), env.Worker(), &market.Shop{}}
		s.shop.Register(s.worker)
		s.settle()
		f(s)
	}, append(opts, quiet)...)
}

// with returns a visitor of another dashboard of the same store.
func (s *site) with(opts ...dashboard.Option) *visitor {
	return visit(s.t, dashboard.New(s.admin, opts...), home)
}

// settle lets every instance go as far as it can by itself.
func (*site) settle() {
	time.Sleep(10 * time.Second)
	synctest.Wait()
}

func (s *site) start(workflow, id string, input any, opts ...runtime.StartOption) {
	s.t.Helper()
	if _, err := s.worker.Client().Start(s.t.Context(), workflow, input, append(opts, runtime.WithID(id))...); err != nil {
		s.t.Fatal(err)
	}
	time.Sleep(time.Millisecond) // so that lists have one order
}

// order starts an order and lets it settle.
func (s *site) order(id string, b market.Basket, opts ...runtime.StartOption) {
	s.t.Helper()
	s.start("Order", id, b, opts...)
	s.settle()
}

// failRefunds leaves n orders whose rollbacks have failed with the error, and ends the outage.
func (s *site) failRefunds(prefix string, n int, outage string) {
	s.t.Helper()
	s.shop.Outage.Store(&outage)
	for i := range n {
		s.start("Order", fmt.Sprint(prefix, i+1), unsent)
	}
	s.settle()
	s.shop.Outage.Store(nil)
}

// populate gives the store something of everything.
func (s *site) populate() {
	s.t.Helper()
	s.failRefunds("failed-", 2, "the provider answered 503")
	s.start("Order", "sold", sold, runtime.WithMetadata(map[string]string{"customer": "ada"}))
	s.start("Order", "undone", unsent)
	s.start("Order", "reviewed", reviewed)
	s.start("Order", "stuck", broken)
	s.start("Bundle", "bundle", []market.Basket{sold, unsent})
	s.schedule("nightly", cron.At("30 2 * * *", "Europe/Berlin"))
	s.start("Order", "later", sold, runtime.StartAt(time.Now().Add(24*time.Hour)))
	s.settle()
}

func (s *site) schedule(name string, when runtime.Timing) {
	s.t.Helper()
	if err := market.ScheduleOrder(s.worker, runtime.Schedule{Name: name, When: when}, sold); err != nil {
		s.t.Fatal(err)
	}
	s.settle()
}

func (s *site) describe(id string) runtime.Instance {
	s.t.Helper()
	instance, err := s.admin.Client().Describe(s.t.Context(), id)
	if err != nil {
		s.t.Fatal(err)
	}
	return instance
}

// reaches checks an instance's status once it has settled.
func (s *site) reaches(id string, want runtime.Status) {
	s.t.Helper()
	if s.settle(); s.describe(id).Status != want {
		s.t.Errorf("%q is %s, want %s", id, s.describe(id).Status, want)
	}
}

func (s *site) instance(id string) *page {
	s.t.Helper()
	return s.open("instance?id=" + url.QueryEscape(id))
}

// work runs the market's workflows in real time, until stop is called or the test ends.
func work(tb testing.TB, st *store.Store, shop *market.Shop) (c runtime.Client, stop func()) {
	w := runtime.NewWorker(st, quiet)
	shop.Register(w)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := w.Run(ctx); err != nil {
			tb.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	tb.Cleanup(stop)
	return w.Client(), stop
}
