//go:build linux

package chaos

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

// What the audit can find.
const (
	unbalanced  = "money is not conserved"
	lost        = "an acknowledged start is lost"
	unended     = "a transfer has not ended"
	unwarranted = "a transfer was refunded with no business reason"
	misreported = "a transfer's outcome is wrong"
	misbooked   = "the bank's moves are wrong"
	outrun      = "a wait timed out though its verdict was acknowledged before that was due"
	premature   = "a transfer was refunded before its wait's timeout was due"
	overcharged = "a step timed out though its own work was short"
	blamed      = "an instance that crashed no worker was stuck"
	misplaced   = "a handler has run on the wrong kind of worker"
	rerun       = "a step on the queue ran again, though no worker was lost with it"
)

// narrowMargin is how close to its timeout a verdict must come for the report to count it as a close race.
const narrowMargin = 100 * time.Millisecond

type report struct {
	paid, refunded, absent, unacknowledged, repeats int
	timely, narrow, late, unsent                    int // the verdicts of urgent orders
	endless                                         int
	remote, lostOnQueue                             int

	violations []string
}

// audit compares what the bank saw and what the store says with what each order called for.
func (c *cluster) audit() (r report) {
	b := c.bank
	b.mu.Lock()
	defer b.mu.Unlock()
	var total int64
	for _, balance := range b.balances {
		total += balance
	}
	if excess := total - accounts*openingBalance; excess != 0 {
		r.violations = append(r.violations, fmt.Sprintf("%s: the accounts are off by %d cents", unbalanced, excess))
	}
	r.repeats = b.repeats
	for _, f := range b.files {
		instance, err := c.client.Describe(c.Context(), f.id())
		if !errors.Is(err, runtime.ErrNotFound) {
			c.must(err)
		}
		for _, finding := range r.judge(f, instance, c.events(f.id())) {
			r.violations = append(r.violations, fmt.Sprintf("%s: %s: %+v is %q with the error %v and the rollback %+v",
				f.id(), finding, f, instance.Status, instance.Err, instance.Rollback))
		}
	}
	return r
}

// events returns the history of an instance, and then those of its children.
func (c *cluster) events(id string) []runtime.HistoryEvent {
	events, err := c.client.History(c.Context(), id)
	if !errors.Is(err, runtime.ErrNotFound) {
		c.must(err)
	}
	if child := first(events, runtime.ChildStarted); child != nil {
		events = append(events, c.events(child.Child)...)
	}
	return events
}

// first returns the first event of a kind, or nil.
func first(events []runtime.HistoryEvent, kind runtime.EventKind) *runtime.HistoryEvent {
	if i := slices.IndexFunc(events, func(e runtime.HistoryEvent) bool { return e.Kind == kind }); i >= 0 {
		return &events[i]
	}
	return nil
}

// judgeRace returns the reason why an urgent order that got as far as its wait must be refunded, or nil, and what is wrong
// with that wait. A verdict that was sent, and not acknowledged in time, may win or lose.
func (r *report) judgeRace(f file, due time.Time, timedOut bool) (findings []string, reason error) {
	if timedOut && f.undoBegan.Before(due) {
		findings = append(findings, premature)
	}
	switch acknowledged := f.verdictAcknowledged; {
	case !f.verdictSent:
		r.unsent++
		return findings, runtime.ErrWaitTimeout
	case acknowledged.IsZero() || !acknowledged.Before(due):
		if r.late++; timedOut {
			return findings, runtime.ErrWaitTimeout
		}
	default:
		if r.timely++; due.Sub(acknowledged) < narrowMargin {
			r.narrow++
		}
		if timedOut {
			findings = append(findings, outrun)
		}
	}
	return findings, f.refusal()
}

