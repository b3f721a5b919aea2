package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
)

// Case is one thing that a Select can wait for: an event, a task or a time. The zero value is no case, and is ignored.
type Case struct {
	event *WaitCall
	// handle is given an event. Only a call's has a reply.
	handle func(Context, payload.Value) (reply any, err error)
	isCall bool

	task  *Task
	delay *time.Duration
	run   func(Context) error // for a task or a time
}

// OnEvent returns the case of an event. The wait's timeout does not apply.
func OnEvent(w WaitCall, f func(Context, payload.Value) error) Case {
	return Case{event: &w, handle: func(ctx Context, event payload.Value) (any, error) { return nil, f(ctx, event) }}
}

// OnCall returns the case of an event that has a reply.
func OnCall(w WaitCall, f func(Context, payload.Value) (reply any, err error)) Case {
	return Case{event: &w, handle: f, isCall: true}
}

// OnDone returns the case that a task has ended.
func OnDone(t *Task, f func(Context) error) Case { return Case{task: t, run: f} }

// After returns the case that d has passed since the Select began.
func After(d time.Duration, f func(Context) error) Case { return Case{delay: &d, run: f} }

// selection is the cases of one Select, by their kinds.
type selection struct {
	events, futures []*Case
	tasks           []*Task // those of futures
	timer           *Case   // the one that is due first
}

func newSelection(cases []Case) (s selection) {
	for i := range cases {
		switch c := &cases[i]; {
		case c.event != nil:
			s.events = append(s.events, c)
		case c.task != nil:
			s.futures, s.tasks = append(s.futures, c), append(s.tasks, c.task)
		case c.delay == nil:
		case s.timer == nil || *c.delay < *s.timer.delay:
			s.timer = c
		}
	}
	return s
}

// endedFuture returns the case of the task that ended first, or nil if none has.
func (s *selection) endedFuture() *Case {
	if i := earliest(s.tasks, func(*Task) bool { return true }); i >= 0 {
		return s.futures[i]
	}
	return nil
}

// start returns the event that records the select, and what it asks for.
func (s *selection) start(now time.Time) (*history.Event, *listener) {
	l := &listener{hasTimeout: s.timer != nil}
	var names []string
	for _, c := range s.events {
		l.cases = append(l.cases, listenedCase{c.event.topic(), c.event.Undo, c.event.UndoPolicy})
		if !slices.Contains(names, c.event.Name) {
			names = append(names, c.event.Name)
		}
	}
	e := &history.Event{Kind: history.SelectStarted, Name: strings.Join(names, ",")}
	if s.timer != nil {
		e.Due = ClampTime(now.Add(max(0, *s.timer.delay)))
	}
	return e, l
}

// caseFor returns the case that has asked for an event, or nil.
func (s *selection) caseFor(event *history.Event, list EventList) *Case {
	named := slices.DeleteFunc(slices.Clone(s.events), func(c *Case) bool { return c.event.Name != event.Name })
	if len(named) == 1 {
		return named[0]
	}
	found := list.Examine(event)
	for _, c := range named {
		if c.event.Key == nil || found.HasKey && *c.event.Key == found.Key {
			return c
		}
	}
	return nil
}

// Select waits for the first of the cases, and runs its function. It is one op whatever its cases are, and none at all if one
// of its tasks has ended already.
func Select(ctx Context, cases []Case) error {
	r, s := ctx.enter(), newSelection(cases)
	if s.events == nil && s.futures == nil && s.timer == nil {
		r.haltOnMisuse(errors.New("a Select needs at least one case"))
	}
	if ended := s.endedFuture(); ended != nil && ctx.node.cause() == nil {
		return ended.run(ctx)
	}
	e, l := s.start(r.clock)
	c, err := startCall(ctx, e, nil, nil)
	if err != nil {
		return r.panics.answer(err, nil)
	}
	r.listen(c, l)
	w := &waiter{co: r.current, pending: 1, call: c}
	w.join(s.tasks)
	r.block(ctx.node, c)
	w.co = nil

	switch {
	case c.event != nil:
		return r.runEventCase(ctx, &s, c)
	case c.timedOut && s.timer == nil:
		r.halt(lostCase("the timeout of a select", c.start.Op))
	case c.timedOut:
		return s.timer.run(ctx)
	case c.err == nil:
		return s.endedFuture().run(ctx)
	}
	return c.err
}

func (r *runner) runEventCase(ctx Context, s *selection, taken *call) error {
	chosen := s.caseFor(taken.event, r.cfg.Workflow.Events)
	if chosen == nil {
		r.halt(lostCase("a select that took "+taken.event.Name, taken.start.Op))
	}
	handle := func(ctx Context) (any, error) { return chosen.handle(ctx, taken.output) }
	if chosen.isCall {
		return r.answer(ctx, taken, handle)
	}
	if taken.event.Call != "" { // its function would run, and its caller would never hear of that
		r.halt(&fault{err: fmt.Errorf("the code no longer matches the history, in which call %d has taken %s from a caller who waits for a reply: "+
			"restore that event's reply=", taken.start.Op, taken.event.Name)})
	}
	_, err := handle(ctx)
	return err
}

func lostCase(what string, op int) *fault {
	return &fault{err: fmt.Errorf("the code no longer matches the history, which has %s as call %d: the code has no case for that. "+
		"Restore the case, or guard the change with runtime.Patched", what, op)}
}

// listen has the machine told what a wait or a select asks for.
func (r *runner) listen(c *call, l *listener) {
	l.op = c.start.Op
	r.out.listeners = append(r.out.listeners, l)
}
