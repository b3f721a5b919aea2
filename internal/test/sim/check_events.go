package sim

import (
	"errors"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/runtime"
)

// Rare situations in the life of an event.
const (
	startedBySend  = "an instance that a send starts"
	keyPassedOver  = "a keyed wait that passes over an older event"
	selectChooses  = "a select that has events of several kinds to choose from"
	rejectedLater  = "an unread event that newer code rejects"
	sendHandedOver = "a send that has arrived before its worker is lost"
	sendRefused    = "a send that its recipient refuses"
	sendOvertaken  = "a send that arrives after its sender has failed or was terminated"
)

// topics returns what a wait or a select asks for.
func (o *op) topics() (topics []topic) {
	for name := range strings.SplitSeq(o.asks, ",") {
		switch {
		case name == "":
		case !isKeyed(name):
			topics = append(topics, topic{name: name})
		case !o.isSelect:
			topics = append(topics, topic{name, o.key})
		default:
			for _, key := range selectKeys {
				topics = append(topics, topic{name, key})
			}
		}
	}
	return topics
}

func (m *message) topic() topic { return topic{m.Name, m.letter.Key} }

// isUnread reports whether the message is an event of which nothing has come yet.
func (m *message) isUnread() bool { return m.Kind == history.EventReceived && !m.read }

// wants reports whether a wait would take a message. Only running code knows if a select has the case that a deployment adds.
func (g *ledger) wants(o *op, m *message) bool {
	return m.isUnread() && slices.Contains(o.topics(), m.topic()) && (m.Name != newCall || !g.hasOutdatedCode)
}

// latestWith returns the last message that had the letter, or nil. Only a deletion lets a letter arrive again.
func (g *ledger) latestWith(number int) *message {
	if arrivals := g.letters[number]; len(arrivals) > 0 {
		return arrivals[len(arrivals)-1]
	}
	return nil
}

// checkArrival requires that a letter reaches an instance once, and in its turn if a workflow has sent it.
func (g *ledger) checkArrival(by *process, m *message) {
	number := m.letter.Number
	if earlier := g.latestWith(number); earlier != nil && !earlier.to.rowIsGone {
		g.violate("once", "%s gets the letter %d a second time", m.to.id, number)
	}
	g.letters[number] = append(g.letters[number], m)
	o := g.sends[number]
	if o == nil {
		if number > g.lettersSent {
			g.violate("durable start", "%s gets the letter %d before its send is durable", m.to.id, number)
		}
		return
	}
	g.reachIf(o.run.failure != nil || o.run.end != nil, sendOvertaken)
	if o.sentBy = by; o.refusal != nil && !mayArriveDespite(o.refusal, m) || m.letter.Spoilt || o.Instance != m.to.id {
		g.violate("accepted", "%s has failed, is not valid or is for another instance, and arrives at %s", o, m.to.id)
	}
	for _, earlier := range m.to.events {
		if later := g.sends[earlier.letter.Number]; later != nil && later.run == o.run && later.Op > o.Op && len(g.letters[number]) == 1 {
			g.violate("order", "%s arrives after op %d", o, later.Op)
		}
	}
}

// mayArriveDespite reports whether a try that was cut off may land after a later one was refused. An instance that had ended and
// rolls back again takes messages, and reads no event.
func mayArriveDespite(refusal error, m *message) bool {
	return errors.Is(refusal, runtime.ErrInvalid) || m.cameAfterEnd
}

// checkSendResult requires that a workflow is told what has become of its send.
func (g *ledger) checkSendResult(by *process, o *op, e *history.Event) {
	l := decode[letter](g, o.Payload)
	o.refusal = e.Err
	m, to := g.latestWith(l.Number), g.current[o.Instance]
	switch {
	case e.Kind == history.SendCompleted:
		if g.reachIf(o.sentBy != by, sendHandedOver); m == nil {
			g.violate("accepted", "%s has completed, and has not arrived", o)
		}
	case m != nil && !m.to.rowIsGone && !m.cameAfterEnd:
		g.violate("accepted", "%s has arrived, and fails with %q", o, e.Err)
	case errors.Is(e.Err, runtime.ErrInvalid) && g.isRefusable(o.Name, l, false):
	case errors.Is(e.Err, runtime.ErrNotFound) && (to == nil || to.created.After(o.Time)),
		errors.Is(e.Err, runtime.ErrFinished) && g.hasEnded(o.Instance):
		g.reached[sendRefused]++
	default:
		g.violate("infrastructure", "%s fails with %q", o, e.Err)
	}
}

