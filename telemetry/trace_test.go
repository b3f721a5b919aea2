package telemetry_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/sagagen/saga/examples/shop"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
	"github.com/sagagen/saga/telemetry"
)

// backend collects the spans of several processes, which share nothing else.
type backend struct {
	*rig.Rig
	exporter *tracetest.InMemoryExporter
}

func newBackend(r *rig.Rig) backend { return backend{r, tracetest.NewInMemoryExporter()} }

func (b backend) provider(opts ...sdktrace.TracerProviderOption) *sdktrace.TracerProvider {
	return sdktrace.NewTracerProvider(append(opts, sdktrace.WithSyncer(b.exporter), sdktrace.WithIDGenerator(telemetry.IDGenerator()))...)
}

func (b backend) worker() *rig.Worker {
	return b.Worker(telemetry.Instrument(b.Store(), telemetry.WithTracerProvider(b.provider())))
}

// request starts the workflow W inside a span of a process that has no worker.
func (b backend) request(id string, opts ...sdktrace.TracerProviderOption) {
	ctx, span := b.provider(opts...).Tracer("app").Start(b.Ctx, "request")
	defer span.End()
	_, err := telemetry.Client(runtime.NewClient(b.Store())).Start(ctx, "W", "secret", runtime.WithID(id), runtime.WithMetadata(map[string]string{"tenant": "acme"}))
	b.Must(err)
}

// awaitEnds waits until a worker has begun to tell its observers of an instance's nth end. Stopping it waits for the rest.
func awaitEnds(r *rig.Rig, id string, n int) {
	r.T.Helper()
	r.Until("the instance to end", func() bool {
		ends := []runtime.EventKind{runtime.WorkflowCompleted, runtime.WorkflowErrored, runtime.WorkflowCancelled, runtime.WorkflowTerminated}
		return len(slices.DeleteFunc(r.Observed(id), func(e runtime.HistoryEvent) bool { return !slices.Contains(ends, e.Kind) })) >= n
	})
}

// want checks that the spans form this forest and no more, with no id twice and each in its parent's trace.
func (b backend) want(lines ...string) tracetest.SpanStubs {
	b.T.Helper()
	spans := b.exporter.GetSpans()
	traces := map[trace.SpanID]trace.TraceID{}
	for _, s := range spans {
		traces[s.SpanContext.SpanID()] = s.SpanContext.TraceID()
	}
	if got := tree(spans, trace.SpanID{}); !slices.Equal(got, lines) || len(spans) != len(lines) || len(traces) != len(spans) {
		b.T.Fatalf("%d spans with %d ids:\n%s\nwant:\n%s", len(spans), len(traces), strings.Join(got, "\n"), strings.Join(lines, "\n"))
	}
	for _, s := range spans {
		if s.Parent.IsValid() && traces[s.Parent.SpanID()] != s.SpanContext.TraceID() {
			b.T.Errorf("%s is not in its parent's trace", s.Name)
		}
	}
	return spans
}

func attributes(s tracetest.SpanStub) string {
	set := attribute.NewSet(s.Attributes...)
	return set.Encoded(attribute.DefaultEncoder())
}

func TestOneTraceSurvivesACrash(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		b := newBackend(r)
		debit, credit, approval := r.Step("Debit"), r.Step("Credit").Fails(errors.New("closed")), r.Event("Approval")
		credit.Policy.Retries = 1
		r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			if _, err := debit.Run(ctx); err != nil {
				return "", err
			}
			if _, err := approval.Wait(ctx); err != nil {
				return "", err
			}
			return credit.Run(ctx)
		})
		first := b.worker()
		b.request("a")
		r.AwaitEvent("a", "wait_started Approval")
		first.Crash()
		second := b.worker()
		r.Must(r.Client().Send(r.Ctx, "a", "Approval", "yes"))
		awaitEnds(r, "a", 1)
		second.Stop()
		b.want(
			"request",
			"  workflow W: closed",
			"    step Debit",
			"    step Credit: closed",
			"    step Credit: closed",
			"    rollback UndoCredit",
			"    rollback UndoDebit",
		)
		page, err := r.Admin().List(r.Ctx, runtime.Filter{Metadata: map[string]string{"tenant": "acme"}}, "", 10)
		if err != nil || len(page.Instances) != 1 {
			t.Errorf("the caller's own metadata finds %v, %v", page.Instances, err)
		}
	})
}