// judge counts an order and returns what is wrong with it. instance is zero if the store has none.
func (r *report) judge(f file, instance runtime.Instance, events []runtime.HistoryEvent) (findings []string) {
	find := func(wrong bool, finding string) {
		if wrong {
			findings = append(findings, finding)
		}
	}
	if !f.acknowledged {
		r.unacknowledged++
	}
	reason, failed := f.refusal(), runtime.StatusErrored
	if wait := first(events, runtime.WaitStarted); wait != nil && f.Urgent {
		findings, reason = r.judgeRace(f, wait.Due, first(events, runtime.WaitTimedOut) != nil)
	}
	if f.cancelled {
		reason, failed = runtime.ErrCancelled, runtime.StatusCancelled
	}
	if errors.Is(instance.Err, runtime.ErrAttemptTimeout) {
		r.endless++
		find(!f.Endless, overcharged)
	}
	find(f.crashesIn == "" && first(events, runtime.WorkflowStuck) != nil, blamed)
	find(f.isMisplaced, misplaced)
	if f.Remote {
		losses := len(slices.DeleteFunc(slices.Clone(events), func(e runtime.HistoryEvent) bool { return e.Kind != runtime.AttemptLost }))
		r.remote, r.lostOnQueue = r.remote+1, r.lostOnQueue+losses
		find(f.debits > 1+losses, rerun)
	}

	var moves []string
	switch {
	case instance.Status == "":
		r.absent++
		find(f.acknowledged, lost)
	case !instance.Status.Ended():
		return append(findings, unended)
	case reason == nil:
		r.paid++
		moves = []string{"Debit", "Credit"}
		find(instance.Rollback != nil || slices.Contains(f.moves, "Refund") || slices.Contains(f.moves, "Reclaim"), unwarranted)
		find(instance.Status != runtime.StatusComplete, misreported)
	default:
		r.refunded++
		if moves = []string{"Debit", "Refund"}; f.To != closedAccount && !f.Endless {
			moves = []string{"Debit", "Credit", "Reclaim", "Refund"}
		}
		find(instance.Status != failed || !errors.Is(instance.Err, reason) ||
			instance.Rollback == nil || instance.Rollback.Outcome != runtime.OutcomeComplete, misreported)
	}
	find(!slices.Equal(f.moves, moves), misbooked)
	return findings
}

// Each piece of sabotage does to a running transfer what a bug in the library would.
func TestAuditFindsSabotageAndNothingElse(t *testing.T) {
	t.Parallel()
	c := newSQLiteCluster(t, testdb.SQLitePath(t))
	want := []string{unbalanced}
	sabotage := func(handler string, harm func(*snare), findings ...string) {
		s := c.bank.catch(true, func(p Posting) bool {
			fresh := !slices.ContainsFunc(want, func(w string) bool { return strings.HasPrefix(w, p.Order.id()) })
			return fresh && p.Handler == handler && p.Order.refusal() == nil && !p.Order.Urgent && !p.Order.Remote && c.bank.files[p.Order.Number].acknowledged
		})
		c.awaitSignal("a transfer to sabotage", s.sprung)
		harm(s)
		close(s.released)
		for _, finding := range findings {
			want = append(want, s.posting.Order.id()+": "+finding)
		}
	}
	// The database forgets a commit.
	sabotage("Debit", func(s *snare) {
		c.exec(fmt.Sprintf("DELETE FROM saga_instances WHERE id=x'%x'", s.posting.Order.id()))
	}, lost, misbooked)
	// An outage is taken for a step's failure.
	sabotage("Credit", func(s *snare) { s.failure = errors.New("connection reset") }, unwarranted, misreported, misbooked)
	// A step runs again under another key.
	sabotage("Debit", func(s *snare) {
		s.posting.Key += "-again"
		c.must(c.bank.Post(s.posting, nil))
	}, misbooked)
	// An instance is dropped from the queue.
	sabotage("Debit", func(s *snare) {
		c.exec(fmt.Sprintf("UPDATE saga_instances SET owner=0,epoch=epoch+1,due_us=9223372036854775807 WHERE id=x'%x'", s.posting.Order.id()))
	}, unended)

	c.drain()
	got := c.audit().violations
	for _, w := range want {
		if !slices.ContainsFunc(got, func(v string) bool { return strings.HasPrefix(v, w) }) {
			t.Errorf("the audit missed this: %s", w)
		}
	}
	if len(got) != len(want) {
		t.Errorf("want %d findings, got:\n%s", len(want), strings.Join(got, "\n"))
	}
}
