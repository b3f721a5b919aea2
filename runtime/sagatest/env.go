// Package sagatest runs workflows in tests: the real engine and worker over a store in memory, in virtual time, with no
// server. It also tries a saga against every fault, and checks exported histories against today's code. It must not
// link any database's driver.
package sagatest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/worker"
	"github.com/sagagen/saga/internal/worker/registry"
	"github.com/sagagen/saga/runtime"
)

const (
	// doPrefix begins the names of the workflows that Do makes.
	doPrefix = "sagatest.Do."
	// timeToReturn is how long a body that ignores its context is waited for.
	timeToReturn = 24 * time.Hour
	// defaultVersion lets the worker run workflows that have versions=pinned.
	defaultVersion = "sagatest"
)

var errCrashed = errors.New("sagatest: the worker has crashed")

// Env is a running worker with an empty store.
type Env struct {
	t      *testing.T
	host   *host
	worker *runtime.Worker
	client runtime.Client
	admin  *runtime.Admin
	dos    atomic.Int64
	// replaced has the names of the workflows that were given to Replace.
	replaced       *sync.Map
	reportUnserved *sync.Once
}

// Run calls f in a testing/synctest bubble, where time moves only when everything waits: retries, timeouts and sleeps of
// any length take no real time, time.Sleep in the test moves the clock, and synctest.Wait lets the worker catch up.
// The options are the worker's; it logs to the test's output, and its version is "sagatest".
//
// A step or a rollback that ends its goroutine, as a mock does on a wrong call, fails the test and stops the worker:
// nothing is retried or rolled back, and Result returns an error.
func Run(t *testing.T, f func(t *testing.T, env *Env), opts ...runtime.WorkerOption) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { runOn(t, newHost(), f, opts) })
}

// runOn is called in a bubble.
func runOn(t *testing.T, h *host, f func(t *testing.T, env *Env), opts []runtime.WorkerOption) {
	t.Cleanup(func() { time.Sleep(timeToReturn) }) // a bubble may not end while a goroutine is asleep in it

	env := &Env{t: t, host: h, replaced: new(sync.Map), reportUnserved: new(sync.Once)}
	base := option.Setting(func(c *worker.Config) {
		c.Upkeep, c.Logger = noUpkeep, slog.New(slog.NewTextHandler(t.Output(), nil))
		c.Version, c.HasVersion = defaultVersion, true
		c.Attempts.Middleware, c.Observers = append(c.Attempts.Middleware, env.guard), append(c.Observers, env.observe)
	})
	env.worker = runtime.NewWorker(h.store(), append([]runtime.WorkerOption{base}, opts...)...)
	env.client = impatientClient{env.worker.Client(), h, env.checkServed}
	h.noteOffer = env.noteOffer
	env.admin = runtime.NewAdmin(h.store(), option.Codecs(env.core().Config.Codecs))

	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- h.run(ctx, env.worker) }()
	defer func() {
		stop()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	}()
	if synctest.Wait(); len(stopped) == 0 {
		f(t, env)
	}
}

// noUpkeep is that of a lease which outlasts any test. Renewing one would make years of virtual time slow.
func noUpkeep(time.Duration) worker.Upkeep { return worker.Upkeep{Term: 2 * century} }

// guard is the outermost middleware. A panic reaches it as an error, so next fails to return only if the goroutine ends.
func (e *Env) guard(ctx context.Context, next func(context.Context) error) error {
	if e.host.crashed(ctx) {
		return errCrashed
	}
	returned := false
	defer func() {
		if !returned {
			err := fmt.Errorf("sagatest: %s ended its goroutine, as a mock does on a wrong call", runtime.Step(ctx).Name)
			e.t.Error(err)
			e.host.halt(err)
		}
	}()
	err := next(ctx)
	if returned = true; e.host.crashed(ctx) {
		return errCrashed // or else the success of an attempt on a queue would be reported, as by a worker that was only cut off
	}
	return err
}

func (e *Env) observe(_ context.Context, _ string, state *engine.State, event *history.Event) {
	switch {
	case event.Kind == history.ChildStarted && event.Flags.Has(history.Detached):
		e.host.noteDetached(event.Instance)
	case event.Kind == history.WorkflowStuck && strings.HasPrefix(state.Start.Name, doPrefix):
		e.host.halt(fmt.Errorf("sagatest: Do: %w", event.Err)) // or else the function would be tried again
	case event.Kind == history.WorkflowStuck:
		if _, isReplaced := e.replaced.Load(state.Start.Name); isReplaced {
			err := fmt.Errorf("sagatest: the replacement of %s: %w", state.Start.Name, event.Err)
			e.t.Error(err)
			e.host.halt(err)
		}
	}
}

func (e *Env) core() *worker.Core { return worker.Open((*worker.Worker)(e.worker)) }

// Worker returns the worker, to register workflows with, and to serve their queues.
func (e *Env) Worker() *runtime.Worker { return e.worker }

// Client returns the worker's client. So that a test fails where it would hang, it gives up on a result or on the reply to a
// call after a century of virtual time, or when the instance or a child stays stuck for an hour. If one of them has an
// attempt on a queue that the worker does not serve, it gives up at once and fails the test.
func (e *Env) Client() runtime.Client { return e.client }

// Admin returns the operator.
func (e *Env) Admin() *runtime.Admin { return e.admin }

// Do runs f as a workflow, once, and returns its error. It is for testing a workflow's function against mocks of its
// steps and children. If f panics or ends its goroutine, as a mock does on a wrong call, the test ends.
//
// Nothing can be sent to f. For a workflow that takes events or calls, use Replace.
func (e *Env) Do(f func(runtime.Context) error) error {
	e.t.Helper()
	var result error
	wf := &registry.Workflow{Name: fmt.Sprint(doPrefix, e.dos.Add(1)), Input: reflect.TypeFor[struct{}]()}
	wf.RunsOnce = true
	wf.Run = func(ctx engine.Context, _ payload.Value) (payload.Value, error) {
		result = f(runtime.Context(ctx))
		failure := history.Capture(result).AsError()
		if engine.Continues(result) {
			failure = nil // the run has gone well, and the next is not the test's concern
		}
		return payload.Value{JSON: history.Payload("null")}, failure
	}
	e.core().Register(wf)
	client, ctx := e.Client(), context.Background()
	id, err := client.Start(ctx, wf.Name, nil)
	if err == nil {
		err = client.Result(ctx, id, nil)
	}
	ended, ok := errors.AsType[*runtime.WorkflowError](err)
	switch {
	case err != nil && !ok:
		e.t.Fatal(err)
	case ok && result == nil: // f did not get to return, or the instance failed all the same
		return ended
	}
	return result
}
