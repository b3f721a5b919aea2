package compat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/compat/testdata/v2/shop"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// stage is a database with a client and workers, on which situations are left or finished.
type stage struct {
	t      *testing.T
	ctx    context.Context
	source string
	codecs []runtime.Codec

	store  *hub.Hub
	admin  *runtime.Admin
	client runtime.Client
	carts  shop.CartClient

	handlers handlers
	register func(w *runtime.Worker, queues ...string)
	workers  []process
}

// process is a worker with a store of its own, which a test can take away.
type process struct {
	store *store.Store
	stop  func()
}

func newStage(t *testing.T, source string, isEncrypted bool, d deployment) *stage {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	st := testdb.Open(t, source)
	s := &stage{t: t, ctx: ctx, source: source, store: hub.Open((*hub.Handle)(st))}
	if isEncrypted {
		s.codecs = codecs(t)
	}
	s.admin = runtime.NewAdmin(st, runtime.WithCodec(s.codecs...))
	s.client, s.register = s.admin.Client(), newProgram(t, &s.handlers, d)
	s.carts = shop.NewCartClient(s.client)
	return s
}

// work starts a worker, and waits until it has published its workflows.
func (s *stage) work(version string, queues ...string) {
	st := testdb.Open(s.t, s.source)
	w := newWorker(s.t, st, runtime.WithVersion(version), runtime.WithCodec(s.codecs...), runtime.WithDrain(0), runtime.WithGrace(10*time.Millisecond),
		runtime.WithMiddleware(func(ctx context.Context, next func(context.Context) error) error {
			return next(context.WithValue(ctx, versionKey{}, version))
		}))
	s.register(w, queues...)
	began := s.liveWorkers()
	s.workers = append(s.workers, process{st, run(s.t, w)})
	s.until("the worker has started", func() bool {
		return slices.ContainsFunc(s.liveWorkers(), func(id string) bool { return !slices.Contains(began, id) })
	})
}

func (s *stage) liveWorkers() (ids []string) {
	workers, err := s.admin.Workers(s.ctx)
	s.must(err)
	for _, w := range workers {
		if len(w.Workflows) > 0 {
			ids = append(ids, w.ID)
		}
	}
	return ids
}

func (s *stage) stopWorkers() {
	for _, p := range s.workers {
		p.stop()
	}
	s.workers = nil
}

// loseWorkers ends the workers as a crash would, so that rows still name them.
func (s *stage) loseWorkers() {
	for _, p := range s.workers {
		s.must(p.store.Close())
	}
	s.stopWorkers()
}

// crash is loseWorkers for a situation that goes on afterwards. It spares the next worker the wait for the leases' ends.
func (s *stage) crash() {
	s.loseWorkers()
	alive, err := s.store.Alive(s.ctx)
	s.must(err)
	for _, id := range alive {
		s.must(s.store.Deregister(s.ctx, id))
	}
	_, err = s.store.Reap(s.ctx)
	s.must(err)
}

func (s *stage) must(err error) {
	s.t.Helper()
	must(s.t, err)
}

func (s *stage) expect(what, got, want string) {
	s.t.Helper()
	if got != want {
		s.t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

// until polls, since Watch and observers leave out some of what is stored.
func (s *stage) until(what string, isSo func() bool) {
	s.t.Helper()
	for pauses := (backoff.Backoff{First: time.Millisecond, Max: 25 * time.Millisecond}); !isSo(); {
		if pauses.Wait(s.ctx) != nil {
			s.t.Fatalf("it never came about that %s", what)
		}
	}
}

// events returns an instance's history as it is stored, with its earlier runs. It is empty if the instance does not exist yet.
func (s *stage) events(id string) []history.Event {
	s.t.Helper()
	rows, err := s.store.Get(s.ctx, []string{id})
	if s.must(err); len(rows) == 0 {
		return nil
	}
	appends, err := s.store.History(s.ctx, id, 0, rows[0].Seq)
	s.must(err)
	return decode(s.t, appends)
}

func (s *stage) count(id string, kind history.Kind) (n int) {
	for _, e := range s.events(id) {
		if e.Kind == kind {
			n++
		}
	}
	return n
}

// await waits until an instance's runs have n events of a kind between them.
func (s *stage) await(id string, kind history.Kind, n int) {
	s.t.Helper()
	s.until(fmt.Sprint(id, " has ", n, " of ", kind), func() bool { return s.count(id, kind) >= n })
}

// awaitEnd also waits for the orders that an ended instance has been given.
func (s *stage) awaitEnd(id string) {
	s.t.Helper()
	for _, err := range s.admin.Watch(s.ctx, id) {
		if err != nil {
			s.t.Fatalf("%s has not ended: %v", id, err)
		}
	}
}

// nameKeys replaces the keys of an instance's runs, which are random, by run1, run2 and so on.
func (s *stage) nameKeys(id, text string) string {
	for _, e := range s.events(id) {
		if e.Kind == history.WorkflowStarted {
			text = strings.ReplaceAll(text, e.Key, fmt.Sprint("run", e.Run()))
		}
	}
	return text
}

func (s *stage) describe(id string) runtime.Instance {
	s.t.Helper()
	i, err := s.client.Describe(s.ctx, id)
	s.must(err)
	return i
}

func (s *stage) buy(id string, p shop.Plan, opts ...runtime.StartOption) {
	s.t.Helper()
	_, err := shop.NewBuyClient(s.client).Start(s.ctx, p, append(opts, runtime.WithID(id))...)
	s.must(err)
}

// proceed ends the action "wait". It is often all that finishes a situation.
func proceed(s *stage, id string) {
	s.t.Helper()
	s.must(s.client.Send(s.ctx, id, "Proceed", shop.Proceed{By: "now"}))
}

// fail has the attempts of an instance at a handler fail.
func (s *stage) fail(id, handler string) {
	s.handlers.behave(id, handler, func(context.Context) error { return runtime.NonRetryable(&shop.Declined{Code: 5}) })
}

// hang has the attempts of an instance at a handler store a checkpoint, and then last for as long as their worker does. The
// function that it returns waits for one that it has not waited for before.
func (s *stage) hang(id, handler string) (await func()) {
	return s.hangFrom(id, handler, 1)
}

// hangFrom is hang for a handler that polls. Its attempts before the nth fail.
func (s *stage) hangFrom(id, handler string, n int) (await func()) {
	var hanging, awaited atomic.Int32
	s.handlers.behave(id, handler, func(ctx context.Context) error {
		if runtime.Step(ctx).Attempt < n {
			return errors.New("not yet")
		}
		if err := runtime.Checkpoint(ctx, "half"); err != nil {
			return err
		}
		hanging.Add(1)
		<-ctx.Done()
		return ctx.Err()
	})
	return func() {
		s.t.Helper()
		s.until(handler+" of "+id+" hangs", func() bool { return hanging.Load() > awaited.Load() })
		awaited.Store(hanging.Load())
	}
}

// abandon makes a call that would wait for a worker, and gives up on it once the instance has it in its inbox.
func (s *stage) abandon(id string, call func(context.Context) error) {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	returned := make(chan error, 1)
	go func() { returned <- call(ctx) }()
	s.until(id+" has a message", func() bool {
		pending, err := s.admin.Pending(s.ctx, id)
		s.must(err)
		return len(pending) > 0 || len(returned) > 0
	})
	cancel()
	if err := <-returned; !errors.Is(err, context.Canceled) {
		s.must(err)
	}
}
