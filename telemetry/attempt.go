package telemetry

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/runtime"
)

var errNoReturn = errors.New("the goroutine ended without returning")

// attempt is the middleware.
func (r *reporter) attempt(ctx context.Context, next func(context.Context) error) error {
	info := attempt.From(ctx)
	kind, step := "step", info.Handler
	if info.Undo {
		kind, step = "rollback", info.Forward.Name
	}
	labels := []attribute.KeyValue{workflowKey.String(text(info.Workflow)), stepKey.String(text(step)), kindKey.String(kind)}

	run := r.runSpan(info.RunKey, caller(info.Metadata))
	ctx = trace.ContextWithRemoteSpanContext(ctx, run)
	span := trace.SpanFromContext(ctx) // it records nothing
	if run.IsSampled() {
		ctx, span = r.tracer.Start(ctx, kind+" "+text(info.Handler), trace.WithAttributes(labels...), trace.WithAttributes(
			instanceKey.String(text(info.InstanceID)), attemptKey.Int(info.Number), idempotencyKey.String(info.Key)))
	}
	began, err := time.Now(), errNoReturn
	defer func() {
		outcome, cause := judge(ctx, err)
		r.attemptTime.Record(ctx, time.Since(began).Seconds(), metric.WithAttributes(append(labels, outcomeKey.String(outcome))...))
		if span.SetAttributes(outcomeKey.String(outcome)); cause != nil && span.IsRecording() {
			span.SetStatus(codes.Error, text(history.Capture(cause).Message))
		}
		span.End()
	}()
	err = next(ctx)
	return err
}

// judge returns an attempt's outcome, and its error if that is the attempt's own fault.
func judge(ctx context.Context, err error) (outcome string, cause error) {
	switch {
	case errors.Is(context.Cause(ctx), runtime.ErrAttemptTimeout): // whatever it returned
		return "timeout", runtime.ErrAttemptTimeout
	case err == nil:
		return "ok", nil
	case ctx.Err() != nil:
		return "interrupted", nil
	}
	return "error", err
}
