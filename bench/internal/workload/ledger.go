package workload

import (
	"cmp"
	"fmt"
	"sync"
)

// Action is a step or an undo.
type Action string

// The steps in their order, and then the undos in theirs. An undo takes the input of the step that it undoes.
const (
	Reserve Action = "Reserve"
	Charge  Action = "Charge"
	Ship    Action = "Ship"
	Refund  Action = "Refund"
	Release Action = "Release"
)

// script is what a saga that fails does. One that succeeds stops after Ship.
var script = [...]struct {
	action Action
	stage  int
}{{Reserve, 0}, {Charge, 1}, {Ship, 2}, {Refund, 1}, {Release, 0}}

// Ledger is the body of every step and undo, and checks that each runs once, in its turn and with the right input.
// Nothing crashes in a measurement, so even a repeat that a system's contract allows is a fault.
//
// A client has one saga at a time, so only its place in the script is kept, and memory does not grow with a run.
type Ledger struct{ clients []place }

type place struct {
	sync.Mutex
	number, next int
	fault        error
}

// NewLedger returns a Ledger for that many clients.
func NewLedger(clients int) *Ledger { return &Ledger{make([]place, clients)} }

// Do performs an action. Its only error is ErrDeclined: faults are kept for Verify, where no system can swallow them.
func (l *Ledger) Do(a Action, o Order) (Order, error) {
	l.clients[o.Client].advance(a, o)
	if a == Ship && o.Fails() {
		return Order{}, ErrDeclined
	}
	o.Stage++
	return o, nil
}

func (p *place) advance(a Action, o Order) {
	p.Lock()
	defer p.Unlock()
	due, want := script[p.next], NewOrder(o.Client, p.number)
	want.Stage = due.stage
	if a != due.action || o != want {
		p.fault = cmp.Or(p.fault, fmt.Errorf("%s ran %s(%+v) when %s(%+v) was due", o.name(), a, o, due.action, want))
		return
	}
	if p.next++; a == Release || a == Ship && !o.Fails() {
		p.number, p.next = p.number+1, 0
	}
}

// Verify returns a fault, if there was one. results holds how many results each client has had.
func (l *Ledger) Verify(results []int) error {
	for client, n := range results {
		if err := l.clients[client].verify(client, n); err != nil {
			return err
		}
	}
	return nil
}

func (p *place) verify(client, results int) error {
	p.Lock()
	defer p.Unlock()
	switch {
	case p.fault != nil:
		return p.fault
	case p.number < results:
		return fmt.Errorf("%s ended without %s", NewOrder(client, p.number).name(), script[p.next].action)
	case p.number > results || p.next > 0:
		return fmt.Errorf("%s ran, but had no result", NewOrder(client, results).name())
	}
	return nil
}
