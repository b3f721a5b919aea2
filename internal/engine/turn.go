package engine

import (
	"time"

	"github.com/sagagen/saga/internal/history"
)

// Output is the machine's answer to a turn: what to write, and the run's status once that is written.
type Output struct {
	// Events are all that have been recorded since the last call of Stored.
	Events []*history.Event
	// Retries must be stored in the same write, beside the history.
	Retries []Retry
	// Offers and Recalls must be in the same write too.
	Offers  []Offer
	Recalls []Recall
	// Consumed is how many events that were sent from outside are no longer unread.
	Consumed int
	// Replies must be stored in the same write as the events, and those of the Closing too.
	Replies []history.Reply
	// Progress says that the run has got past the point at which it lost its workers, so their count can start again.
	Progress bool
	// Closing is nil unless the run can end. Its events follow the others in the same write.
	Closing *Closing
	// NeedsInboxCheck says that a timeout is due, and is held back because a message may have been sent before it. The
	// caller must write even if there is nothing to record, since a write finds out what the inbox has.
	NeedsInboxCheck bool

	Status Status
}

// Actions are what the caller must do outside the history. They come only from Stored, since nothing may act on a decision
// that is not durable.
type Actions struct {
	// Interrupts are the attempts whose contexts must be cancelled.
	Interrupts []AttemptID
	// Deliveries are owed to other instances, at most one to each child. They stay owed until Delivered.
	Deliveries []Delivery
}

// Advance does all that is due at the time now. The caller vouches that the machine has received every message that was sent
// before inboxChecked. A timeout that is due later than that does not fire yet.
func (m *Machine) Advance(now, inboxChecked time.Time) Output {
	m.now, m.pending.NeedsInboxCheck = now, false
	m.inboxChecked = later(m.inboxChecked, inboxChecked)
	m.startStoredTrial()
	m.settle(now)
	m.makeOffers()
	m.pending.Offers = m.unstoredOffers()
	m.reportHold()
	m.pending.Progress = m.reviewInquiry()
	m.pending.Closing, m.pending.Status = m.closing(), m.Status()
	return m.pending
}

// Stored reports that the latest Output is durable.
func (m *Machine) Stored() Actions {
	if c := m.pending.Closing; c != nil {
		for i := range c.Events {
			m.recordInPlace(&c.Events[i])
		}
		m.Close()
		m.reportEnd()
	}
	if m.inquiry.stage == trialRecorded {
		m.inquiry.stage = trialStored
	}
	m.noteOffersStored()
	actions := m.actions
	m.pending, m.actions.Interrupts = Output{}, nil
	return actions
}

// settle works until nothing is left to do, taking from the agenda what is due by the given time.
//
// The cases are in order of priority. Each call does one piece of work if it has any, and reports whether it did, and
// then the search starts again from the top. So code has always seen every input before the next timer fires.
func (m *Machine) settle(until time.Time) {
	for m.state.end == nil {
		switch {
		case len(m.reviews) > 0:
			m.reviewNext()
		case m.judge():
		case m.runCode():
		case m.handleFault():
		case m.useTurn():
		case m.onHold():
			return
		case m.driveRollbacks():
		case m.fireNext(until):
		default:
			return
		}
	}
	m.reportEnd()
}

// onHold reports whether the run may only record the results of what is already under way.
func (m *Machine) onHold() bool { return m.holdsCode() || m.belongsElsewhere() }

// holdsCode reports whether workflow code must not run.
func (m *Machine) holdsCode() bool {
	isForOthers := m.belongsElsewhere() && !m.mustStopBeforeMove()
	return m.state.paused || m.fault != nil || m.awaitsAdmission() || m.inquiry.holdsRun() || m.state.awaitsTurn() || isForOthers
}

// runCode gives workflow code its next input, and records the commands that come of it. It reports whether it did anything.
func (m *Machine) runCode() bool {
	if m.code == nil || m.holdsCode() {
		return false
	}
	if m.state.began == nil {
		return m.beginRun()
	}
	did, ran := m.activateCode(m.now)
	if !ran {
		return m.afterCode()
	}
	if did.fault != nil {
		m.fault = did.fault
		return true
	}
	for _, e := range did.commands {
		if e.Kind == history.CallAnswered {
			m.recordPublished() // the caller may read the state next, and the following input could make the run stuck
			m.reply(m.state.received.unanswered[e.Op], history.Reply{Value: e.Value(), Err: e.Err})
		}
		m.recordInPlace(e)
	}
	for _, l := range did.listeners {
		if o := m.state.op(l.op); o.open() {
			m.matcher.addWait(o, l)
			m.review(o)
		}
	}
	for _, c := range did.cancels {
		if m.state.op(c.Op).isAwaited() {
			m.record(c)
		}
	}
	return true
}

