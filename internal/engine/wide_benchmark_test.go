//go:build unix

package engine_test

import (
	"errors"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/test/cputime"
)

// wideRun is a run that does one thing n times.
type wideRun struct {
	name string
	code func(ctx engine.Context, n int) error
	ends history.Kind

	undoFails   bool // every rollback's handler fails
	eventsFirst bool // its n events come before it begins, and not one by one as it waits
	stopped     bool // it is a child that its parent stops, and later undoes
}

var errWide = errors.New("declined")

func undoableStep(ctx engine.Context) error {
	return engine.Step(ctx, engine.StepCall{Name: "Do", Undo: "Undo"}, new(int))
}

func failingScope(ctx engine.Context) error {
	_ = engine.Scope(ctx, func(ctx engine.Context) error { return errors.Join(undoableStep(ctx), errWide) })
	return nil
}

func committedStep(ctx engine.Context) error {
	defer engine.Commit(ctx)
	return undoableStep(ctx)
}

func waitForEvent(ctx engine.Context) error {
	return engine.Wait(ctx, engine.WaitCall{Name: "E"}, new(int))
}

func startAll(ctx engine.Context, n int, f func(engine.Context) error) (tasks []*engine.Task) {
	for range n {
		tasks = append(tasks, engine.Go(ctx, func() error { return f(ctx) }))
	}
	return tasks
}

func sideBySide(f func(engine.Context) error) func(engine.Context, int) error {
	return func(ctx engine.Context, n int) error { return engine.All(ctx, startAll(ctx, n, f)) }
}

// inTurn calls f n times, after each of which one more step stands that could be undone.
func inTurn(f func(engine.Context) error) func(engine.Context, int) error {
	return func(ctx engine.Context, n int) (err error) {
		for i := 0; i < n && err == nil; i++ {
			err = errors.Join(f(ctx), undoableStep(ctx))
		}
		return err
	}
}

var wideRuns = []wideRun{
	{name: "steps", code: sideBySide(undoableStep), ends: history.WorkflowCompleted},
	{name: "failing-scopes", code: sideBySide(failingScope), ends: history.WorkflowCompleted},
	{name: "failing-scopes-in-turn", code: inTurn(failingScope), ends: history.WorkflowCompleted},
	{name: "failing-rollbacks", code: sideBySide(failingScope), undoFails: true, ends: history.WorkflowErrored},
	{name: "commits", code: sideBySide(committedStep), ends: history.WorkflowCompleted},
	{name: "commits-in-turn", ends: history.WorkflowCompleted, code: inTurn(func(ctx engine.Context) error {
		return engine.Scope(ctx, committedStep)
	})},
	{name: "waits", code: sideBySide(waitForEvent), ends: history.WorkflowCompleted},
	{name: "waits-after-events", code: sideBySide(waitForEvent), eventsFirst: true, ends: history.WorkflowCompleted},
	{name: "timers", code: sideBySide(func(ctx engine.Context) error { return engine.Sleep(ctx, 0) }), ends: history.WorkflowCompleted},
	{name: "stopped-child", code: sideBySide(undoableStep), stopped: true, ends: history.WorkflowCancelled},
	{name: "cancelled-children", ends: history.WorkflowErrored, code: func(ctx engine.Context, n int) error {
		startAll(ctx, n, func(ctx engine.Context) error { return engine.Child(ctx, engine.ChildCall{Name: "Child"}, new(int)) })
		return errors.Join(undoableStep(ctx), errWide)
	}},
	{name: "early-return", ends: history.WorkflowCompleted, code: func(ctx engine.Context, n int) error {
		startAll(ctx, n, func(ctx engine.Context) error { return engine.Sleep(ctx, time.Hour) })
		startAll(ctx, n, undoableStep)
		return nil
	}},
	{name: "published-keys", ends: history.WorkflowCompleted, code: func(ctx engine.Context, n int) error {
		for i := range n {
			engine.Publish(ctx, strconv.Itoa(i), i)
		}
		return nil
	}},
}

