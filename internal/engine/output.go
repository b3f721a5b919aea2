package engine

import (
	"time"

	"github.com/sagagen/saga/internal/history"
)

// Output is the machine's answer to a turn: what to write, and how the run stands once that is written.
type Output struct {
	// Events are all that have been recorded since the last call of Stored.
	Events []*history.Event
	// Consumed is how many events that were sent from outside are no longer unread.
	Consumed int
	// Progress says that the run has moved on, and has not only changed hands.
	Progress bool
	// Closing is nil unless the run can end. Its events follow the others in the same write.
	Closing *Closing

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

// Advance does all that is due at the time now.
func (m *Machine) Advance(now time.Time) Output {
	m.now = now
	m.settle(now)
	m.pending.Closing, m.pending.Status = m.closing(), m.Status()
	return m.pending
}

// Stored reports that the latest Output is durable.
func (m *Machine) Stored() Actions {
	if c := m.pending.Closing; c != nil {
		for i := range c.Events {
			m.adopt(&c.Events[i])
		}
		m.Close()
		m.reportEnd()
	}
	actions := m.actions
	m.pending, m.actions.Interrupts = Output{}, nil
	return actions
}