// beginRun records RunBegan, the input that calls the function, once the run is due. A run that is cancelled by then fails
// without running any code.
func (m *Machine) beginRun() bool {
	if m.state.cancelled {
		m.fail(nil)
		return true
	}
	if m.state.Start.Due.After(m.now) {
		return false
	}
	if err := m.checkPinning(); err != nil {
		m.fault = &fault{err: err}
		return true
	}
	began := history.NewRunBegan(Semantics, m.cfg.Workflow.Flags)
	if m.cfg.Workflow.IsPinned {
		began.Version = m.cfg.Version
	}
	if m.cfg.Package != m.state.Start.Package {
		began.Package = m.cfg.Package
	}
	if timeout := m.cfg.Workflow.Timeout; timeout > 0 {
		began.Due = m.now.Add(timeout)
	}
	m.record(began)
	return true
}

// afterCode is called when the code has seen all its inputs. It records what the code has published and, if the function has
// returned, decides whether the workflow has failed. It reports whether the run has failed or become stuck.
func (m *Machine) afterCode() bool {
	m.recordPublished()
	result := m.code.result
	switch {
	case result == nil, m.state.isResumed():
		return false
	case result.err != nil || m.state.cancelled || m.state.timedOut:
		m.fail(result.err)
	case result.next != nil && m.state.eligibleOps > 0:
		m.fault = m.uncommittedFault()
	default:
		return false
	}
	return true
}

func (m *Machine) recordPublished() {
	for _, u := range m.code.publisher.takeNews() {
		if m.state.isNews(&u) {
			m.record(u.Event)
		}
	}
}

// record adds an event to the history: it applies the event to the state, adds it to the next Output, and arranges for what
// follows from it.
func (m *Machine) record(e history.Event) { m.recordInPlace(&e) }

// recordInPlace is record for an event that is on the heap already, and need not be copied.
func (m *Machine) recordInPlace(e *history.Event) {
	m.apply(e)
	push(&m.pending.Events, e)
	if m.code != nil {
		m.feed(e, m.state.pos, false)
	}
	m.react(e)
}

// apply gives a new event its time, and applies it to the state.
func (m *Machine) apply(e *history.Event) {
	e.Time = m.now
	if !e.Due.IsZero() {
		e.Due = e.Due.Truncate(time.Microsecond).UTC()
	}
	used := m.state.usage()
	if err := m.state.Apply(e); err != nil {
		panic("saga: the engine recorded " + e.Kind.String() + ", but " + err.Error())
	}
	m.warnOfLimits(used)
}

// feed passes an event on to the runner. An input is queued for the code. A command is queued to be matched in replay, but
// only before the runner has begun, since a later one has come from the runner itself.
func (m *Machine) feed(e *history.Event, pos int, replay bool) {
	switch {
	case isInput(e):
		in := input{Event: e, pos: pos, value: e.Value(), replay: replay}
		switch e.Kind {
		case history.WaitCompleted:
			in.received = m.state.received.event(e.EventNumber())
			in.value = in.received.Value()
		case history.OrderPassed:
			in.order = m.state.marks.orderAt(e, pos)
		}
		m.code.inputs = append(m.code.inputs, in)
	case !isCommand(e):
		return
	case !m.code.begun:
		m.code.recorded = append(m.code.recorded, recorded{e, pos})
	}
	push(&m.code.fed, recorded{e, pos})
}

// react arranges for what follows from a new event.
func (m *Machine) react(e *history.Event) {
	switch e.Kind {
	case history.RunBegan, history.WorkflowRecovered:
		m.scheduleTimeout()
	case history.WorkflowFailing:
		m.Close()
		fallthrough
	case history.RollbackRetried, history.RollbackStepSkipped, history.UndoOrdered:
		// These can reopen an instance that had ended, which must then report its new end.
		m.reported = false
		m.reviewAll()
	case history.EffectSkipped, history.ChildUndone: // the parent may have to hear of these
		m.reported = false
		if o := m.state.op(e.Op); o != nil {
			m.review(o)
		}
	case history.UndoRequested:
		if e.Flags.Has(history.Ordered) {
			m.reviewAll()
		}
	case history.WorkflowPaused, history.WorkflowMoved, history.CancelRequested:
		for o := range m.state.offered {
			m.review(o)
		}
	case history.RollbackStarted:
		for _, n := range e.Ops {
			m.review(m.state.op(n))
		}
	case history.WaitCompleted:
		m.review(m.state.op(e.Op))
		fallthrough
	case history.EventUnread, history.EventRejected:
		m.pending.Consumed++
	default:
		if o := m.state.op(e.Op); o != nil {
			m.review(o)
		}
	}
}
