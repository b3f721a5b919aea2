package runtime

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/worker"
	"github.com/sagagen/saga/internal/worker/admission"
	"github.com/sagagen/saga/internal/worker/executor"
	"github.com/sagagen/saga/store"
)

// Worker runs the instances of the workflows that are registered with it. Any number of workers can share a store.
type Worker worker.Worker

// NewWorker returns a worker. Register workflows with the generated Register functions, and call Run.
func NewWorker(st *store.Store, opts ...WorkerOption) *Worker {
	return (*Worker)(worker.New(hub.Open((*hub.Handle)(st)), option.Configure(opts)))
}

// Run works until ctx ends. It then starts nothing new, gives running attempts time to finish (see WithDrain), hands
// its instances back for other workers, and returns nil. It outlasts any trouble with the database, and returns an
// error only for a wrong option, a closed store, or a worker that is already running.
func (w *Worker) Run(ctx context.Context) error { return worker.Open((*worker.Worker)(w)).Run(ctx) }

// Ready returns nil if the worker is really working, and otherwise says why not. It is for a readiness probe, and makes no
// call of its own. A worker is not ready before it has its lease, once it is stopping, and when its searches for work or its
// writes have been failing or unanswered for five seconds. It recovers by itself, so do not restart it for that.
func (w *Worker) Ready() error { return worker.Open((*worker.Worker)(w)).Ready() }

// Client returns a client that hands new instances straight to w, and hears their results without polling. It can be
// used before Run, and for workflows that other workers run.
func (w *Worker) Client() Client {
	core := worker.Open((*worker.Worker)(w))
	return &client{store: core.Store, codecs: core.Config.Codecs, local: core, directory: core.Directory()}
}

// WorkerOption is an option for NewWorker.
type WorkerOption interface{ option.Worker }

// ClientOption is an option for NewClient, NewAdmin and NewWorker.
type ClientOption interface{ option.Client }

// WithLease sets how long a worker that has gone silent keeps its instances. The default is 15 seconds, and the least
// is 100 milliseconds. A worker that cannot reach the database for that long cancels its attempts.
func WithLease(d time.Duration) WorkerOption {
	return option.Setting(func(c *worker.Config) { c.Lease = d })
}

// WithVersion names the worker's code, as a release's tag does. All workers that have one version must have the same code. A run of
// a workflow with versions=pinned stays on workers of the version that began it, and so do its attempts on queues, unless a
// worker there has no version. The name has at most 64 bytes, and no spaces or commas.
func WithVersion(v string) WorkerOption {
	return option.Setting(func(c *worker.Config) { c.Version, c.HasVersion = v, true })
}

// WithPollInterval sets how often an idle worker asks the store for what other processes have started or sent. They wait
// for half of that on average. The default is 25 milliseconds, and it can be from 2 milliseconds to 5 seconds. A longer one
// costs the database less. It delays neither timers that the worker knows of, nor what is done through the same open store
// without InTx.
func WithPollInterval(d time.Duration) WorkerOption {
	return option.Setting(func(c *worker.Config) { c.PollInterval = d })
}

// WithWakeUpAddress has the worker listen for wake-ups on a UDP address, such as "10.0.0.7:0", where port 0 is any that is
// free. Processes that have WithWakeUps find the address in the store, so its host must be one that they can reach. The worker
// then hears of their starts and events at once, and can have a longer WithPollInterval. By default it opens no port.
func WithWakeUpAddress(address string) WorkerOption {
	return option.Setting(func(c *worker.Config) { c.WakeUpAddress = address })
}

// WithWakeUps has a datagram sent to each worker that has WithWakeUpAddress, after a start, an event or an order has been
// committed. It applies to everything that uses the same open store, except with InTx. A datagram carries no data, and if it is
// lost the worker finds the work at its next poll.
func WithWakeUps() ClientOption { return option.WakeUps{} }

// WithGrace sets how long a rollback waits for an attempt that was cancelled, timed out or was on a lost worker, before
// it records the attempt as abandoned and goes on. The default is 30 seconds.
func WithGrace(d time.Duration) WorkerOption {
	return option.Setting(func(c *worker.Config) { c.Grace = d })
}

// WithDrain sets how long running attempts have to finish once Run's context has ended. They are then cancelled, and
// have as long again, plus a second, to return. The default is 5 seconds, or the grace period if that is shorter.
func WithDrain(d time.Duration) WorkerOption {
	return option.Setting(func(c *worker.Config) { c.Drain = max(d, 0) })
}

// WithMaxInstances bounds the instances that a worker has in memory. The rest stay in the store. A sixteenth of the
// room is kept for rollbacks, and for the workflows that have few instances there. The default is 10,000.
func WithMaxInstances(n int) WorkerOption {
	return option.Setting(func(c *worker.Config) { c.MaxInstances = n })
}

// WithMaxMemory bounds the bytes that a worker's instances take, as estimated from the sizes of their histories. The rest stay
// in the store. What your own code allocates is not counted. The default is half of GOMEMLIMIT, or 2 GiB if that is not set.
func WithMaxMemory(bytes int64) WorkerOption {
	return option.Setting(func(c *worker.Config) { c.MaxMemory = bytes })
}

