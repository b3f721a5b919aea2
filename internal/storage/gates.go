package storage

import (
	"context"
	"crypto/sha256"
	"strconv"
	"time"
)

// Gates limit how many instances run at once. All the rows of one gate have its key, and a
// call changes no others.
type Gates interface {
	// Pass makes an instance's ticket agree with its row, and hands the gate's free slots to the first in line. An
	// instance should have a ticket exactly if it exists, has this Gate and has not ended. The same call thus joins the
	// line, asks for a slot and gives one back, and does no harm if it is repeated or comes late.
	//
	// limit becomes the gate's, unless it is zero. A gate that has never had one has one slot.
	Pass(ctx context.Context, t Ticket, limit int) (PassResult, error)
}

// Rates limit how often instances start.
type Rates interface {
	// Reserve takes the gate's next turn, which is interval after the last or else now. It returns the turn, or the zero
	// time for now.
	Reserve(ctx context.Context, gate string, interval time.Duration) (time.Time, error)
}

// MaxGranted is the most slots that one Pass hands out. Each instance that gets one passes too, and hands out more.
const MaxGranted = 100

// Ticket is an instance's place at a gate: by Priority, highest first, and then by Since.
type Ticket struct {
	Gate, ID string
	Priority int
	Since    time.Time
}

// TicketState is what an instance has at a gate.
type TicketState uint8

// The standings.
const (
	NoTicket TicketState = iota
	InLine
	HasSlot
)

// PassResult is the answer to Pass.
type PassResult struct {
	State TicketState
	// Granted are the others that hold a slot which this instance's calls have handed them, now or before. Nothing has
	// told them: the caller must.
	Granted []string
}

// GateOf returns the gate that limits a workflow's instances with one key, which may be empty.
func GateOf(workflow, key string) string {
	sum := sha256.Sum256([]byte(strconv.Itoa(len(workflow)) + ":" + workflow + key))
	return string(sum[:gateSize])
}

// gateSize leaves room in a row for the mark of Leaving.
const gateSize = 15

// Leaving returns the Gate for the row of an instance that gives up its ticket before it ends. It is no gate's key, so
// Pass takes the ticket away, and it says where whoever has the instance next must still call that.
func Leaving(gate string) string { return gate + "-" }

// IsLeaving reports whether a row's Gate is one from Leaving.
func IsLeaving(gate string) bool { return len(gate) > gateSize }

// KeyOf returns the gate's key for a row's Gate, which may be one from Leaving.
func KeyOf(gate string) string { return gate[:gateSize] }

// RateGateOf returns the gate that paces a workflow's starts.
func RateGateOf(workflow string) string { return GateOf("", workflow) }

// WantsTicket reports whether the instance, which may be nil, should have a ticket at the gate.
func (in *Instance) WantsTicket(gate string) bool {
	return in != nil && in.Gate == gate && !in.Status.Ended()
}
