package timeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/runtime"
)

// Timeline is a run, as rows in the order in which they began.
type Timeline struct {
	Rows      []*Row
	Rollbacks []Period
	// RollingBack says that the last rollback has not ended.
	RollingBack bool
	Start       time.Time // of the run, or of the earlier run whose steps a restart has kept
	End         time.Time // the present, while the run goes on
}

// Period is a stretch of time.
type Period struct{ Start, End time.Time }

type builder struct {
	Timeline
	calls                  map[int]*Row
	states                 map[string][]*Row // the stays in each state
	inStates               int
	answers                map[int]*Row   // by the number of the select that took the call
	plans                  map[int][]*Row // by the rollback's own number
	undoing                []*Row         // those whose rollbacks have been retried since an operator last stepped in
	compensated            *Row           // the state whose compensation is under way
	rolling                int            // rollbacks under way
	isPaused, isDefinition bool
}

// Build reads a run's history. If the run has ended, now is when; the history may not say so yet.
func Build(events []runtime.HistoryEvent, now time.Time, ended bool) Timeline {
	b := builder{calls: map[int]*Row{}, states: map[string][]*Row{}, answers: map[int]*Row{}, plans: map[int][]*Row{}}
	b.isDefinition = isDefinition(events)
	for i := range events {
		e := &events[i]
		if b.End = later(b.End, e.Time); i == 0 || e.Time.Before(b.Start) {
			b.Start = e.Time
		}
		b.read(e, i+1)
	}
	if !ended || slices.ContainsFunc(b.Rows, func(r *Row) bool { return r.Do.open() || r.Undo != nil && r.Undo.open() }) {
		b.End = later(b.End, now)
	}
	for _, r := range b.Rows {
		for _, l := range r.lanes() {
			if ended {
				l.cut(b.End, Interrupted)
			} else {
				l.extend(b.End)
			}
		}
	}
	if b.RollingBack = b.rolling > 0; b.RollingBack {
		b.Rollbacks[len(b.Rollbacks)-1].End = b.End
	}
	if b.isDefinition {
		b.hideInterpreter()
	}
	return b.Timeline
}

var openers = map[runtime.EventKind]Kind{
	runtime.StepStarted: Step, runtime.TimerStarted: Timer, runtime.WaitStarted: Wait, runtime.ChildStarted: Child, runtime.StateEntered: State,
	runtime.SelectStarted: Wait, runtime.SendStarted: Send,
}

var closers = map[runtime.EventKind]Phase{
	runtime.StepCompleted: Complete, runtime.TimerFired: Complete, runtime.WaitCompleted: Complete, runtime.ChildCompleted: Complete,
	runtime.StepErrored: Errored, runtime.ChildErrored: Errored, runtime.WaitTimedOut: Errored,
	runtime.TimerCancelled: Interrupted, runtime.WaitCancelled: Interrupted, runtime.SendCompleted: Complete, runtime.SendErrored: Errored,
}

func (b *builder) read(e *runtime.HistoryEvent, place int) {
	value, r := Value{e.Payload, place}, b.calls[e.Call]
	switch kind := e.Kind; {
	case openers[kind] != "":
		b.open(e, value)
	case kind == runtime.StateExited:
		b.leaveState(e, value)
	case strings.HasPrefix(string(kind), "rollback_"):
		b.readRollback(e, value)
	case r != nil && format.IsAboutQueue(kind):
		readQueueEvent(r, e)
	case r != nil && kind == runtime.CallAnswered:
		b.answer(r, e, value)
	case r != nil && r.IsSelect && closers[kind] != "":
		b.endSelect(r, e, value)
	case r != nil && closers[kind] != "":
		end(r, e, value)
	case r != nil && kind == runtime.AttemptErrored:
		r.Do.retry(e.Attempt, e.Time, e.Due, e.Err)
		b.holdIfPaused(r, &r.Do)
	case r != nil && kind == runtime.AttemptReturned:
		r.Do.cut(e.Time, Interrupted)
		r.Do.Output, r.Do.Note = value, "An attempt returned its output after it had been given up."
	case r != nil && kind == runtime.AttemptAbandoned:
		r.Do.cut(e.Time, Interrupted)
		r.Do.Note = "An attempt was still out after the grace period, and was abandoned."
	case kind == runtime.WorkflowCompleted, kind == runtime.WorkflowErrored, kind == runtime.WorkflowCancelled, kind == runtime.WorkflowTerminated:
		b.endRun(e, value)
	case kind == runtime.WorkflowPaused:
		b.pause(e.Time)
		b.mark(e, value)
	case kind == runtime.WorkflowResumed, kind == runtime.CancelRequested: // a cancellation ends a pause too
		b.resume(e.Time)
		b.mark(e, value)
	case kind == runtime.EffectSkipRecorded:
		b.skipEffect(r, e)
		b.mark(e, value)
	case b.isDefinition && slices.Contains(interpreterMarks, kind):
	case kind != runtime.WorkflowStarted && kind != runtime.Checkpointed:
		b.mark(e, value)
	}
}