func TestSpansHaveTheRunsTimesAndNoPayload(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		b := newBackend(r)
		a, key := r.Step("A"), ""
		a.Do = func(ctx context.Context, _ string) (string, error) {
			key = runtime.Step(ctx).IdempotencyKey
			_, span := b.provider().Tracer("app").Start(ctx, "query")
			defer span.End()
			time.Sleep(3 * time.Second)
			return "secret", nil
		}
		r.Sequence(a)
		began := time.Now()
		b.request("a")
		time.Sleep(time.Minute)
		w := b.worker()
		awaitEnds(r, "a", 1)
		w.Stop()
		spans := b.want("request", "  workflow W", "    step A", "      query")
		step, run := spans[2], spans[3]
		if step.EndTime.Sub(step.StartTime) != 3*time.Second || !run.StartTime.Equal(began) || run.EndTime.Sub(began).Round(time.Second) != 63*time.Second {
			t.Errorf("the step ran from %s to %s, and the run from %s to %s", step.StartTime, step.EndTime, run.StartTime, run.EndTime)
		}
		if got, want := attributes(step), "saga.attempt=1,saga.idempotency_key="+key+",saga.instance=a,saga.kind=step,saga.outcome=ok,saga.step=A,saga.workflow=W"; got != want {
			t.Errorf("the step has %s, want %s", got, want)
		}
		if got, want := attributes(run), "saga.instance=a,saga.rollback=none,saga.run=1,saga.status=complete,saga.workflow=W"; got != want {
			t.Errorf("the run has %s, want %s", got, want)
		}
	})
}

func TestARetriedRollbackAddsASpanAndRepeatsNone(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		b := newBackend(r)
		var up atomic.Bool
		a := r.Step("A").Fails(errors.New("declined"))
		a.Undo = func(context.Context, string, *string, error) error {
			if !up.Load() {
				return errors.New("down")
			}
			return nil
		}
		r.Sequence(a)
		first := b.worker()
		b.request("a")
		awaitEnds(r, "a", 1)
		first.Stop()
		up.Store(true)
		second := b.worker()
		r.Must(r.Admin().RetryRollback(r.Ctx, "a"))
		awaitEnds(r, "a", 2)
		second.Stop()
		spans := b.want(
			"request",
			"  workflow W: declined",
			"    step A: declined",
			"    rollback UndoA: down",
			"    rollback UndoA",
			"    workflow W: declined",
		)
		was, is := spans[3], spans[5]
		if !strings.Contains(attributes(was), "saga.rollback=failed") || !strings.Contains(attributes(is), "saga.reopened=true,saga.rollback=complete") {
			t.Errorf("the first end has %s, and the second %s", attributes(was), attributes(is))
		}
		if !is.StartTime.After(was.StartTime) && r.Source != "" {
			t.Errorf("the second span starts at %s, and the first at %s", is.StartTime, was.StartTime)
		}
	})
}

func family(r *rig.Rig, failure error) *rig.Workflow {
	a := r.Step("A")
	child := r.Workflow("Child", func(ctx runtime.Context, _ string) (string, error) { return a.Run(ctx) })
	return r.Workflow("W", func(ctx runtime.Context, in string) (string, error) {
		_, err := child.Child(ctx, in, runtime.WithID("child"))
		return "", errors.Join(err, failure)
	})
}

func TestAChildIsUnderItsParentAlsoWhenItIsUndone(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		b := newBackend(r)
		family(r, errors.New("late"))
		w := b.worker()
		b.request("a")
		awaitEnds(r, "a", 1)
		w.Stop()
		b.want(
			"request",
			"  workflow W: late",
			"    workflow Child",
			"      step A",
			"      rollback UndoA",
			"      workflow Child",
		)
	})
}

func TestWithNoCallerEachRunHasATraceAndAChildLinksToItsParent(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		b := newBackend(r)
		parent := family(r, nil)
		w := b.worker()
		awaitEnds(r, parent.Start(runtime.WithMetadata(map[string]string{"saga.traceparent": "not one"})), 1)
		w.Stop()
		spans := b.want("workflow Child", "  step A", "workflow W")
		child, top := spans[1], spans[2].SpanContext
		if len(child.Links) != 1 || !child.Links[0].SpanContext.Equal(top.WithRemote(true)) || child.SpanContext.TraceID() == top.TraceID() {
			t.Errorf("the child %v links to %v, and its parent is %v", child.SpanContext, child.Links, top)
		}
	})
}

