package worker

import (
	"math"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// turnTolerance is how late an instance may use its turn, unless the workflow's pace is slower. After an outage, turns
// would otherwise all be used at once.
const turnTolerance = 250 * time.Millisecond

// WakeUp is a message with nothing in it. It has an instance that is in line ask again.
var WakeUp, _ = history.Encode(nil, nil)

// PaceOf returns the time between starts, in whole microseconds, that keeps them to n in each period. It is zero for no n.
func PaceOf(n int, period time.Duration) time.Duration {
	if n <= 0 {
		return 0
	}
	return ((period-1)/time.Duration(n)/time.Microsecond + 1) * time.Microsecond
}

// admission is an execution's dealings with its workflow's limits.
type admission struct {
	gate    string // for the next write
	refused bool   // there was no slot, and no message has come since

	// Claimed instances that have no ticket yet take theirs in the order of the claims.
	ahead  <-chan struct{}
	joined chan struct{}
}

// queueUp is called with the session's lock held.
func (x *execution) queueUp() {
	if x.workflow.Concurrency+int(x.workflow.Pace) > 0 && x.creation == nil && x.row.Gate == "" && x.row.Status == storage.Queued {
		x.ahead, x.joined = x.lastInLine[x.workflow], make(chan struct{})
		x.lastInLine[x.workflow] = x.joined
	}
}

func (x *execution) letNextJoin() {
	if x.joined != nil {
		close(x.joined)
		x.joined = nil
	}
}

// bar holds back a run that has limits to get past.
func (x *execution) bar() {
	wf, start := x.workflow, x.machine.Start
	if !x.machine.NeedsAdmission() {
		return
	}
	if x.gate == "" && wf.Concurrency > 0 {
		x.gate = storage.GateOf(wf.Name, start.Lane)
	}
	if x.gate != "" || wf.Pace > 0 {
		x.machine.Bar()
	}
}

// needsGate reports whether the instance must ask for admission, or give its slot back.
func (x *execution) needsGate() bool {
	if barred, from := x.machine.Barred(); barred {
		return !x.refused && !from.After(x.clock) && !x.draining()
	}
	return x.gate != "" && x.machine.Ending() != nil && !x.unreadable
}

// visitGate reports false if the execution must end.
func (x *execution) visitGate() bool {
	defer x.letNextJoin()
	if x.ahead != nil {
		select {
		case <-x.ahead:
		case <-x.ctx.Done():
			return false
		}
	}
	standing, ok := x.pass(x.machine.Start)
	switch {
	case !ok:
		return false
	case x.machine.Ending() != nil && standing != storage.NoTicket:
		// Either a message has reopened it, or another worker has it by now.
		x.row.InboxSent = max(x.row.InboxSent, x.inboxRead+1)
	case x.machine.Ending() != nil:
		x.gate = ""
	case x.gate != "" && standing != storage.HasSlot:
		x.refused = true
	default:
		return x.takeTurn()
	}
	return true
}

func (x *execution) pass(start *history.Event) (standing storage.Standing, ok bool) {
	if x.gate == "" {
		return storage.NoTicket, true
	}
	wf, limit := x.workflow, 0
	// A run that has continued as another workflow is still at the first one's gate.
	if slices.ContainsFunc(append([]string{wf.Name}, wf.Aliases...), func(name string) bool { return storage.GateOf(name, start.Lane) == x.gate }) {
		if limit = wf.Concurrency; limit == 0 {
			limit = math.MaxInt32
		}
	}
	t := storage.Ticket{Gate: x.gate, ID: x.row.ID, Priority: start.Priority, Since: x.row.Created}
	if start.Flags.Has(history.Restarted) {
		t.Since = start.Time
	} else if start.Due.After(t.Since) {
		t.Since = start.Due
	}
	ok = x.persist("reach a concurrency limit", func() (err error) {
		standing, err = x.Store.PassAndWake(x.ctx, t, limit, WakeUp)
		return err
	})
	return standing, ok
}

// takeTurn admits the run, or gives it a later turn under the workflow's rate.
func (x *execution) takeTurn() bool {
	var (
		wf, m = x.workflow, x.machine
		turn  time.Time
	)
	if wf.Pace > 0 && (m.Turn().IsZero() || x.tick().Sub(m.Turn()) > max(wf.Pace, turnTolerance)) {
		if !x.persist("reach a rate limit", func() (err error) {
			turn, err = x.Store.Reserve(x.ctx, storage.RateGateOf(wf.Name), wf.Pace)
			return err
		}) {
			return false
		}
	}
	if turn.IsZero() {
		m.Admit()
	} else {
		m.Postpone(turn)
	}
	return true
}
