package upgrade

import "strings"

// A course is one way for a transfer to go.
type course struct {
	name, plan string
	declined   bool   // the bank refuses its Credit
	decision   string // the request that it waits for, if any
	ending     ending
	child      ending // the zero value if it has none
}

// An ending is an instance's result, and its statement in the ledger.
type ending struct{ result, statement string }

func (e ending) status() string { return strings.Fields(e.result)[0] }

var (
	refunded  = ending{"errored", "Debit Credit Reclaim Refund"}
	calledOff = ending{"cancelled", "Debit Revoke Refund"}
	credited  = ending{"complete Ada", "Debit Credit"}

	paid      = course{name: "paid", ending: ending{"complete ", "Debit Credit"}}
	declined  = course{name: "declined", declined: true, ending: refunded}
	approved  = course{name: "approved", plan: "event", decision: "approve", ending: credited}
	cancelled = course{name: "cancelled", plan: "event", decision: "cancel", ending: calledOff}
	parent    = course{name: "parent", plan: "child", decision: "approve", ending: credited, child: credited}

	// cancelledLate is for a test that cancels it by itself, inside its Credit.
	cancelledLate = course{name: "cancelled late", ending: ending{"cancelled", "Debit Credit Reclaim Refund"}}

	courses = []course{
		paid, declined, approved, cancelled, parent,
		{name: "cancelled parent", plan: "child", decision: "cancel", ending: ending{"cancelled", "Debit Refund"}, child: calledOff},
		{
			name: "declined parent", plan: "child", decision: "approve", declined: true,
			ending: refunded, child: ending{"cancelled", "Debit Credit Reclaim Revoke Refund"},
		},
		{name: "continued", plan: "continue", decision: "approve", ending: ending{"complete Ada", "Debit Debit Credit"}},
	}
)

// A transfer is an instance that the test has started.
type transfer struct {
	id string
	course
}

func newTransfer(label string, course course) transfer {
	return transfer{label + ": " + course.name, course}
}

func (t transfer) childID() string { return t.id + "/child" }

// waiter returns the id of the instance that waits for the approval.
func (t transfer) waiter() string {
	if t.plan == "child" {
		return t.childID()
	}
	return t.id
}

// endings returns how the transfer and its child must end, by their ids.
func (t transfer) endings() map[string]ending {
	endings := map[string]ending{t.id: t.ending}
	if t.plan == "child" {
		endings[t.childID()] = t.child
	}
	return endings
}

// start has a process start a transfer for each course.
func (c *cluster) start(by *process, label string, courses ...course) (started []transfer) {
	c.Helper()
	for _, course := range courses {
		t := newTransfer(label, course)
		if t.declined {
			c.ledger.decline(step{t.id, "Credit"})
		}
		by.do(request{"start", t.id, t.plan})
		started = append(started, t)
	}
	c.transfers = append(c.transfers, started...)
	return started
}

// awaitWaiting returns the transfers when those that need a decision wait for it.
func (c *cluster) awaitWaiting(transfers []transfer) []transfer {
	c.Helper()
	for _, t := range transfers {
		if t.decision != "" {
			c.awaitStatus(t.waiter(), "waiting")
		}
	}
	return transfers
}

// decide has a process approve or cancel the transfers that wait for that.
func (c *cluster) decide(by *process, transfers []transfer) {
	c.Helper()
	for _, t := range transfers {
		switch t.decision {
		case "approve":
			by.do(request{Verb: "approve", ID: t.waiter()})
		case "cancel":
			by.do(request{Verb: "cancel", ID: t.id})
		}
	}
}

// awaitEnd waits for the transfers to end as they should, and checks the ledger.
func (c *cluster) awaitEnd(transfers []transfer) {
	c.Helper()
	for _, t := range transfers {
		c.awaitStatus(t.id, t.ending.status())
		for id, want := range t.endings() {
			c.awaitStatus(id, want.status())
			if got := c.ledger.statement(id); got != want.statement {
				c.Errorf("the ledger has %q for %s; want %q", got, id, want.statement)
			}
		}
	}
}

// interrupt starts transfers that the ledger holds inside a first step, a later step, a step that follows an event, a child's
// step and a rollback. It returns when a worker is inside all of these.
func (c *cluster) interrupt(by *process, label string) (held []step) {
	c.Helper()
	for _, h := range []struct {
		course  course
		handler string
	}{{paid, "Debit"}, {paid, "Credit"}, {approved, "Credit"}, {parent, "Credit"}, {declined, "Refund"}, {cancelled, "Refund"}} {
		held = append(held, c.hold(by, label+" in "+h.handler, h.course, h.handler))
	}
	return held
}

// hold starts a transfer, and returns when a worker is inside the handler, where the ledger keeps it.
func (c *cluster) hold(by *process, label string, course course, handler string) step {
	c.Helper()
	s := step{newTransfer(label, course).waiter(), handler}
	c.ledger.hold(s)
	c.decide(by, c.awaitWaiting(c.start(by, label, course)))
	c.awaitCalls([]step{s}, 1)
	return s
}

func (c *cluster) awaitCalls(steps []step, n int) {
	c.Helper()
	for _, s := range steps {
		c.await("a call of "+s.handler+" for "+s.instance, func() bool { return c.ledger.calls(s) >= n })
	}
}

// audit waits for every transfer to end, and checks the ledger and what each side says of the results.
func (c *cluster) audit(old, today *process) {
	c.Helper()
	c.awaitEnd(c.transfers)
	for _, t := range c.transfers {
		for id, want := range t.endings() {
			r := request{Verb: "result", ID: id}
			if got := today.do(r); got != want.result {
				c.Errorf("the result of %s is %q; want %q", id, got, want.result)
			}
			if got := old.ask(r); got != (reply{Value: want.result}) && !strings.Contains(got.Err, askForUpgrade) {
				c.Errorf("the old client gets %+v as the result of %s; want %q, or to be asked for an upgrade", got, id, want.result)
			}
		}
	}
}
