package telemetry_test

import (
	"strings"
	"testing"

	"go.opentelemetry.io/otel/trace"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/telemetry"
)

func TestCallThatStartsItsInstanceStoresTheCallersTrace(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		echo := r.Call("Echo")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			return "", runtime.Select(ctx, echo.Answer(func(_ runtime.Context, in string) (string, error) { return in, nil }))
		})
		wf.Events = []*gen.Event{&echo.Event}
		client := telemetry.Client(r.Worker().Client())
		span := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}})
		reply, err := echo.Ask(trace.ContextWithSpanContext(r.Ctx, span), client, "a", "hello", gen.OrStart(&wf.Workflow, "in"))
		r.Must(err)
		if stored := r.Describe("a").Metadata["saga.traceparent"]; reply != "hello" || !strings.Contains(stored, span.TraceID().String()) {
			t.Errorf("the reply is %q, and the stored trace %q", reply, stored)
		}
	})
}
