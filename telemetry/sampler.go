package telemetry

import (
	"bytes"
	"context"
	"sync"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// sampler says whether a run with no caller is traced, given the id of its trace. The answer is needed for the run's first
// attempt, long before its own span is started. It must be the answer that the provider will give for that span, or the
// attempts are exported without their parent.
type sampler func(trace.TraceID) bool

func givenSampler(s sdktrace.Sampler) sampler {
	return func(id trace.TraceID) bool {
		return s.ShouldSample(sdktrace.SamplingParameters{ParentContext: context.Background(), TraceID: id}).Decision == sdktrace.RecordAndSample
	}
}

// providersSampler asks a tracer's provider. A provider does not show its sampler, so the only way is to start a span in
// the trace. That span is never ended, and so never exported.
func providersSampler(tracer trace.Tracer) sampler {
	probe := func(id trace.TraceID) bool {
		ctx := context.WithValue(context.Background(), derivedKey{}, trace.SpanContext{}.WithTraceID(id))
		_, span := tracer.Start(ctx, "saga sampling probe")
		return span.SpanContext().IsSampled()
	}
	// A span processor may keep each span until it ends, so probes are avoided where they can be. A sampler that goes by a
	// ratio drops the lowest id or the highest, and one that keeps both need not be asked again.
	keepsAll := sync.OnceValue(func() bool {
		return probe(trace.TraceID(bytes.Repeat([]byte{0xff}, 16))) && probe(trace.TraceID{0: 1})
	})
	return func(id trace.TraceID) bool { return keepsAll() || probe(id) }
}
