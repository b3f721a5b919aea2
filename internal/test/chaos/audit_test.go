//go:build linux

package chaos

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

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
)

type report struct {
	paid, refunded, absent, unacknowledged, repeats int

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
		for _, finding := range r.judge(f, instance) {
			r.violations = append(r.violations, fmt.Sprintf("%s: %s: %+v is %q with the error %v and the rollback %+v",
				f.id(), finding, f, instance.Status, instance.Err, instance.Rollback))
		}
	}
	return r
}

// judge counts an order and returns what is wrong with it. instance is zero if the store has none.
func (r *report) judge(f file, instance runtime.Instance) (findings []string) {
	find := func(wrong bool, finding string) {
		if wrong {
			findings = append(findings, finding)
		}
	}
	if !f.acknowledged {
		r.unacknowledged++
	}
	var moves []string
	switch reason := f.refusal(); {
	case instance.Status == "":
		r.absent++
		find(f.acknowledged, lost)
	case !instance.Status.Ended():
		return []string{unended}
	case reason == nil:
		r.paid++
		moves = []string{"Debit", "Credit"}
		find(instance.Rollback != nil || slices.Contains(f.moves, "Refund") || slices.Contains(f.moves, "Reclaim"), unwarranted)
		find(instance.Status != runtime.StatusComplete, misreported)
	default:
		r.refunded++
		if moves = []string{"Debit", "Refund"}; f.To != closedAccount {
			moves = []string{"Debit", "Credit", "Reclaim", "Refund"}
		}
		find(instance.Status != runtime.StatusErrored || !errors.Is(instance.Err, reason) ||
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
			return fresh && p.Handler == handler && p.Order.refusal() == nil && c.bank.files[p.Order.Number].acknowledged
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
