package engine

import (
	"maps"
	"slices"

	"github.com/sagagen/saga/internal/history"
)

// A call is an event whose sender waits for a reply. It gets exactly one, in the write that records what became of it: its
// function has returned, it was rejected, or its run has ended. A call that is still unread goes on to the next run.

// reply adds a reply to the next Output, if the event is a call.
func (m *Machine) reply(to *history.Event, r history.Reply) {
	if to != nil && to.Call != "" {
		r.Call, r.Name = to.Call, to.Name
		m.pending.Replies = append(m.pending.Replies, r)
	}
}

// repliesToUnread returns a reply for each call that no select has taken.
func (r *received) repliesToUnread() (replies []history.Reply) {
	for _, n := range r.unreadNumbers() {
		if e := r.event(n); e.Call != "" {
			replies = append(replies, history.Reply{Call: e.Call, Name: e.Name, Outcome: history.Unanswered})
		}
	}
	return replies
}

// repliesToUnanswered returns a reply for each call whose function has not returned. failure is nil unless that is because
// the workflow has failed or was terminated.
func (r *received) repliesToUnanswered(failure *history.Ending) (replies []history.Reply) {
	if len(r.unanswered) == 0 {
		return nil
	}
	for _, op := range slices.Sorted(maps.Keys(r.unanswered)) {
		e := r.unanswered[op]
		replies = append(replies, history.Reply{Call: e.Call, Name: e.Name, Outcome: history.Unanswered, Ending: failure})
	}
	return replies
}

// answer runs a call's function as a scope of its own, and records its reply. It returns what Select does.
func (r *runner) answer(ctx Context, taken *call, f func(Context) (reply any, err error)) error {
	co, answered := r.current, history.Event{Kind: history.CallAnswered, Op: taken.start.Op, Name: taken.start.Name}
	r.countOpenCalls(co, 1)
	s := r.newTentativeScope(ctx)
	err := r.runScope(s, func(inner Context) error {
		reply, err := f(inner)
		if isFailure(err) {
			return err
		}
		// A reply would tell the caller of steps that the cancellation is about to undo.
		if cancelled := ctx.node.cause(); cancelled != nil && len(s.stepsToUndo()) > 0 {
			return cancelled
		}
		encoded, unfit := Encode(inner, "the reply to "+answered.Name, reply)
		if unfit != nil {
			return unfit
		}
		answered.SetValue(encoded)
		return err
	})
	if isFailure(err) {
		answered.Err, err = history.Capture(err), nil
	}
	r.command(&answered, nil)
	if answered.Err == nil && r.isContinuing() {
		Logger(ctx).Warn("saga: a call has succeeded after its workflow returned Continue, so the next run's input lacks what it has changed",
			"call", answered.Name, "remedy", "wait for the coroutines that answer calls before continuing as new")
	}
	r.countOpenCalls(co, -1)
	if cancelled := ctx.node.cause(); cancelled != nil {
		return cancelled
	}
	return err
}

// countOpenCalls changes the number of calls that a coroutine is answering. A run that continues as new first lets those
// end, since the next run could not answer them.
func (r *runner) countOpenCalls(co *coroutine, change int) {
	r.update(co, func() {
		co.openCalls += change
		co.mustAnswer = r.isContinuing() && co.openCalls > 0
	})
}

// isContinuing reports whether the workflow's function has returned a continuation.
func (r *runner) isContinuing() bool { return r.returned != nil && r.returned.next != nil }
