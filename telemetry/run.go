package telemetry

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/runtime"
)

// readTimeout bounds how long an instance waits for the sake of its span.
const readTimeout = 2 * time.Second

var errNoGenerator = errors.New("saga: attempts will not show under their workflows' spans: " +
	"give the tracer provider sdktrace.WithIDGenerator(telemetry.IDGenerator())")

// statuses has the events that end a run.
var statuses = map[runtime.EventKind]string{
	runtime.WorkflowCompleted: string(runtime.StatusComplete), runtime.WorkflowErrored: string(runtime.StatusErrored),
	runtime.WorkflowCancelled: string(runtime.StatusCancelled), runtime.WorkflowTerminated: string(runtime.StatusTerminated),
	runtime.WorkflowContinued: "continued",
}

// observe is told of each history event once it is stored.
func (r *reporter) observe(ctx context.Context, id string, state *engine.State, e *history.Event) {
	start := state.Start
	switch e.Kind {
	case history.RunBegan:
		lag := min(e.Time.Sub(start.Time), e.Time.Sub(start.Due))
		r.delay.Record(ctx, max(lag, 0).Seconds(), metric.WithAttributes(workflowKey.String(text(start.Name))))
	case history.RollbackStepErrored:
		step := e.Name // of a compensation in workflow code
		if call, _ := state.Subject(e.Op); call != nil {
			step = call.Name
		}
		r.failures.Add(ctx, 1, metric.WithAttributes(workflowKey.String(text(start.Name)), stepKey.String(text(step))))
	case history.WaitCompleted, history.WaitTimedOut, history.WaitCancelled:
		r.selectEnded(ctx, id, state, e)
	case history.CallAnswered:
		r.callAnswered(ctx, id, state, e)
	case history.SendCompleted, history.SendErrored:
		r.sendEnded(ctx, id, state, e)
	default:
		if status, ok := statuses[runtime.EventKind(e.Kind.String())]; ok {
			r.ended(ctx, id, state, e, status)
		}
	}
}

func (r *reporter) ended(ctx context.Context, id string, state *engine.State, end *history.Event, status string) {
	start, rollback := state.Start, "none"
	isUndo := end.Flags.Has(history.Restored) || state.IsUndoneOnOrder()
	if isUndo { // a run that ends as it had before reports only a rollback that has failed
		rollback = string(runtime.OutcomeComplete)
	}
	if ending := state.Ending(); ending != nil && ending.Rollback != nil {
		if rollback = string(runtime.OutcomeComplete); len(ending.Rollback.Failures) > 0 {
			rollback = string(runtime.OutcomeFailed)
		}
	}
	labels := []attribute.KeyValue{workflowKey.String(text(start.Name)), statusKey.String(status), rollbackKey.String(rollback)}
	from := caller(start.Metadata)
	run := r.runSpan(start.Key, from)
	ctx = trace.ContextWithRemoteSpanContext(ctx, run)
	measured := metric.WithAttributes(labels...)
	// The run was counted when it first ended. To count it again would show an order that is refunded a week later as a second
	// order, which took a week.
	verb := "workflow "
	if isUndo {
		verb = "undo "
		r.undos.Add(ctx, 1, measured)
	} else {
		r.runs.Add(ctx, 1, measured)
		r.runTime.Record(ctx, max(end.Time.Sub(start.Time), 0).Seconds(), measured)
	}
	if !run.IsSampled() {
		return
	}

	opts := []trace.SpanStartOption{trace.WithAttributes(labels...), trace.WithAttributes(instanceKey.String(text(id)), runKey.Int(start.Run()))}
	var reopened time.Time
	if rollback != "none" || end.Kind == history.WorkflowTerminated {
		reopened = r.reopenedAt(ctx, id)
	}
	if isUndo && reopened.IsZero() { // the history could not be read
		reopened = end.Time
	}
	if reopened.IsZero() {
		if start.Link != "" && from.IsValid() {
			from = r.runSpan(start.Link, from)
		} else if start.Link != "" {
			opts = append(opts, trace.WithLinks(trace.Link{SpanContext: r.runSpan(start.Link, from)}))
		}
		ctx = context.WithValue(trace.ContextWithRemoteSpanContext(ctx, from), derivedKey{}, run)
		opts = append(opts, trace.WithTimestamp(start.Time))
	} else { // the run's span has been reported, so this one goes under it
		opts = append(opts, trace.WithTimestamp(reopened), trace.WithAttributes(reopenedKey.Bool(true)))
	}
	_, span := r.tracer.Start(ctx, verb+text(start.Name), opts...)
	if reopened.IsZero() && span.IsRecording() && span.SpanContext().SpanID() != run.SpanID() {
		r.warned.Do(func() { otel.Handle(errNoGenerator) })
	}
	if end.Kind == history.WorkflowErrored && end.Err != nil && !isUndo {
		span.SetStatus(codes.Error, text(end.Err.Message))
	} else if rollback == string(runtime.OutcomeFailed) {
		span.SetStatus(codes.Error, "the rollback has failed")
	}
	span.End(trace.WithTimestamp(end.Time))
}

// reopenedAt returns when a run that has just ended was taken up after an earlier end, by an operator or by its parent,
// or else the zero time. Only the history can tell, since that end may have been another worker's.
func (r *reporter) reopenedAt(ctx context.Context, id string) (at time.Time) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	events, err := r.client.History(ctx, id)
	if err != nil && !errors.Is(err, runtime.ErrNotFound) {
		otel.Handle(err)
	}
	hasEnded := false
	for _, e := range events {
		if e.Kind == runtime.EffectSkipRecorded || e.Kind == runtime.OrderRefused || e.Kind == runtime.ChildUndone {
			continue // these leave a run that has ended as it is
		}
		if hasEnded {
			at = e.Time
		}
		_, hasEnded = statuses[e.Kind]
	}
	return at
}
