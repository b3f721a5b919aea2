// Package worker runs instances. It owns the clock, the goroutines and the calls to the store; package engine decides what
// each history records.
//
// Its parts have three lifetimes:
//
//   - A [Core] lasts as long as the process. It has the code (package registry), the [executor.Executor] that runs attempts,
//     and the schedules (package timetable).
//   - A leaseHolder lasts as long as one lease (package lease). Its dispatcher claims the instances that package room
//     chooses, and its chores renew the lease, free the instances of lost workers, publish definitions (package publisher)
//     and delete old instances. Package server runs the attempts on the queues that the worker serves.
//   - An execution lasts while one instance is in memory. It feeds the engine's machine and writes what that decides.
//     Package admission gets it past its workflow's limits, and package residency says when it is parked.
package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/wakeup"
	"github.com/sagagen/saga/internal/worker/directory"
	"github.com/sagagen/saga/internal/worker/executor"
	"github.com/sagagen/saga/internal/worker/registry"
	"github.com/sagagen/saga/internal/worker/timetable"
)

// Worker holds a Core and has no methods, so that the public runtime.Worker can be defined as one.
type Worker struct{ core *Core }

// Core is the part of a worker that lasts from one lease to the next.
type Core struct {
	Config    Config
	Store     *hub.Hub
	Registry  registry.Registry
	Timetable *timetable.Timetable

	executor  *executor.Executor
	runaways  runaways
	serves    chan struct{} // closed once the worker has a queue to serve
	noteServe func()
	running   atomic.Bool
	listensAt string                      // for wake-ups, or empty
	holder    atomic.Pointer[leaseHolder] // nil while the worker takes no new instances

	stopMu sync.Mutex
	onStop []func()
}

// New returns a worker that is not running.
func New(st *hub.Hub, cfg Config) *Worker {
	if cfg.Logger == nil {
		cfg.Logger = slog.Default()
	}
	if cfg.Drain < 0 {
		cfg.Drain = min(cfg.Grace, 5*time.Second)
	}
	if cfg.SendsWakeUps {
		st.WakeOthersWith(wakeup.NewSender(st))
	}
	c := &Core{Config: cfg, Store: st, Timetable: timetable.New(), executor: executor.New(cfg.Attempts, cfg.Logger), serves: make(chan struct{})}
	c.Registry.Version, c.noteServe = cfg.Version, sync.OnceFunc(func() { close(c.serves) })
	return &Worker{c}
}

// Open returns what w holds.
func Open(w *Worker) *Core {
	if w == nil || w.core == nil {
		panic("saga: the worker is nil; get one from runtime.NewWorker")
	}
	return w.core
}

// Register adds a workflow, before or during Run. It panics if one of its names is taken.
func (c *Core) Register(wf *registry.Workflow) {
	c.Registry.Add(wf)
	c.Store.Signal()
}

// Serve adds handlers for a queue, before or during Run. It panics if the queue has one of the steps already.
func (c *Core) Serve(queue string, handlers []registry.Handler) {
	c.Registry.Serve(queue, handlers)
	c.noteServe()
	if holder := c.holder.Load(); holder != nil {
		notify(holder.residents.wakeUp) // to publish it
	}
	c.Store.Signal()
}

// OnStop has f called each time that Run is about to return.
func (c *Core) OnStop(f func()) {
	c.stopMu.Lock()
	defer c.stopMu.Unlock()
	c.onStop = append(c.onStop, f)
}

func (c *Core) stopped() {
	c.stopMu.Lock()
	defer c.stopMu.Unlock()
	for _, f := range c.onStop {
		f()
	}
}

// Directory returns the workflows as this worker's process sees them.
func (c *Core) Directory() directory.Directory {
	return directory.Directory{Store: c.Store, Codecs: c.Config.Codecs, Local: &c.Registry}
}

// Run works until ctx ends, and then drains. It takes a new lease whenever it loses one.
func (c *Core) Run(ctx context.Context) error {
	if err := c.check(); err != nil {
		return fmt.Errorf("saga: %w", err)
	}
	if !c.running.CompareAndSwap(false, true) {
		return errors.New("saga: the worker is already running")
	}
	defer c.running.Store(false)
	defer c.stopped()
	if address := c.Config.WakeUpAddress; address != "" {
		listener, err := wakeup.Listen(address, c.Store.Signal)
		if err != nil {
			return fmt.Errorf("saga: WithWakeUpAddress(%q): %w", address, err)
		}
		defer listener.Close()
		c.listensAt = listener.Address()
	}
	for pauses := backoff.Default(); ctx.Err() == nil; _ = pauses.Wait(ctx) {
		holder, err := newLeaseHolder(ctx, c)
		if err == nil {
			pauses.Reset()
			err = holder.run()
		}
		if ctx.Err() != nil {
			break
		}
		if errors.Is(err, storage.ErrClosed) {
			return fmt.Errorf("saga: the worker has stopped: %w", err)
		}
		c.Config.Logger.Warn("saga: the worker has no lease, and will take a new one", "error", err)
	}
	return nil
}

