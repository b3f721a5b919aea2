package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/history"
)

// inquiry is what a machine does about a run whose workers were lost. suspicion.go explains the method.
type inquiry struct {
	stage inquiryStage
	// unproven are the attempts that were due at the latest loss, and have had no result since. One of them may be the cause.
	unproven  []AttemptID
	trialEnds time.Time
}

type inquiryStage uint8

const (
	noLosses      inquiryStage = iota
	awaitingTrial              // the run is held back, or waits to have the worker to itself
	trialRecorded              // nothing may run before that is durable, or a crash would leave no trace
	trialStored                // the trial starts with the next turn
	onTrial
	goingOn // the losses are forgotten once the unproven attempts have results
)

func (q *inquiry) holdsRun() bool { return awaitingTrial <= q.stage && q.stage <= trialStored }
func (q *inquiry) hasTrial() bool { return trialRecorded <= q.stage && q.stage <= onTrial }

// openInquiry is given the number of workers that were lost with the instance since a write last reported progress.
func (m *Machine) openInquiry(losses int) {
	s, q := &m.state.suspicion, &m.inquiry
	if losses == 0 {
		return
	}
	q.stage = goingOn
	if m.state.end != nil || s.isForgiven(losses, m.now) {
		return
	}
	for _, o := range m.state.ops {
		if undo, isNeeded := o.nextAttempt(); isNeeded && !o.triesOf(undo).due.After(m.now) && !m.needsOffer(o) {
			q.unproven = append(q.unproven, AttemptID{o.Op, undo, o.triesOf(undo).failed + 1})
		}
	}
	switch {
	case losses < suspectAfter:
		return
	case losses != s.losses:
		m.record(history.NewWorkersLost(losses, m.now.Add(s.holdAfter(losses, m.state.Start.Key))))
	case s.trial != nil: // its worker let go of it, and so had survived
		m.record(history.Event{Kind: history.TrialEnded})
	}
	if !s.tried {
		q.stage = awaitingTrial
	}
}

// isFitForTrial reports whether a trial is owed, and nothing else keeps the run from going on.
func (m *Machine) isFitForTrial() bool {
	return m.inquiry.stage == awaitingTrial && m.state.end == nil && !m.state.paused && m.fault == nil && !m.awaitsAdmission() &&
		!m.belongsElsewhere()
}

func (m *Machine) needsIsolation() bool {
	s := &m.state.suspicion
	return m.isFitForTrial() && !s.isHeld(m.now) && s.callsForIsolation()
}

// judge makes a guilty run stuck while it is held back, and begins a trial that is due. It reports whether it did anything.
func (m *Machine) judge() bool {
	s, q := &m.state.suspicion, &m.inquiry
	if !m.isFitForTrial() {
		return false
	}
	switch isHeld := s.isHeld(m.now); {
	case len(q.unproven) > 0 && m.areAttemptsProven(): // an operator has skipped them, or the workflow has failed
		q.stage = goingOn
	case isHeld && s.isGuilty():
		m.fault = m.crashFault()
	case isHeld || m.needsIsolation():
		return false
	default:
		m.BeginTrial(false, m.now)
	}
	return true
}

// BeginTrial answers a Status that has NeedsIsolation. alone says that no other instance's attempt will run on the worker for
// as long as the Status has OnTrial.
func (m *Machine) BeginTrial(alone bool, now time.Time) {
	m.now, m.inquiry.stage = now, trialRecorded
	m.record(history.Event{Kind: history.TrialBegan, Flags: history.Alone.If(alone)})
}

func (m *Machine) startStoredTrial() {
	if q := &m.inquiry; q.stage == trialStored {
		q.stage, q.trialEnds = onTrial, m.now.Add(m.state.suspicion.trialLength())
	}
}

// reviewInquiry follows each turn. It ends a trial that is over, and reports whether the run has shown that it can go on.
func (m *Machine) reviewInquiry() (isProven bool) {
	q := &m.inquiry
	if q.stage == noLosses || m.state.end != nil {
		q.stage = noLosses
		return false
	}
	isProven = !m.onHold() && m.areAttemptsProven()
	if q.stage == onTrial && (isProven || m.onHold() || !m.now.Before(q.trialEnds)) {
		q.stage = goingOn
		m.record(history.Event{Kind: history.TrialEnded})
	}
	return isProven
}

func (m *Machine) areAttemptsProven() bool {
	q := &m.inquiry
	for ; len(q.unproven) > 0; q.unproven = q.unproven[1:] {
		id := q.unproven[0]
		if o := m.state.op(id.Op); o.needsAttempt(id.Undo) && o.triesOf(id.Undo).failed < id.Number {
			return false
		}
	}
	return true
}

// crashFault names the handlers that were running at the losses, and says how to go on.
func (m *Machine) crashFault() *fault {
	f, culprit, remedy := &fault{isFinal: true}, "its workflow code", "cancel the instance"
	var handlers []string
	for _, id := range m.inquiry.unproven {
		if name := m.attempt(m.state.op(id.Op), id.Undo).Handler; !slices.Contains(handlers, name) {
			handlers = append(handlers, name)
		}
	}
	if len(handlers) > 0 {
		f.op, culprit = m.inquiry.unproven[0].Op, strings.Join(handlers, " or ")
		if m.state.failure == nil { // a result is stored only together with what the code does next
			culprit += ", or the workflow code after it,"
		}
	}
	if m.state.failure != nil || slices.ContainsFunc(m.inquiry.unproven, func(id AttemptID) bool { return id.Undo }) {
		remedy = "skip its rollback"
	}
	s := &m.state.suspicion
	f.err = fmt.Errorf("%d workers in a row were lost with this instance, the last %d as soon as it went on: %s seems to kill its process. "+
		"Deploy a fix and resume the instance, or %s", s.losses, s.strikes, culprit, remedy)
	return f
}
