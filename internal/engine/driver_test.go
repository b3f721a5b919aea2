package engine_test

import (
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
)

// driver plays the worker's part for the transcripts, and is the only test code that calls a Machine. Its store never
// fails, it has room for every attempt, and it makes every delivery at once.
type driver struct {
	machine *engine.Machine
	now     time.Time
	out     *printer

	// stored is the history of the current run.
	stored []history.Event
	// nextRun is the start of the following run, once this one has continued as new.
	nextRun []history.Event
	// receipt is the answer to the next delivery. Later ones are answered with Delivered.
	receipt engine.Receipt
	// launched has the latest attempt of each handler, and also each attempt under a name such as "Debit#2".
	launched map[string]engine.AttemptID
}

// load replaces the machine with one that knows only the stored history.
func (d *driver) load(cfg engine.Config, afterCrash, limited bool) (err error) {
	d.close()
	if d.machine, err = engine.Load(cfg, append([]history.Event(nil), d.stored...), d.now); err != nil {
		return err
	}
	d.machine.Inherit(afterCrash)
	if limited && d.machine.NeedsAdmission() {
		d.machine.Bar()
	}
	return nil
}

func (d *driver) close() {
	if d.machine != nil {
		d.machine.Close()
	}
}

// advance takes turns until the machine has nothing left to do at the present time, and prints all that it decides.
func (d *driver) advance() {
	m := d.machine
	for {
		m.Advance(d.now)
		for _, e := range m.Take().Events {
			d.store("record", *e)
		}
		if closing := m.Closing(); closing != nil {
			for _, e := range closing.Events {
				d.store("close", e)
			}
			for _, e := range closing.Next {
				d.out.event("next run", e, nil)
			}
			d.nextRun = closing.Next
			m.Closed(closing)
		}
		for _, id := range m.Interrupts() {
			d.out.interrupt(id, d.stored)
		}
		if !m.Owes() {
			break
		}
		for _, delivery := range m.Deliveries() {
			d.out.delivery(delivery, d.receipt)
			m.Delivered(delivery, d.receipt, d.now)
			d.receipt = engine.Delivered
		}
	}
	for m.Ready() {
		d.launch(m.Launch())
	}
	switch {
	case d.nextRun != nil:
		d.out.line("state", "continued as new")
	case m.Ending() != nil:
		d.out.ending(m.Ending(), m.Unresolved())
	default:
		d.out.phase(m.Phase(), m.Wake())
	}
}

func (d *driver) returned(id engine.AttemptID, result engine.Outcome) {
	d.machine.Returned(id, result, d.now)
}

func (d *driver) timedOut(id engine.AttemptID) { d.machine.TimedOut(id, d.now) }

func (d *driver) checkpoint(id engine.AttemptID, c engine.Checkpoint) error {
	return d.machine.Checkpoint(id, c, d.now)
}

func (d *driver) receive(msg history.Event) { d.machine.Receive(msg, d.now) }

func (d *driver) admit() { d.machine.Admit() }

func (d *driver) reserve(at time.Time) { d.machine.Postpone(at) }
