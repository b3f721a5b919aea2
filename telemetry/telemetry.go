// Package telemetry reports workflows to OpenTelemetry: a span for each run, for each attempt at a step or a
// rollback, and for each select, call and send, in the trace of the caller that started the instance, and metrics. See
// docs/telemetry.md.
//
// It keeps nothing about an instance in memory, since any worker may be the next to run it. It must not know an
// exporter, and never reports a payload.
package telemetry

import (
	"cmp"
	"errors"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/worker"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

const scope = "github.com/sagagen/saga/telemetry"

// Option is an option for Instrument and ObserveStore.
type Option interface{ apply(*settings) }

type settings struct {
	traces  trace.TracerProvider
	meters  metric.MeterProvider
	sampler sdktrace.Sampler
}

type setting func(*settings)

func (f setting) apply(s *settings) { f(s) }

// WithTracerProvider sets where spans go. The default is the global provider. Either needs IDGenerator.
func WithTracerProvider(p trace.TracerProvider) Option {
	return setting(func(s *settings) { s.traces = p })
}

// WithMeterProvider sets where metrics go. The default is the global provider.
func WithMeterProvider(p metric.MeterProvider) Option {
	return setting(func(s *settings) { s.meters = p })
}

// WithSampler decides which runs are traced among those that have no caller's trace, such as a schedule's. It must go by
// the trace's id alone, so that all workers agree, and should be the provider's own sampler. By default the provider is
// asked, with a span that is never ended or exported.
func WithSampler(sampler sdktrace.Sampler) Option {
	return setting(func(s *settings) { s.sampler = sampler })
}

func collect(opts []Option) (s settings) {
	for _, o := range opts {
		o.apply(&s)
	}
	s.traces = cmp.Or(s.traces, otel.GetTracerProvider())
	s.meters = cmp.Or(s.meters, otel.GetMeterProvider())
	return s
}

// reporter is one worker's instruments.
type reporter struct {
	client    runtime.Client
	tracer    trace.Tracer
	isSampled sampler
	warned    sync.Once

	runs, undos, failures          metric.Int64Counter
	runTime, attemptTime, delay    metric.Float64Histogram
	selectTime, callTime, sendTime metric.Float64Histogram
}

// Instrument returns the option that has a worker on st report spans and metrics. Give it before WithMiddleware, so that
// the middleware runs inside each attempt's span. Trouble with OpenTelemetry goes to its error handler, and never
// reaches an instance.
func Instrument(st *store.Store, opts ...Option) runtime.WorkerOption {
	s := collect(opts)
	r := &reporter{client: runtime.NewClient(st), tracer: s.traces.Tracer(scope)}
	if s.sampler != nil {
		r.isSampled = givenSampler(s.sampler)
	} else {
		r.isSampled = providersSampler(r.tracer)
	}

	meter := s.meters.Meter(scope)
	var errs []error
	counter := func(name, unit, description string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = append(errs, err)
		return c
	}
	seconds := func(name, description string) metric.Float64Histogram {
		// The default buckets are for milliseconds, and end long before a workflow may.
		buckets := metric.WithExplicitBucketBoundaries(0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 300, 1800, 3600, 6*3600, 24*3600, 7*24*3600)
		h, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description), buckets)
		errs = append(errs, err)
		return h
	}
	r.runs = counter("saga.runs", "{run}", "Runs that have ended")
	r.undos = counter("saga.undos", "{undo}", "Ends of the undos that operators have ordered for runs that had ended")
	r.failures = counter("saga.rollback.failures", "{failure}", "Rollback handlers that have run out of retries")
	r.runTime = seconds("saga.run.duration", "The time from a run's start to its end")
	r.attemptTime = seconds("saga.attempt.duration", "The time that an attempt at a step or a rollback took")
	r.delay = seconds("saga.queue.lag", "The time from when a run was due until a worker began it")
	r.selectTime = seconds("saga.select.duration", "The time that a Select waited")
	r.callTime = seconds("saga.call.duration", "The time from when a call was sent until it was answered")
	r.sendTime = seconds("saga.send.duration", "The time that a workflow's send took")
	if err := errors.Join(errs...); err != nil {
		otel.Handle(err)
	}
	return option.Setting(func(c *worker.Config) {
		c.Attempts.Middleware, c.Observers = append(c.Attempts.Middleware, r.attempt), append(c.Observers, r.observe)
	})
}
