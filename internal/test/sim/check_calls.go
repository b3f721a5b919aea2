package sim

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/runtime"
)

// replyBound is how long a caller may take to hear of a reply, once the faults have stopped. It is longer than their
// aftermath lasts.
const replyBound = 4 * lease

// Rare situations in the life of a call.
const (
	callUndone      = "a failed call whose steps were undone"
	callHandedOver  = "a call that one worker takes and another answers"
	callAcrossCode  = "a call that one build takes and another answers"
	callCarried     = "a call that is answered in a later run than it came in"
	callContinues   = "a call that is answered as its run continues as new"
	callAfterCancel = "a call that is answered after its instance was cancelled"
	callOverruled   = "a call that fails because its function has succeeded after a cancellation"
	callsSideBySide = "a call that is answered while another is under way"
	calledResident  = "a direct call to an instance that its worker has"
	calledParked    = "a direct call that claims its instance"
	directRefused   = "a direct call that the store refuses"
	heardAgain      = "a repeat that gets a call's result"
	heardRejection  = "a caller who hears that a worker has rejected the call"
	heardFailure    = "a caller who hears that the workflow has failed during the call"
	heardEnd        = "a caller who hears that the instance has ended without reading the call"
	callerGivesUp   = "a caller who gives up on a call that is answered later"
	callerCrashes   = "a caller who crashes during a call"
	stateRead       = "a read of the state after a reply"
)

// settle notes what has become of a call. The same write must store its reply.
func (g *ledger) settle(m *message, outcome *history.Event) {
	if m.outcome != nil {
		g.violate("reply", "%s: the call %d has had %s, and now has %s", m.to.id, m.letter.Number, m.outcome.Kind, outcome.Kind)
	}
	if m.outcome, m.settled = outcome, time.Now(); m.Call != "" {
		g.unreplied = append(g.unreplied, m)
	}
}

// checkAnswer requires that a call is answered once, and that a failed one has been undone by then.
func (g *ledger) checkAnswer(by *process, o *op, e *history.Event) {
	m, r := o.took, o.run
	if m == nil || !isCall(m.Name) {
		g.violate("reply", "%s is answered, and has taken no call", o)
		return
	}
	g.settle(m, e)
	s := callScope(m.letter.Number)
	if e.Err != nil {
		g.checkDropped(r, s)
		g.checkCallUndone(r, s, e)
	} else {
		g.checkSuccess(o, decode[answer](g, e.Payload))
	}
	if m.Call == "" {
		return
	}
	g.reachIf(by != o.takenBy, callHandedOver)
	g.reachIf(by.outdated != o.takenBy.outdated, callAcrossCode)
	g.reachIf(m.run != r, callCarried)
	g.reachIf(r.cancelled, callAfterCancel)
	g.reachIf(m.wasGivenUp, callerGivesUp)
	g.reachIf(slices.ContainsFunc(r.ops, (*op).owesAnswer), callsSideBySide)
}

func (g *ledger) checkSuccess(o *op, reply answer) {
	if reply.Number != o.took.letter.Number {
		g.violate("reply", "%s has the reply to the call %d", o, reply.Number)
	}
	s := callScope(reply.Number)
	for _, step := range o.run.ops {
		if reply.Cancelled && slices.Contains(step.scopes, s) && step.owed() && step.plan == nil && !step.mayBeKept(s, nil) {
			g.violate("reply", "%s is about to be undone for a cancellation, and its call succeeds", step)
		}
	}
	if o.run.promised.before(reply.Shown) {
		o.run.promised = reply.Shown
	}
}

func (g *ledger) checkCallUndone(r *run, s scope, e *history.Event) {
	failure, _ := errors.AsType[*scopeError](e.Err)
	if failure == nil && !isCancellation(e.Err) || failure != nil && failure.Scope != s {
		g.violate("reply", "%s: the call %s fails with %q, which its function has not returned", r.life.id, s, e.Err)
		return
	}
	g.reachIf(failure == nil, callOverruled)
	for _, o := range r.ops {
		if !slices.Contains(o.scopes, s) {
			continue
		}
		if g.reachIf(o.undo == undoDone, callUndone); o.owed() && !o.mayBeKept(s, failure) {
			g.violate("kept or undone", "%s is not undone, and the caller is told that its call has failed", o)
		}
	}
}

// checkCallsAtEnd requires that the code has been given each event that it has taken, and that a run which continues leaves no
// call half done. The calls that any other leaves are then unanswered.
func (g *ledger) checkCallsAtEnd(r *run, end *history.Event) {
	isGood := end.Kind == history.WorkflowCompleted || end.Kind == history.WorkflowContinued
	for _, o := range r.ops {
		switch m := o.took; {
		case m == nil:
		case isGood && !g.handed[m.letter.Number]:
			g.violate("accepted", "%s has taken the event %d, and the code has never got it", o, m.letter.Number)
		case o.owesAnswer() && end.Kind == history.WorkflowContinued:
			g.violate("reply", "%s continues as new, and has not answered the call %d", o, m.letter.Number)
		case o.owesAnswer():
			g.settle(m, end)
		case end.Kind == history.WorkflowContinued:
			g.reachIf(m.Call != "" && m.settled.Equal(time.Now()), callContinues)
		}
	}
}