// endRun need not be the last word, since an operator can have a run undone after its end.
func (b *builder) endRun(e *runtime.HistoryEvent, value Value) {
	for _, r := range b.Rows {
		for _, l := range r.lanes() {
			l.cut(e.Time, Interrupted)
		}
	}
	if b.rolling > 0 {
		b.rolling, b.Rollbacks[len(b.Rollbacks)-1].End = 0, e.Time
	}
	if b.isPaused = false; e.IsRestored || e.By+e.Reason != "" {
		b.mark(e, value)
	}
}

func (b *builder) add(r *Row) *Row {
	r.Event, r.Nested = r.Input.Event, b.inStates > 0 && r.Kind != State
	if c := b.compensated; c != nil && c.Undo.open() {
		if r.Compensates = true; r.Kind == State && c.Handler == "" {
			c.Handler = r.Name
		}
	}
	b.Rows = append(b.Rows, r)
	return r
}

func (b *builder) open(e *runtime.HistoryEvent, input Value) {
	r := b.add(&Row{Kind: openers[e.Kind], Name: e.Step, Count: e.Count, Call: e.Call, Child: e.Child, Handler: e.Name, Input: input})
	r.IsSelect, r.Recipient = e.Kind == runtime.SelectStarted, e.Recipient
	if r.Kind == Wait {
		r.Key, r.Input.JSON = input.JSON, nil
	}
	phase := Running
	if r.Kind == Timer || r.Kind == Wait {
		phase = Waiting
	}
	r.Do.begin(e.Time, phase)
	b.holdIfPaused(r, &r.Do)
	if r.Do.Due = e.Due; r.Kind == State {
		b.states[r.Name] = append(b.states[r.Name], r)
		r.Count = len(b.states[r.Name])
		b.inStates++
	} else {
		b.calls[r.Call] = r
	}
}

func end(r *Row, e *runtime.HistoryEvent, output Value) {
	phase, err := closers[e.Kind], e.Err
	switch {
	case e.Kind == runtime.WaitTimedOut:
		err = runtime.ErrWaitTimeout
	case r.Undo != nil && errors.Is(err, context.Canceled): // its rollback has stopped it, as happens to the loser of a race
		phase, err = Interrupted, nil
	}
	r.Do.finish(e.Time, phase, err)
	r.Do.Output = output
}

func (b *builder) leaveState(e *runtime.HistoryEvent, output Value) {
	r := lastOf(b.states[e.Step], func(r *Row) bool { return r.Do.open() })
	if r == nil {
		return
	}
	phase := Complete
	if errors.Is(e.Err, runtime.ErrCancelled) {
		phase = Interrupted
	} else if e.Err != nil {
		phase = Errored
	}
	r.Do.finish(e.Time, phase, e.Err)
	r.Do.Output = output
	b.inStates--
}

var failureMarks = []runtime.EventKind{
	runtime.WorkflowStuck, runtime.EventRejected, runtime.WorkflowTimedOut, runtime.CodeAbandoned, runtime.MoveRefused,
	runtime.OrderRefused,
}

var marksOnSteps = []runtime.EventKind{runtime.UndoOrdered, runtime.EffectSkipRecorded, runtime.ChildUndone}

func (b *builder) mark(e *runtime.HistoryEvent, value Value) {
	name := strings.ReplaceAll(strings.TrimPrefix(string(e.Kind), "workflow_"), "_", " ")
	switch {
	case e.IsRestored:
		name = "ends as before: " + name
	case e.Kind == runtime.OrderRefused:
		name += ": " + strings.ReplaceAll(e.Name, "_", " ")
	case e.Step != "" && slices.Contains(marksOnSteps, e.Kind):
		name += ": " + format.Call(e.Step, e.Count)
	case e.IsCall:
		name = "call received: " + e.Name
	case e.Kind == runtime.ValuePublished && e.Name == format.StateKey:
		name = "state published"
	case e.Name != "":
		name += ": " + e.Name
	case e.Version != "":
		name += ": " + e.Version
	}
	phase := Complete
	if slices.Contains(failureMarks, e.Kind) {
		phase = Errored
	}
	r := b.add(&Row{Kind: Mark, Name: name, Input: value})
	r.Do.finish(e.Time, phase, e.Err)
	r.Do.By, r.Do.Reason = e.By, e.Reason
	if e.Err != nil && phase == Complete && e.Err.Error() != e.Reason {
		r.Do.Note = e.Err.Error()
	}
	switch e.Kind {
	case runtime.OrderPaced:
		r.Do.Note = "The order before it takes effect at " + e.Due.UTC().Format("2006-01-02 15:04:05.000") + " UTC, to keep to a rate."
	case runtime.ChildUndone:
		r.Do.Note = "An operator has had the child " + e.Child + " undone by itself."
	case runtime.Committed:
		r.Do.Note = "Nothing will undo " + cmp.Or(strings.Join(slices.Compact(slices.Sorted(slices.Values(e.Steps))), ", "), "what came before") + "."
	}
}

func lastOf(rows []*Row, wanted func(*Row) bool) *Row {
	for _, r := range slices.Backward(rows) {
		if wanted(r) {
			return r
		}
	}
	return nil
}