// WithMaxRunningAttempts bounds the attempts that a worker runs at once. Waiting for a turn uses up neither a timeout
// nor a retry. The default is 10,000.
func WithMaxRunningAttempts(n int) WorkerOption {
	return option.Setting(func(c *worker.Config) { c.Attempts.MaxAttempts = n })
}

// WithStepConcurrency caps the attempts at one step or rollback, given by its durable name, that this worker runs at
// once. An attempt counts until its body returns. Waiting for a turn uses up neither a timeout nor a retry.
func WithStepConcurrency(name string, n int) WorkerOption {
	return stepLimit(name, func(l *executor.StepLimit) {
		if l.Concurrency = n; n < 1 {
			l.Err = fmt.Errorf("WithStepConcurrency(%q, %d): the limit must be at least 1", name, n)
		}
	})
}

// WithStepRate has this worker begin at most n attempts at one step or rollback in each period, evenly spaced. Waiting
// for a turn uses up neither a timeout nor a retry.
func WithStepRate(name string, n int, period time.Duration) WorkerOption {
	return stepLimit(name, func(l *executor.StepLimit) {
		if n < 1 || period <= 0 {
			l.Err = fmt.Errorf("WithStepRate(%q, %d, %s): the number and the period must be positive", name, n, period)
		} else {
			l.Pace = admission.PaceOf(n, period)
		}
	})
}

func stepLimit(name string, set func(*executor.StepLimit)) WorkerOption {
	return option.Setting(func(c *worker.Config) {
		if c.Attempts.StepLimits == nil {
			c.Attempts.StepLimits = map[string]executor.StepLimit{}
		}
		l := c.Attempts.StepLimits[name]
		set(&l)
		c.Attempts.StepLimits[name] = l
	})
}

// WithRetention has the worker delete instances of its workflows some time after they have ended: success after they
// completed, and failure after they ended in any other way. Zero keeps them for ever, which is the default. It keeps
// what Admin.Delete would refuse. A deleted instance's id is free again, so a late repeat of its start would run it anew.
//
// The same periods apply to the earlier runs of an instance that has continued as new or was restarted, even if the
// instance has not ended. A run that continued as new counts as a success.
func WithRetention(success, failure time.Duration) WorkerOption {
	return option.Setting(func(c *worker.Config) { c.Retention.Success, c.Retention.Failure = success, failure })
}

// WithEventIDRetention has the worker forget the id of each event that an instance of its workflows has taken, once d has
// passed. A repeat of the send is then a second event, so d must be longer than any sender may retry. The least is an
// hour. Zero, the default, keeps the ids for as long as the instance exists.
func WithEventIDRetention(d time.Duration) WorkerOption {
	return option.Setting(func(c *worker.Config) { c.Retention.Keys = d })
}

// WithLogger sets the logger of the worker and of workflow code. The default is slog.Default.
func WithLogger(l *slog.Logger) WorkerOption {
	return option.Setting(func(c *worker.Config) { c.Logger = l })
}

// Observer is told of each history event after the commit that stores it, by the worker that wrote it, and never in
// replay. A crash between the two loses the call, not the event.
type Observer interface {
	// Observe is called in order for one instance, and concurrently for different ones. The instance waits for it.
	Observe(ctx context.Context, e HistoryEvent)
}

// ObserverFunc makes a function an Observer.
type ObserverFunc func(ctx context.Context, e HistoryEvent)

// Observe calls f.
func (f ObserverFunc) Observe(ctx context.Context, e HistoryEvent) { f(ctx, e) }

// WithObserver adds an observer.
func WithObserver(o Observer) WorkerOption {
	observe := func(ctx context.Context, id string, state *engine.State, e *history.Event) {
		if public, ok := newHistoryEvent(id, state, e); ok {
			o.Observe(ctx, public)
		}
	}
	return option.Setting(func(c *worker.Config) { c.Observers = append(c.Observers, observe) })
}

// Middleware wraps every attempt at a step or a rollback. Step(ctx) says which. What it returns is the attempt's error.
type Middleware func(ctx context.Context, next func(context.Context) error) error

// WithMiddleware adds middleware. The first is the outermost.
func WithMiddleware(middleware ...Middleware) WorkerOption {
	return option.Setting(func(c *worker.Config) {
		for _, m := range middleware {
			c.Attempts.Middleware = append(c.Attempts.Middleware, executor.Middleware(m))
		}
	})
}

// Codec transforms payloads and errors on their way to and from the store. Package codec has one that compresses and
// one that encrypts. A codec is used concurrently, and must not change or keep the data that it is given.
type Codec interface {
	// Name is stored with the data, to find the codec that reads it. It never changes.
	Name() string
	Encode(data []byte) ([]byte, error)
	Decode(data []byte) ([]byte, error)
}

// WithCodec applies the codecs, in order, to every payload and error that is stored. What was stored with fewer of them
// stays readable. Give the same ones to every worker and client of a store.
func WithCodec(codecs ...Codec) ClientOption {
	all := make(option.Codecs, len(codecs))
	for i, c := range codecs {
		all[i] = c
	}
	return all
}