// checkReplies requires that a write stores the replies of just those calls that it settles.
func (g *ledger) checkReplies(w *storage.Write) {
	for _, stored := range w.Replies {
		if i := slices.IndexFunc(g.unreplied, func(m *message) bool { return m.Call == stored.Key }); i >= 0 {
			g.unreplied = slices.Delete(g.unreplied, i, i+1)
		} else {
			g.violate("reply", "%s stores a reply to %q, which the write does not settle", w.ID, stored.Key)
		}
	}
	if len(g.unreplied) > 0 {
		g.violate("reply", "%s settles the call %d, and stores no reply", w.ID, g.unreplied[0].letter.Number)
	}
}

// checkTry requires that what a correspondent is told is durable. A call has one outcome, so all its repeats then agree. It
// reports whether the correspondent has learnt anything.
func (g *ledger) checkTry(t *try) (isKnown bool) {
	g.note(t.by.name, "hears "+t.outcome().String()+" of", t.id+" "+strconv.Itoa(t.Number), nil)
	m := g.latestWith(t.Number)
	hadArrived := m != nil && !m.to.rowIsGone && m.sent.Before(t.began)
	switch outcome := t.outcome(); {
	case t.err == nil && m == nil:
		g.violate("accepted", "%s: the send of %d has returned nil, and nothing has reached the inbox", t.id, t.Number)
	case t.err == nil && !t.waits:
	case outcome == 0:
		g.checkWaited(t, m)
		return false
	case outcome == history.EventRejected && !strings.Contains(t.err.Error(), "has rejected it"):
		if !g.isRefusable(t.name, t.letter, t.waits) {
			g.violate("accepted", "%s: the letter %d is refused for no good reason: %v", t.id, t.Number, t.err)
		}
		// A sender who is told this takes it that the letter will have no effect.
		if hadArrived && !t.Spoilt && (!t.waits || isCall(t.name)) {
			g.violate("reply", "%s: the letter %d was accepted, and its repeat is refused: %v", t.id, t.Number, t.err)
		}
	case outcome == history.EventUnread && !strings.Contains(t.err.Error(), "without answering"):
		if hadArrived || !g.hasEnded(t.id) {
			g.violate("reply", "%s: the letter %d was accepted, or the instance has not ended: %v", t.id, t.Number, t.err)
		}
	case !slices.ContainsFunc(g.letters[t.Number], func(m *message) bool { return g.hears(t, m) }):
		g.violate("reply", "%s: the caller of %d is told %+v, %v, which is not what is durable", t.id, t.Number, t.reply, t.err)
	}
	return true
}

// isRefusable reports whether a letter may be turned away.
func (g *ledger) isRefusable(name string, l letter, waits bool) bool {
	return l.Spoilt || waits && !isCall(name) || name == newCall && g.hasOutdatedCode
}

// hears reports whether a try has told the outcome of a call.
func (g *ledger) hears(t *try, m *message) (agrees bool) {
	e := m.outcome
	if e == nil {
		return false
	}
	g.reachIf(m.wasHeard, heardAgain)
	g.reachIf(m.to.deleted && !m.to.rowIsGone, heardEarlier)
	m.wasHeard = true
	_, isOfWorkflow := errors.AsType[*runtime.WorkflowError](t.err)
	switch e.Kind {
	case history.CallAnswered:
		if failure, ok := errors.AsType[*runtime.CallError](t.err); ok {
			return e.Err != nil && failure.Err.Error() == e.Err.Error()
		}
		return t.err == nil && e.Err == nil && t.reply == decode[answer](g, e.Payload)
	case history.EventRejected:
		g.reached[heardRejection]++
		return t.outcome() == e.Kind
	case history.EventUnread, history.WorkflowCompleted:
		g.reached[heardEnd]++
		return t.outcome() == history.EventUnread && !isOfWorkflow
	}
	g.reached[heardFailure]++
	return t.outcome() == history.EventUnread && isOfWorkflow
}

// checkWaited judges a try that has ended with no result.
func (g *ledger) checkWaited(t *try, m *message) {
	if m == nil || !t.waits || m.to.rowIsGone {
		return
	}
	m.wasGivenUp = m.wasGivenUp || m.outcome == nil && !t.by.dead
	g.reachIf(t.by.dead && m.sent.After(t.began), callerCrashes)
	if errors.Is(t.err, runtime.ErrNotFound) && m.sent.Before(t.began) {
		g.violate("reply", "%s: the call %d was accepted, and its caller is told: %v", t.id, t.Number, t.err)
	}
	// Only a process that polls can hear of a reply that another has written.
	if m.outcome == nil || !t.by.shared.Remote || t.by.dead || !errors.Is(t.err, context.DeadlineExceeded) {
		return
	}
	if late := min(time.Since(m.settled), time.Since(t.began), time.Since(t.by.calm)); late > replyBound {
		g.violate("liveness", "%s: the caller of %d has not heard its reply within %s", t.id, t.Number, late)
	}
}

// checkStateRead requires that a caller who has had a reply finds what the call has published, or something later.
func (g *ledger) checkStateRead(t *try, read state) {
	if arrivals := g.letters[t.Number]; len(arrivals) > 1 || arrivals[0].to.deleted {
		return
	}
	if g.reached[stateRead]++; read.before(t.reply.Shown) {
		g.violate("state", "%s: the caller of %d reads the state %+v, and its call has published %+v", t.id, t.Number, read, t.reply.Shown)
	}
}

func decode[T any](g *ledger, payload []byte) (v T) {
	g.must(json.Unmarshal(payload, &v))
	return v
}
