package worker

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// turnTolerance is how late an instance may use its turn, unless the workflow's pace is slower. After an outage, turns
// would otherwise all be used at once.
const turnTolerance = 250 * time.Millisecond

// slowPace is that of 50 starts a second. A line costs each start a few more commits on one row, which could keep a faster
// rate from being reached.
const slowPace = 20 * time.Millisecond

// PaceOf returns the time between starts, in whole microseconds, that keeps them to n in each period. It is zero for no n.
func PaceOf(n int, period time.Duration) time.Duration {
	if n <= 0 {
		return 0
	}
	return ((period-1)/time.Duration(n)/time.Microsecond + 1) * time.Microsecond
}

// slots returns how many instances get past one of the workflow's gates at once, or zero if they need not wait there.
//
// Under a slow rate they do even with no concurrency limit, and have a slot only until they begin. Turns are then booked
// about a second ahead, and not for hours by instances that may be cancelled, or be less urgent than later ones.
func (wf *Workflow) slots() int {
	if wf.Concurrency == 0 && wf.Pace >= slowPace {
		return 1 + int(time.Second/wf.Pace)
	}
	return wf.Concurrency
}

func (wf *Workflow) limited() bool { return wf.Concurrency > 0 || wf.Pace > 0 }

// admission is an execution's dealings with its workflow's limits.
type admission struct {
	gate    string // for the next write
	barred  bool   // the run has not been admitted
	refused bool   // there was no slot, and no message has come since

	// Claimed instances that have no ticket yet take theirs in the order of the claims.
	ahead  <-chan struct{}
	joined chan struct{}
}

// queueUp is called with the session's lock held.
func (x *execution) queueUp() {
	if x.workflow.limited() && x.creation == nil && x.row.Gate == "" && x.row.Status == storage.Queued {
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
	if x.barred = x.machine.NeedsAdmission() && (x.gate != "" || x.workflow.limited()); x.barred {
		x.machine.Bar()
	}
}

// queueNextRun has an instance that continues as another workflow meet that one's limits, and not its former ones.
func (x *execution) queueNextRun(c *engine.Closing) {
	start := &c.Next[0]
	if next := x.Lookup(start.Name); next != x.workflow && (x.gate != "" || next == nil || next.limited()) {
		c.Next = append(c.Next, history.Event{Kind: history.WorkflowQueued, Time: start.Time})
	}
}

func (x *execution) ownGate() string {
	return storage.GateOf(x.workflow.Name, x.machine.Start.ConcurrencyKey)
}

// chooseGate decides whether the next write takes the instance to its gate, or away from it.
func (x *execution) chooseGate() {
	wf, m := x.workflow, x.machine
	if x.gate == "" && !x.barred || storage.IsLeaving(x.gate) || m.Ending() != nil {
		return
	}
	wanted := wf.Concurrency > 0
	if x.barred && m.NeedsAdmission() {
		// One that is paused must not hold up the others, unless they may not overtake it.
		strict := wf.Concurrency == 1 && m.Start.ConcurrencyKey != ""
		wanted = (x.gate != "" || wf.slots() > 0) && (strict || m.Phase() != engine.Paused)
	}
	if wanted && x.gate == "" && m.NeedsAdmission() {
		x.gate = x.ownGate()
	} else if !wanted && x.gate != "" {
		x.gate = storage.Leaving(x.gate)
	}
}

// needsGate reports whether the instance must ask for admission, or give its ticket back.
func (x *execution) needsGate() bool {
	if storage.IsLeaving(x.gate) {
		return !x.unreadable
	}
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
	case storage.IsLeaving(x.gate):
		x.gate, x.refused = "", false
	case x.machine.Ending() != nil && standing != storage.NoTicket:
		// Either a message has reopened it, or another worker has it by now.
		x.row.InboxSent = max(x.row.InboxSent, x.inboxRead+1)
	case x.machine.Ending() != nil:
		x.gate = ""
	case x.gate != "" && standing != storage.HasSlot:
		x.refused = true
	case x.gate != "" && x.gate != x.ownGate():
		// It was started under an alias, or has continued from another workflow.
		x.gate = storage.Leaving(x.gate)
	default:
		return x.takeTurn()
	}
	return true
}

func (x *execution) pass(start *history.Event) (standing storage.TicketState, ok bool) {
	if x.gate == "" {
		return storage.NoTicket, true
	}
	limit := 0 // a gate that is not the workflow's own keeps the one it has
	if strings.HasPrefix(x.gate, storage.GateOf(x.workflow.Name, start.ConcurrencyKey)) {
		limit = cmp.Or(x.workflow.slots(), math.MaxInt32)
	}
	t := storage.Ticket{Gate: x.gate, ID: x.row.ID, Priority: start.Priority, Since: x.row.Created}
	if start.N > 1 {
		t.Since = start.Time
	} else if start.Due.After(t.Since) {
		t.Since = start.Due
	}
	ok = x.persist("reach a concurrency limit", func() (err error) {
		standing, err = x.Store.PassAndWake(x.ctx, t, limit, instance.WakeUp)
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
		x.barred = false
		m.Admit()
	} else {
		m.Postpone(turn)
	}
	return true
}
