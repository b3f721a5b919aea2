package engine

import (
	"time"

	"github.com/sagagen/saga/internal/history"
)

// An order that has a pace holds its run until the run's turn, which the worker books in the store. The pace then holds across all
// workers, also for orders that were stored while none was running.

// lateTurn is how late a run may use its turn, unless the pace is slower. After an outage all turns would otherwise be used at once.
const lateTurn = 250 * time.Millisecond

// paceTurn is a run's wait under the pace of an order. It is zero if there is none.
type paceTurn struct {
	pace time.Duration
	at   time.Time // zero until a turn has been booked
}

func (t *paceTurn) apply(e *history.Event) {
	switch {
	case e.Order != nil && e.Order.Pace > 0:
		*t = paceTurn{pace: e.Order.Pace}
	case e.Kind == history.OrderPaced && e.Due.IsZero():
		*t = paceTurn{}
	case e.Kind == history.OrderPaced:
		t.at = e.Due
	}
}

func (s *State) awaitsTurn() bool { return s.turn.pace > 0 && s.end == nil }

// mayUseTurn reports whether nothing but the pace holds the run.
func (m *Machine) mayUseTurn() bool {
	return m.state.awaitsTurn() && !m.state.paused && m.fault == nil && !m.belongsElsewhere() && !m.awaitsAdmission()
}

// paceToBook returns the pace under which the worker must book a turn now, or 0.
func (m *Machine) paceToBook() time.Duration {
	if t := m.state.turn; m.mayUseTurn() && (t.at.IsZero() || m.now.Sub(t.at) > max(t.pace, lateTurn)) {
		return t.pace
	}
	return 0
}

// useTurn lets the run go on if its turn has come, and reports whether it has.
func (m *Machine) useTurn() bool {
	if !m.mayUseTurn() || m.paceToBook() > 0 || m.state.turn.at.After(m.now) {
		return false
	}
	m.record(history.Event{Kind: history.OrderPaced})
	return true
}
