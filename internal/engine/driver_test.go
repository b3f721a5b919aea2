package engine_test

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
)

// driver plays the worker's part for the transcripts. Its store never fails, it has room for every attempt, and it makes
// every delivery at once.
type driver struct {
	machine *engine.Machine
	run     *engine.State
	now     time.Time
	out     *printer

	// inboxLag is how long ago the inbox was last checked.
	inboxLag time.Duration
	// losses counts the crashes since the last progress, as the instance's row does.
	losses int
	// isWorkerBusy says that the worker cannot be had for a trial alone.
	isWorkerBusy bool
	// stored is the history of the current run.
	stored []history.Event
	// unrecorded has the latest failure of each series.
	unrecorded map[int]history.Event
	// nextRun is the start of the following run, once this one has continued as new.
	nextRun []history.Event
	// receipt is the answer to the next delivery. Later ones are answered with Delivered.
	receipt engine.Receipt
	// withholdsDeliveries says that no delivery is made during the next command.
	withholdsDeliveries bool
	// launched has the latest attempt of each handler, and also each attempt under a name such as "Debit#2".
	launched map[string]engine.AttemptID
	// offered has the latest offer of each handler, and also each under a name such as "Debit@2", with its round.
	offered map[string]history.OfferID
	// began has the time at which each attempt was last launched.
	began map[engine.AttemptID]time.Time
}

// load replaces the machine with one that knows only the stored history.
func (d *driver) load(cfg engine.Config, afterCrash, limited bool) (err error) {
	d.close()
	events := history.WithUnrecorded(d.stored, slices.Collect(maps.Values(d.unrecorded)))
	if d.run, err = engine.Fold(events); err != nil {
		return err
	}
	cfg.Limited = limited
	d.machine = engine.NewMachine(cfg, d.run, events, d.now)
	if afterCrash {
		d.losses++
	}
	d.machine.Inherit(afterCrash, d.losses)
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
		out := m.Advance(d.now, d.now.Add(-d.inboxLag))
		if out.NeedsInboxCheck {
			d.out.line("check", "the inbox")
		}
		for _, retry := range out.Retries {
			d.unrecorded[retry.Series] = *retry.Event
			d.out.retry(retry, d.stored)
		}
		for _, e := range out.Events {
			d.store("record", *e)
		}
		for _, o := range out.Offers {
			d.offered[o.Attempt.Handler], d.offered[fmt.Sprintf("%s@%d", o.Attempt.Handler, o.ID.Round)] = o.ID, o.ID
			d.out.offer(o)
		}
		for _, r := range out.Recalls {
			d.out.recall(r, d.stored)
		}
		d.out.replies(out.Replies)
		if out.Progress || out.Closing != nil {
			d.losses = 0
		}
		if closing := out.Closing; closing != nil {
			for _, e := range closing.Events {
				d.store("close", e)
			}
			for _, e := range closing.Next {
				d.out.event("next run", e, nil)
			}
			d.out.replies(closing.Replies)
			d.nextRun = closing.Next
		}
		actions := m.Stored()
		for _, id := range actions.Interrupts {
			d.out.interrupt(id, d.stored)
		}
		if out.Status.NeedsIsolation {
			d.out.line("isolate", "the instance")
			m.BeginTrial(!d.isWorkerBusy, d.now)
			continue
		}
		if out.Status.OnTrial && !out.Status.Wake.After(d.now) {
			continue
		}
		if len(actions.Deliveries) == 0 || d.withholdsDeliveries {
			d.withholdsDeliveries = false
			break
		}
		var receipts []engine.Receipt
		for _, delivery := range actions.Deliveries {
			d.out.delivery(delivery, d.receipt)
			receipts, d.receipt = append(receipts, d.receipt), engine.Receipt{}
		}
		m.Delivered(receipts, d.now)
	}
	for m.Status().Ready {
		d.launch(m.Launch())
	}
	switch status := m.Status(); {
	case status.IsMoving:
		d.out.line("leave", "it to the version "+d.run.Destination())
	case status.IsUnable:
		d.out.line("refer", "it to another worker, or concede")
	case status.Pace > 0:
		d.out.line("book", "a turn", field("pace", status.Pace))
	case d.nextRun != nil:
		d.out.line("state", "continued as new")
	case status.Ending != nil:
		d.out.ending(status.Ending, d.run.Unresolved())
	default:
		d.out.phase(status.Phase, status.Wake)
	}
}

func (d *driver) returned(id engine.AttemptID, result engine.AttemptResult) {
	result.Elapsed = d.now.Sub(d.began[id])
	d.machine.Returned(id, result, d.now)
}

// keepFailing fails a handler's attempts at once, and prints nothing until the one with the given number starts.
func (d *driver) keepFailing(handler string, until int) {
	printed := len(d.out.lines)
	for d.launched[handler].Number < until {
		d.returned(d.launched[handler], engine.AttemptResult{Err: history.Errorf("pending")})
		d.advance()
		d.out.lines, d.now = d.out.lines[:printed], d.machine.Status().Wake
		d.advance()
	}
}

func (d *driver) timedOut(id engine.AttemptID, isSilence bool) {
	d.machine.TimedOut(id, engine.Expiry{Elapsed: d.now.Sub(d.began[id]), IsSilence: isSilence}, d.now)
}

func (d *driver) checkpoint(id engine.AttemptID, c engine.Checkpoint) error {
	return d.machine.Checkpoint(id, c, d.now)
}

func (d *driver) receive(msg history.Event) { d.machine.Receive(msg, d.now) }

func (d *driver) admit() { d.machine.Admit() }

func (d *driver) reserve(at time.Time) { d.machine.Postpone(at) }
