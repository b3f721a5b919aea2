// Package rig is the bench on which the runtime's own tests run: a database, workers that can be stopped or crashed,
// steps that keep a log, and ways to wait for something to have happened. Only tests import it.
package rig

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/memory"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// Rig is one test's database, workflows and workers.
type Rig struct {
	T   testing.TB
	Ctx context.Context
	// Source is the database's DSN or path. It is empty for the memory store.
	Source string
	// Forgetful says that workers evict every instance after every turn, so workflow code runs many times.
	Forgetful bool
	// Patience is how long Until waits before it fails the test.
	Patience time.Duration

	db        storage.Store
	steps     []*Step
	events    []*Event
	workflows []*Workflow

	mu       sync.Mutex
	calls    []string
	observed []runtime.HistoryEvent
	logs     strings.Builder
	changed  chan struct{}
	current  *Worker
}

// Each runs f on SQLite, on MySQL and in memory, and on each a second time with every instance evicted after every turn.
// In memory, time is virtual and a goroutine that outlives the test fails it.
func Each(t *testing.T, f func(t *testing.T, r *Rig)) {
	t.Helper()
	Stored(t, f)
	on(t, "memory", nil, f)
}

// MySQL is Each on MySQL alone.
func MySQL(t *testing.T, f func(t *testing.T, r *Rig)) {
	t.Helper()
	t.Parallel()
	on(t, "mysql", func(t *testing.T) string { return testdb.MySQLDSN(t) }, f)
}

// Virtual is Each in memory alone, for tests that measure time or need much of it.
func Virtual(t *testing.T, f func(t *testing.T, r *Rig)) {
	t.Helper()
	t.Parallel()
	on(t, "memory", nil, f)
}

// Stored is Each without the memory store.
func Stored(t *testing.T, f func(t *testing.T, r *Rig)) {
	t.Helper()
	t.Parallel()
	on(t, "sqlite", func(t *testing.T) string { return testdb.SQLitePath(t) }, f)
	on(t, "mysql", func(t *testing.T) string { return testdb.MySQLDSN(t) }, f)
}

// Bare returns a rig with no database, to declare code for a worker that comes from elsewhere.
func Bare(tb testing.TB) *Rig {
	return &Rig{T: tb, Ctx: tb.Context(), Patience: 10 * time.Minute, changed: make(chan struct{})}
}

func on(t *testing.T, name string, source func(*testing.T) string, f func(*testing.T, *Rig)) {
	for _, variant := range []string{name, name + "-evicting"} {
		t.Run(variant, func(t *testing.T) {
			t.Parallel()
			run := func(t *testing.T) {
				r := Bare(t)
				if r.Forgetful = variant != name; source == nil {
					r.db, r.Patience = memory.New(), time.Hour
				} else {
					r.Source = source(t)
					r.db = hub.StoreForTest((*hub.Handle)(testdb.Open(t, r.Source)))
				}
				var cancel context.CancelFunc
				r.Ctx, cancel = context.WithTimeout(t.Context(), r.Patience)
				defer cancel()
				t.Cleanup(r.report)
				f(t, r)
			}
			if source != nil {
				run(t)
				return
			}
			synctest.Test(t, func(t *testing.T) {
				t.Cleanup(func() { time.Sleep(time.Minute) }) // pollers notice that nobody waits
				run(t)
			})
		})
	}
}

func (r *Rig) report() {
	if r.T.Failed() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.T.Logf("calls: %q\nobserved:\n%s\nlogs:\n%s", r.calls, strings.Join(Lines(r.observed), "\n"), r.logs.String())
	}
}

// DB returns the store itself, past any worker's faults.
func (r *Rig) DB() storage.Store { return r.db }

// Store returns the database as another process has it: nothing done through it signals a worker.
func (r *Rig) Store() *store.Store { return (*store.Store)(hub.NewHandle(r.db)) }

// Client returns the client of the latest worker, or one without a worker if none is running.
func (r *Rig) Client() runtime.Client {
	if w := r.running(); w != nil {
		return w.Client()
	}
	return runtime.NewClient(r.Store())
}

// Admin returns an operator in the latest worker's process, or in one of its own if none is running.
func (r *Rig) Admin() *runtime.Admin {
	if w := r.running(); w != nil {
		return runtime.NewAdmin(w.store)
	}
	return runtime.NewAdmin(r.Store())
}

func (r *Rig) running() *Worker {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current
}

// change makes a change under the lock, and has everything that waits look again.
func (r *Rig) change(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
	close(r.changed)
	r.changed = make(chan struct{})
}

// Note adds a line to the log of calls.
func (r *Rig) Note(format string, args ...any) {
	r.change(func() { r.calls = append(r.calls, fmt.Sprintf(format, args...)) })
}

// Calls returns the log of calls: "A" for each attempt at the step A, "undo A" for each at its rollback, and any notes.
func (r *Rig) Calls() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.calls)
}

// Observed returns what the workers' observers have been told of an instance.
func (r *Rig) Observed(id string) []runtime.HistoryEvent {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.observed), func(e runtime.HistoryEvent) bool { return e.InstanceID != id })
}

// Logs returns what the workers have logged.
func (r *Rig) Logs() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.logs.String()
}

type logWriter struct{ r *Rig }

func (w logWriter) Write(p []byte) (int, error) {
	w.r.change(func() { w.r.logs.Write(p) })
	return len(p), nil
}

func (r *Rig) logger() *slog.Logger { return slog.New(slog.NewTextHandler(logWriter{r}, nil)) }
