package storage

import (
	"context"
	"crypto/sha256"
	"strconv"
	"time"
)

// Gates limit how many instances run at once. A gate is one such limit: it has a number of slots, and a line of
// instances that wait for one. An instance that is in the line or holds a slot has a ticket there. All the rows of a
// gate are stored under its key, and a call changes the rows of no other gate.
type Gates interface {
	// Pass brings an instance's ticket up to date with its row, and then grants the gate's free slots to the first in
	// line. An instance should have a ticket exactly if it exists, its row names this Gate, and it has not ended. So the
	// same call joins the line, asks for a slot and gives one back, and it does no harm if it is repeated or comes late.
	//
	// limit becomes the gate's number of slots, unless it is zero. A gate that has never been given a limit has one slot.
	Pass(ctx context.Context, t Ticket, limit int) (PassResult, error)
}

// Rates limit how often instances start.
type Rates interface {
	// Reserve books the next start at a gate, and keeps the following one at least interval later. It returns the time of
	// the reservation, or the zero time if the instance may start now.
	Reserve(ctx context.Context, gate string, interval time.Duration) (time.Time, error)
}

// MaxGranted is the most slots that one Pass grants. Each instance that gets one calls Pass in turn, which grants more.
const MaxGranted = 100

// Ticket is an instance's place at a gate: by Priority, highest first, and then by Since.
type Ticket struct {
	Gate, ID string
	Priority int
	Since    time.Time
}

// TicketState is what an instance has at a gate.
type TicketState uint8

// The states of a ticket.
const (
	NoTicket TicketState = iota
	InLine
	HasSlot
)

// PassResult is the answer to Pass.
type PassResult struct {
	State TicketState
	// Granted are the other instances that hold a slot which a Pass for this instance gave them, in this call or an
	// earlier one. The store does not wake them, so the caller must.
	Granted []string
}

// GateOf returns the gate that limits a workflow's instances with one concurrency key, which may be empty.
func GateOf(workflow, key string) string {
	sum := sha256.Sum256([]byte(strconv.Itoa(len(workflow)) + ":" + workflow + key))
	return string(sum[:gateSize])
}

// gateSize is the length of a gate's key. It leaves one byte of the column for the mark that Leaving adds.
const gateSize = 15

// Leaving returns the Gate for the row of an instance that gives up its ticket before it ends. The value differs from
// the gate's key, so Pass removes the ticket. It still contains the key, so if the worker dies before it calls Pass,
// the next owner knows where to do so.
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

// PaceGateOf returns the gate that all orders with one pace share. No workflow has its name.
func PaceGateOf(pace time.Duration) string { return GateOf("\x00", pace.String()) }