// auditSends requires that a send which a termination has overtaken has arrived, unless it may have been refused.
func (g *ledger) auditSends(r *run) {
	for _, o := range r.ops {
		if o.Kind != history.SendStarted || !o.open() {
			continue
		}
		l, to := decode[letter](g, o.Payload), g.current[o.Instance]
		wasOpen := to != nil && to.created.Before(o.Time) && to.ended.After(r.life.retired) && !to.wasTerminated
		if wasOpen && !g.isRefusable(o.Name, l, false) && g.latestWith(l.Number) == nil {
			g.violate("accepted", "%s has begun, and has never arrived", o)
		}
	}
}

func (g *ledger) hasEnded(id string) bool {
	return slices.ContainsFunc(g.lives, func(l *life) bool { return l.id == id && l.over })
}

// checkReceived requires that an event in a history is one from the inbox that is still unread.
func (g *ledger) checkReceived(r *run, e *history.Event) {
	m := g.messageOf(r, e)
	if m == nil || m.read || slices.Contains(r.events, m) || m.Name != e.Name || m.Call != e.Call {
		g.violate("once", "%s records the event %s, which it has not been sent or has had before", r.life.id, e.Payload)
	}
	r.events = append(r.events, m)
}

func (g *ledger) messageOf(r *run, e *history.Event) *message {
	arrivals := g.letters[decode[letter](g, e.Payload).Number]
	if i := slices.IndexFunc(arrivals, func(m *message) bool { return m.to == r.life }); i >= 0 {
		return arrivals[i]
	}
	return nil
}

// read returns the message that an event takes from the unread ones, or nil after a violation.
func (g *ledger) read(r *run, e *history.Event) (m *message) {
	if 0 < e.N && e.N <= len(r.events) {
		m = r.events[e.N-1]
	} else if e.Kind == history.EventRejected {
		m = g.messageOf(r, e)
	}
	if m == nil || m.read {
		g.violate("once", "%s records %s for event %d, which is not unread", r.life.id, e.Kind, e.N)
		return nil
	}
	m.read = true
	return m
}

// checkTake requires that a wait takes the oldest valid event that it asks for, unless an older wait asks for that too.
func (g *ledger) checkTake(by *process, o *op, e *history.Event) {
	m := g.read(o.run, e)
	if m == nil {
		return
	}
	o.took, o.takenBy = m, by
	isAdded := o.isSelect && m.Name == newCall && g.hasOutdatedCode && slices.Contains(selectKeys, m.letter.Key)
	if !slices.Contains(o.topics(), m.topic()) && !isAdded {
		g.violate("key", "%s takes %+v, for which it has not asked", o, m.topic())
	}
	if m.letter.Spoilt && !by.outdated || m.Call != "" && !isCall(m.Name) {
		g.violate("accepted", "%s takes the letter %d, which is not valid", o, m.letter.Number)
	}
	isOlder := true
	for _, other := range o.run.life.events {
		switch isOlder = isOlder && other != m; {
		case !other.isUnread():
		case !isOlder:
			g.reachIf(g.wants(o, other) && other.Name != m.Name, selectChooses)
		case other.topic() == m.topic(), g.wants(o, other) && !g.isWantedBefore(o, other):
			g.violate("order", "%s takes the letter %d, and %d is older", o, m.letter.Number, other.letter.Number)
		default:
			g.reachIf(other.Name == m.Name, keyPassedOver)
		}
	}
}

// isWantedBefore reports whether a wait that is older than o asks for a message.
func (g *ledger) isWantedBefore(o *op, m *message) bool {
	return slices.ContainsFunc(o.run.ops[:o.Op-1], func(older *op) bool { return older.open() && g.wants(older, m) })
}

// checkDiscard judges an event that is rejected, or recorded as unread.
func (g *ledger) checkDiscard(by *process, r *run, e *history.Event) {
	m := g.read(r, e)
	if m == nil {
		return
	}
	if g.settle(m, e); e.Kind == history.EventUnread {
		return
	}
	isUnlisted := m.Name == newCall && by.outdated && m.Call != "" && m.Accepted.Workflow != r.start.Name
	if g.reachIf(e.N > 0, rejectedLater); !m.letter.Spoilt && !isUnlisted && (m.Call == "" || isCall(m.Name)) {
		g.violate("accepted", "%s rejects an event: %v", r.life.id, e.Err)
	}
}
