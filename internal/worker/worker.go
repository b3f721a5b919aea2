// Package worker runs instances: it holds a lease, claims what is due, writes what the engine decides, and runs the
// attempts. It owns the clock, the goroutines and the store, and must not decide anything that a history records.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/retention"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
)

// Middleware wraps every attempt.
type Middleware func(ctx context.Context, next func(context.Context) error) error

// Observer is told of events once they are durable.
type Observer func(ctx context.Context, id string, state *engine.State, e *history.Event)

// Config is a worker's settings.
type Config struct {
	Lease, Grace, Drain       time.Duration
	MaxInstances, MaxAttempts int
	Logger                    *slog.Logger
	Codecs                    []history.Codec
	Middleware                []Middleware
	Observers                 []Observer
	StepLimits                map[string]StepLimit
	Retention                 retention.Periods

	// Patience is how long workflow code may keep its turn.
	Patience time.Duration
	// Immortal does without heartbeats, which would make years of virtual time slow.
	Immortal bool
	// Forgetful evicts every instance after every turn, to test replay.
	Forgetful bool
}

// Defaults returns the settings that options change. A negative Drain stands for one that follows Grace.
func Defaults() Config {
	return Config{
		Lease: 15 * time.Second, Grace: 30 * time.Second, Drain: -1, Patience: 10 * time.Second,
		MaxInstances: 10_000, MaxAttempts: 10_000,
	}
}

// Worker is a handle whose fields stay hidden in the types that are defined as it.
type Worker struct{ core *Core }

// Core is the inside of a Worker.
type Core struct {
	Config
	Store *hub.Hub

	registry  registry
	limiters  map[string]*limiter
	timetable timetable
	slots     chan struct{} // holds one value for each running attempt
	running   atomic.Bool
	session   atomic.Pointer[session]
	runaways  sync.Map // an instance's token → *runaway
}

// New returns a worker that is not running.
func New(st *hub.Hub, cfg Config) *Worker {
	if cfg.Logger == nil {
		cfg.Logger = slog.Default()
	}
	if cfg.Drain < 0 {
		cfg.Drain = min(cfg.Grace, 5*time.Second)
	}
	return &Worker{&Core{
		Config: cfg, Store: st, slots: make(chan struct{}, max(0, cfg.MaxAttempts)), limiters: newLimiters(cfg.StepLimits),
		timetable: timetable{changed: make(chan struct{}, 1)},
	}}
}

// Open returns what w holds.
func Open(w *Worker) *Core {
	if w == nil || w.core == nil {
		panic("saga: the worker is nil; get one from runtime.NewWorker")
	}
	return w.core
}

func (c *Config) check() error {
	switch {
	case c.Lease < 100*time.Millisecond:
		return fmt.Errorf("WithLease(%s): a lease must be at least 100ms", c.Lease)
	case c.Grace < 0:
		return fmt.Errorf("WithGrace(%s): the grace period cannot be negative", c.Grace)
	case c.Retention.Success < 0 || c.Retention.Failure < 0:
		return fmt.Errorf("WithRetention(%s, %s): a period cannot be negative", c.Retention.Success, c.Retention.Failure)
	case c.MaxInstances < 1:
		return fmt.Errorf("WithMaxInstances(%d): the limit must be at least 1", c.MaxInstances)
	case c.MaxAttempts < 1:
		return fmt.Errorf("WithMaxRunningAttempts(%d): the limit must be at least 1", c.MaxAttempts)
	}
	return nil
}

// Run works until ctx ends, and then drains. It takes a new lease whenever it loses one.
func (w *Core) Run(ctx context.Context) error {
	if err := cmp.Or(w.check(), w.checkStepLimits()); err != nil {
		return fmt.Errorf("saga: %w", err)
	}
	if !w.running.CompareAndSwap(false, true) {
		return errors.New("saga: the worker is already running")
	}
	defer w.running.Store(false)
	for retry := backoff.Default(); ctx.Err() == nil; {
		s, err := w.openSession(ctx)
		if err == nil {
			retry.Reset()
			err = s.run()
		}
		if ctx.Err() != nil {
			break
		}
		if errors.Is(err, storage.ErrClosed) {
			return fmt.Errorf("saga: the worker has stopped: %w", err)
		}
		w.Logger.Warn("saga: the worker has no lease, and will take a new one", "error", err)
		_ = retry.Wait(ctx)
	}
	return nil
}
