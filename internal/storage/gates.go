package storage

import (
	"context"
	"crypto/sha256"
	"errors"
	"strconv"
	"time"
)

// Gates limit how many instances run at once, and how often they start. All the rows of one gate have its key, and a
// call changes no others.
type Gates interface {
	// Pass makes an instance's ticket agree with its row, and hands the gate's free slots to the first in line. An
	// instance should have a ticket exactly if it exists, has this Gate and has not ended. The same call thus joins the
	// line, asks for a slot and gives one back, and does no harm if it is repeated or comes late.
	//
	// limit becomes the gate's, unless it is zero. A gate that has never had one has one slot.
	Pass(ctx context.Context, t Ticket, limit int) (Passage, error)

	// Reserve takes the gate's next turn, which is interval after the last or else now. It returns the turn, or the zero
	// time for now.
	Reserve(ctx context.Context, gate string, interval time.Duration) (time.Time, error)
}

// MaxCalled is the most slots that one Pass hands out. Each instance that gets one passes too, and hands out more.
const MaxCalled = 100

// Ticket is an instance's place at a gate: by Priority, highest first, and then by Since.
type Ticket struct {
	Gate, ID string
	Priority int
	Since    time.Time
}

// Standing is what an instance has at a gate.
type Standing uint8

// The standings.
const (
	NoTicket Standing = iota
	InLine
	HasSlot
)

// Passage is the answer to Pass.
type Passage struct {
	Standing Standing
	// Called are the others that hold a slot which this instance's calls have handed them, now or before. Nothing has
	// told them: the caller must.
	Called []string
}

// GateOf returns the gate that limits a workflow's instances with one key, which may be empty.
func GateOf(workflow, key string) string {
	sum := sha256.Sum256([]byte(strconv.Itoa(len(workflow)) + ":" + workflow + key))
	return string(sum[:16])
}

// RateGateOf returns the gate that paces a workflow's starts.
func RateGateOf(workflow string) string { return GateOf("", workflow) }

// WantsTicket reports whether the instance, which may be nil, should have a ticket at the gate.
func (in *Instance) WantsTicket(gate string) bool {
	return in != nil && in.Gate == gate && !in.Status.Ended()
}

// PassAndWake is Pass, and then wakes those who were called with the message wake. It is safe to repeat.
func (s *Shared) PassAndWake(ctx context.Context, t Ticket, limit int, wake []byte) (Standing, error) {
	p, err := s.Pass(ctx, t, limit)
	for i := 0; i < len(p.Called) && err == nil; i++ {
		// One that has ended gives its slot back by itself.
		if err = s.Post(ctx, Message{ID: p.Called[i], Data: wake}); errors.Is(err, ErrFinished) || errors.Is(err, ErrNotFound) {
			err = nil
		}
	}
	return p.Standing, err
}
