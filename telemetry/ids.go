package telemetry

import (
	"context"
	"crypto/rand"
	"crypto/sha256"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// IDGenerator returns the generator to give the tracer provider. A run's span is reported when the run ends, perhaps by
// another process than those that reported its attempts as its children, so its id must be derived and not drawn. All
// other spans get random ids as usual.
func IDGenerator() sdktrace.IDGenerator { return generator{} }

type generator struct{}

// derivedKey holds the trace.SpanContext that the span about to start must have.
type derivedKey struct{}

func (g generator) NewIDs(ctx context.Context) (id trace.TraceID, _ trace.SpanID) {
	derived, _ := ctx.Value(derivedKey{}).(trace.SpanContext)
	for id = derived.TraceID(); !id.IsValid(); {
		_, _ = rand.Read(id[:]) // it cannot fail
	}
	return id, g.NewSpanID(ctx, id)
}

func (generator) NewSpanID(ctx context.Context, _ trace.TraceID) (id trace.SpanID) {
	derived, _ := ctx.Value(derivedKey{}).(trace.SpanContext)
	for id = derived.SpanID(); !id.IsValid(); {
		_, _ = rand.Read(id[:]) // it cannot fail
	}
	return id
}

// runSpan returns the identity of the span of the run that has this key. Every worker of every version must arrive at
// the same one. A run with no caller has a trace of its own.
func (r *reporter) runSpan(key string, from trace.SpanContext) trace.SpanContext {
	sum := sha256.Sum256([]byte("saga.span/" + key))
	if !from.IsValid() {
		id := trace.TraceID(sum[8:24])
		from = from.WithTraceID(id).WithTraceFlags(trace.TraceFlags(0).WithSampled(r.isSampled(id)))
	}
	return from.WithSpanID(trace.SpanID(sum[:8])).WithRemote(true)
}
