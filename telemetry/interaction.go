package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
)

// interaction is a select, a call or a send that has ended. Each can outlast a worker, so its span is made at its end, from the
// times in the history, and none is ever left open.
type interaction struct {
	verb      string
	event     string // always one that workflow code names, since it is a metric's attribute
	outcome   string
	recipient string
	began     time.Time
	end       *history.Event
}

func (r *reporter) selectEnded(ctx context.Context, id string, state *engine.State, end *history.Event) {
	start, _ := state.Subject(end.Op)
	i := interaction{verb: "select", began: start.Time, end: end}
	switch {
	case end.Name != "": // only a select says which event it has taken
		i.event, i.outcome = end.Name, "ok"
	case start.Kind != history.SelectStarted:
		return
	case end.Kind == history.WaitTimedOut:
		i.outcome = "timeout"
	default:
		i.outcome = "interrupted"
	}
	r.report(ctx, id, state, r.selectTime, i)
}

func (r *reporter) callAnswered(ctx context.Context, id string, state *engine.State, end *history.Event) {
	sent := state.TakenBy(end.Op).Due
	r.report(ctx, id, state, r.callTime, interaction{verb: "call", event: end.Name, outcome: outcomeOf(end), began: sent, end: end})
}

func (r *reporter) sendEnded(ctx context.Context, id string, state *engine.State, end *history.Event) {
	start, _ := state.Subject(end.Op)
	r.report(ctx, id, state, r.sendTime, interaction{
		verb: "send", event: start.Name, outcome: outcomeOf(end), recipient: start.Instance, began: start.Time, end: end,
	})
}

func outcomeOf(end *history.Event) string {
	if end.Err != nil {
		return "error"
	}
	return "ok"
}

func (r *reporter) report(ctx context.Context, id string, state *engine.State, duration metric.Float64Histogram, i interaction) {
	name := i.verb
	labels := []attribute.KeyValue{workflowKey.String(text(state.Start.Name)), outcomeKey.String(i.outcome)}
	if i.event != "" {
		name, labels = name+" "+text(i.event), append(labels, eventKey.String(text(i.event)))
	}
	took := max(i.end.Time.Sub(i.began), 0) // the two times can come from different clocks
	run := r.runSpan(state.Start.Key, caller(state.Start.Metadata))
	ctx = trace.ContextWithRemoteSpanContext(ctx, run)
	duration.Record(ctx, took.Seconds(), metric.WithAttributes(labels...))
	if !run.IsSampled() {
		return
	}

	_, span := r.tracer.Start(ctx, name, trace.WithTimestamp(i.end.Time.Add(-took)),
		trace.WithAttributes(labels...), trace.WithAttributes(instanceKey.String(text(id))))
	if i.recipient != "" {
		span.SetAttributes(recipientKey.String(text(i.recipient)))
	}
	if i.end.Err != nil {
		span.SetStatus(codes.Error, text(i.end.Err.Message))
	}
	span.End(trace.WithTimestamp(i.end.Time))
}
