// Package sagatest runs workflows in tests: the real engine and worker over a store in memory, in virtual time, with no
// server. It also checks exported histories against today's code.
package sagatest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/memory"
	"github.com/sagagen/saga/internal/worker"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// Env is a running worker with an empty store.
type Env struct {
	t      *testing.T
	worker *runtime.Worker
	admin  *runtime.Admin
	dos    atomic.Int64
}

// Run calls f in a testing/synctest bubble, where time moves only when everything waits: retries, timeouts and sleeps of
// any length take no real time, time.Sleep in the test moves the clock, and synctest.Wait lets the worker catch up.
// The options are the worker's; it logs to the test's output.
func Run(t *testing.T, f func(t *testing.T, env *Env), opts ...runtime.WorkerOption) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		// A bubble may not end while a body that ignores its context is still asleep.
		t.Cleanup(func() { time.Sleep(24 * time.Hour) })

		st := newStore()
		base := option.Setting(func(c *worker.Config) {
			c.Immortal, c.Logger = true, slog.New(slog.NewTextHandler(t.Output(), nil))
		})
		env := &Env{t: t, worker: runtime.NewWorker(st, append([]runtime.WorkerOption{base}, opts...)...)}
		env.admin = runtime.NewAdmin(st, option.Codecs(env.core().Codecs))

		ctx, stop := context.WithCancel(context.Background())
		stopped := make(chan error, 1)
		go func() { stopped <- env.worker.Run(ctx) }()
		defer func() {
			stop()
			if err := <-stopped; err != nil {
				t.Error(err)
			}
		}()
		if synctest.Wait(); len(stopped) == 0 {
			f(t, env)
		}
	})
}

func newStore() *store.Store { return (*store.Store)(storage.NewLocalHandle(memory.New())) }

func (e *Env) core() *worker.Core { return worker.Open((*worker.Worker)(e.worker)) }

// Worker returns the worker, to register workflows with.
func (e *Env) Worker() *runtime.Worker { return e.worker }

// Client returns the worker's client. So that a test fails where it would hang, its Result gives up on an instance
// that stays stuck for an hour of virtual time, or has not ended after a century.
func (e *Env) Client() runtime.Client { return impatientClient{e.worker.Client(), time.Hour} }

// Admin returns the operator.
func (e *Env) Admin() *runtime.Admin { return e.admin }

// Do runs f as a workflow, once, and returns its error. It is for testing a workflow's function against mocks of its
// steps. If f panics or ends its goroutine, as a mock does on a wrong call, the test ends.
func (e *Env) Do(f func(runtime.Context) error) error {
	e.t.Helper()
	var result error
	wf := &worker.Workflow{Name: fmt.Sprintf("sagatest.Do.%d", e.dos.Add(1)), Input: reflect.TypeFor[struct{}](), Pinned: true}
	wf.Run = func(ctx engine.Context, _ history.Payload) (history.Payload, error) {
		result = f(runtime.Context(ctx))
		return history.Payload("null"), history.Capture(result).AsError() // a stored error does not continue as new
	}
	e.core().Register(wf)
	client, ctx := impatientClient{Client: e.worker.Client()}, e.t.Context()
	id, err := client.Start(ctx, wf.Name, nil)
	if err == nil {
		err = client.Result(ctx, id, nil)
	}
	if err != nil && !errors.As(err, new(*runtime.WorkflowError)) {
		e.t.Fatal(err)
	}
	return result
}