// BenchmarkWide reports the CPU time for one of 1,000 items, and how many times that it is for one of 10,000. The ratio is
// near 1 if the cost of a run is linear, and tends to 10 if it is quadratic.
func BenchmarkWide(b *testing.B) {
	const n = 1000
	for _, w := range wideRuns {
		b.Run(w.name, func(b *testing.B) {
			var small, large time.Duration
			for b.Loop() {
				for range 10 {
					small += cputime.Of(func() { w.play(b, n) })
				}
				large += cputime.Of(func() { w.play(b, 10*n) })
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(small.Microseconds())/float64(10*n*b.N), "µs/item")
			b.ReportMetric(float64(large)/float64(small), "x-at-10n")
		})
	}
}

// anyEvent is the list of a workflow that takes every event.
type anyEvent struct{}

func (anyEvent) Reject(*history.Event) error                   { return nil }
func (anyEvent) CheckListed(*history.Event) error              { return nil }
func (anyEvent) CheckReadable(*history.Event) error            { return nil }
func (anyEvent) Examine(*history.Event) (none engine.Findings) { return none }

// play takes the run to its end, and gives it one result or message in each turn.
func (w wideRun) play(b *testing.B, n int) {
	now, one := time.Now(), must(payload.Encode(1))
	events := []history.Event{{Kind: history.WorkflowStarted, Time: now, Name: "W", N: 1, Key: "key"}}
	workflow := &engine.Workflow{
		Run:    func(ctx engine.Context, _ payload.Value) (payload.Value, error) { return one, w.code(ctx, n) },
		Events: anyEvent{},
	}
	cfg := engine.Config{ID: "wide", Workflow: workflow, Grace: grace, Watchdog: noWatchdog{}, Logger: slog.New(slog.DiscardHandler)}
	m := engine.NewMachine(cfg, must(engine.Fold(events)), events, now)
	sent := 0
	sendEvent := func() {
		if sent++; sent > n {
			b.Fatalf("the run does not end: %+v", m.Status())
		}
		m.Receive(history.Event{Kind: history.EventReceived, Name: "E", Time: now.Add(time.Duration(sent-n) * time.Microsecond), Payload: one.JSON}, now)
	}
	for w.eventsFirst && sent < n {
		sendEvent()
	}
	var (
		running []engine.AttemptID
		inbox   []history.Event
	)
	if w.stopped {
		inbox = append(inbox, history.Event{Kind: history.CancelRequested, Flags: history.Deferred})
	}
	for {
		m.Advance(now, now)
		deliveries := m.Stored().Deliveries
		m.Delivered(make([]engine.Receipt, len(deliveries)), now)
		for _, d := range deliveries {
			if d.Message != nil && d.Message.Kind == history.UndoRequested {
				undone := history.NewChildUndone(0, nil)
				undone.Op, undone.Link = d.Op, d.Message.Link
				inbox = append(inbox, undone)
			}
		}
		for m.Status().Ready {
			running = append(running, m.Launch().AttemptID)
		}
		switch ending := m.Status().Ending; {
		case ending != nil && ending.Kind != w.ends:
			b.Fatalf("the run ended with %s: %v", ending.Kind, ending.Err)
		case ending != nil:
			return
		case len(deliveries) > 0:
		case len(inbox) > 0:
			m.Receive(inbox[0], now)
			inbox = inbox[1:]
		case len(running) > 0:
			result := engine.AttemptResult{Output: one}
			if running[0].Undo && w.undoFails {
				result = engine.AttemptResult{Err: history.Capture(errWide), Final: true}
			}
			m.Returned(running[0], result, now)
			running = running[1:]
		case w.stopped:
			m.Receive(history.NewUndoRequested(0, nil), now)
			w.stopped = false
		default:
			sendEvent()
		}
	}
}