func TestEachRunHasItsOwnSpan(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		b := newBackend(r)
		a := r.Plain("A")
		var wf *rig.Workflow
		wf = r.Workflow("W", func(ctx runtime.Context, in string) (string, error) {
			if _, err := a.Run(ctx); err != nil || in == "last" {
				return "", err
			}
			return "", wf.Continue(ctx, "last")
		})
		w := b.worker()
		b.request("a")
		awaitEnds(r, "a", 1)
		r.Must(r.Admin().Restart(r.Ctx, "a"))
		awaitEnds(r, "a", 2)
		w.Stop()
		spans := b.want("request", "  workflow W", "    step A", "  workflow W", "    step A", "  workflow W", "    step A")
		if got := attributes(spans[2]) + " " + attributes(spans[6]); !strings.Contains(got, "run=1,saga.status=continued") || !strings.Contains(got, "run=3,saga.status=complete") {
			t.Errorf("the first and the last run have %s", got)
		}
	})
}

func TestAnInstanceIsTracedWholeOrNotAtAll(t *testing.T) {
	half := sdktrace.ParentBased(sdktrace.TraceIDRatioBased(0.5))
	t.Run("given the sampler", func(t *testing.T) { checkSampling(t, half, telemetry.WithSampler(half)) })
	t.Run("asking the provider", func(t *testing.T) { checkSampling(t, half) })
}

func checkSampling(t *testing.T, half sdktrace.Sampler, opts ...telemetry.Option) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		b := newBackend(r)
		wf := r.Sequence(r.Step("A"))
		w := r.Worker(telemetry.Instrument(r.Store(), append(opts, telemetry.WithTracerProvider(b.provider(sdktrace.WithSampler(half))))...))
		for i := range 40 {
			b.request(fmt.Sprint(i), sdktrace.WithSampler(sdktrace.NeverSample()))
			awaitEnds(r, fmt.Sprint(i), 1)
		}
		b.want()

		const runs = 100
		for range runs {
			awaitEnds(r, wf.Start(), 1)
		}
		w.Stop()
		traced := len(b.exporter.GetSpans()) / 2
		if b.want(slices.Repeat([]string{"workflow W", "  step A"}, traced)...); traced == 0 || traced == runs {
			t.Errorf("%d of %d runs with no caller were traced, want about half", traced, runs)
		}
	})
}

func TestAProviderThatKeepsEveryTraceIsNotAskedAboutEach(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		spans, wf := tracetest.NewSpanRecorder(), r.Sequence(r.Step("A"))
		w := r.Worker(telemetry.Instrument(r.Store(), telemetry.WithTracerProvider(newBackend(r).provider(sdktrace.WithSpanProcessor(spans)))))
		for range 10 {
			awaitEnds(r, wf.Start(), 1)
		}
		w.Stop()
		if started, ended := len(spans.Started()), len(spans.Ended()); ended != 20 || started > ended+2 {
			t.Errorf("%d spans were started and %d ended, want 20 and at most two probes", started, ended)
		}
	})
}

func TestExportedTextIsShortAndUTF8(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		b := newBackend(r)
		r.Sequence(r.Plain("A\xff").Fails(errors.New("x" + strings.Repeat("é", 5000))))
		w := b.worker()
		b.request("a\xfe")
		awaitEnds(r, "a\xfe", 1)
		w.Stop()
		cut := "x" + strings.Repeat("é", 511) + "…"
		for _, s := range b.want("request", "  workflow W: "+cut, "    step A\uFFFD: "+cut) {
			for _, a := range s.Attributes {
				if !utf8.ValidString(a.Value.AsString()) {
					t.Errorf("%s has %s=%q", s.Name, a.Key, a.Value.AsString())
				}
			}
		}
	})
}

func TestAProviderWithoutTheGeneratorIsReportedOnce(t *testing.T) {
	var reports atomic.Int32
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		if strings.Contains(err.Error(), "telemetry.IDGenerator()") {
			reports.Add(1)
		}
	}))
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		client, stop := shop.Serve(ctx, st, shop.Shop{}, telemetry.Instrument(st, telemetry.WithTracerProvider(sdktrace.NewTracerProvider())))
		defer stop()
		for range 2 {
			if _, err := shop.NewBuyClient(client).Execute(ctx, shop.Order{Item: "lamp"}); err != nil {
				t.Error(err)
			}
		}
		return nil
	})
	if n := reports.Load(); n != 1 {
		t.Errorf("%d reports for two runs, want 1", n)
	}
}