// check also refuses a step's limit under a name that no workflow has, since a misspelt one would protect nothing.
func (c *Core) check() error {
	if err := c.Config.check(); err != nil {
		return err
	}
	for _, wf := range c.Registry.All() {
		if wf.IsPinned && c.Config.Version == "" {
			return fmt.Errorf("%s: %w", wf.Name, engine.ErrNoVersion)
		}
	}
	limits := c.Config.Attempts.StepLimits
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		if err := limits[name].Err; err != nil {
			return err
		}
		if c.Registry.Revision() > 0 && !c.Registry.MayRun(name) {
			return fmt.Errorf("a limit is set for %q, and no registered workflow has a step or a rollback with that durable name "+
				"that runs on this worker, nor has any queue that it serves", name)
		}
	}
	return nil
}

// Ready returns nil if the worker is running, has a lease, and gets answers from its store.
func (c *Core) Ready() error {
	holder := c.holder.Load()
	switch {
	case !c.running.Load():
		return errors.New("saga: the worker is not running")
	case holder == nil || !holder.lease.Alive() || holder.lease.Draining():
		return errors.New("saga: the worker is stopping, or has no lease")
	}
	if err := holder.looks.Err(); err != nil {
		return fmt.Errorf("saga: the worker cannot look for work: %w", err)
	}
	if err := holder.queueLooks.Err(); err != nil {
		return fmt.Errorf("saga: the worker cannot look at its queues: %w", err)
	}
	if err := c.Store.Writes.Err(); err != nil {
		return fmt.Errorf("saga: the worker cannot write: %w", err)
	}
	return nil
}

// Start creates an instance that this worker owns from the outset, so that its first commit also starts its first step. It
// returns ErrDeclined while older instances wait for room.
func (c *Core) Start(ctx context.Context, id string, token int64, start history.Event) (storage.Result, error) {
	holder, wf := c.holder.Load(), c.Registry.Lookup(start.Name)
	if holder == nil || wf == nil || !wf.IsOf(start.Package) || !holder.lease.Alive() || holder.lease.Draining() || !holder.lines.mayBegin(wf) {
		return storage.Result{}, ErrDeclined
	}
	start.Time = holder.lease.Now()
	request := &startRequest{events: []history.Event{start}, answers: make(chan startAnswer, 1)}
	row := storage.Instance{ID: id, Workflow: start.Name, Token: token, Created: start.Time}
	if c.executor.IsIsolated() || !holder.residents.addNew(newExecution(holder, row, request), len(start.Payload)) {
		return storage.Result{}, ErrDeclined
	}
	select {
	case answer := <-request.answers:
		return answer.result, answer.err
	case <-ctx.Done():
		return storage.Result{}, ctx.Err()
	}
}

// Verify replays a run's history against the workflow that this worker has registered for it.
func (c *Core) Verify(id string, events []history.Event) error {
	if len(events) == 0 {
		return fmt.Errorf("the history of %q is empty", id)
	}
	wf := c.Registry.Lookup(events[0].Name)
	if wf == nil {
		return fmt.Errorf("no workflow is registered as %q: register it, or give its successor aliases=%[1]s", events[0].Name)
	}
	return engine.Verify(c.probingConfig(id, wf), events)
}

// probingConfig returns the configuration for checking an instance against a workflow's code, with no machine.
func (c *Core) probingConfig(id string, wf *registry.Workflow) engine.Config {
	warner := &payload.Warner{Logger: c.Config.Logger, Workflow: wf.Name, Instance: id}
	code := wf.Workflow
	code.Probe = func(a engine.Attempt) error {
		if a.Queue == "" {
			return errors.Join(wf.CheckAttempt(&a, warner), attempt.ProbeCheckpoint(&a))
		}
		if h, err := c.Registry.ServedHandlerFor(&a); err == nil {
			return errors.Join(attempt.Probe(h.Body, &a, warner), attempt.ProbeCheckpoint(&a))
		}
		return nil // other workers have its handler
	}
	watch := &watchdog{period: c.Config.Patience / 2, spare: new(sync.Pool)}
	return engine.Config{ID: id, Workflow: &code, Warner: warner, Watchdog: watch, Logger: c.Config.Logger}
}
