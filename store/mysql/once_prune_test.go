package mysql_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/store/mysql"
)

const day = 24 * time.Hour

// debitAgo leaves the table as a debit of that age would have.
func (a *account) debitAgo(key string, age time.Duration) {
	must(a.t, a.debit(key))
	exec(a.t, a.admin, fmt.Sprintf("UPDATE saga_once SET changed_us=changed_us-%d WHERE step_key='%s'", age.Microseconds(), key))
}

// refundAfter rolls back a step of that age.
func (a *account) refundAfter(key string, age time.Duration) error {
	ctx := a.rollback(key)
	attempt.From(ctx).Forward.Began = time.Now().Add(-age)
	return mysql.Undo(ctx, a.db, addCents)
}

func (a *account) prune(age time.Duration) {
	_, err := mysql.PruneOnce(a.ctx, a.db, age)
	must(a.t, err)
}

// pruneWithNoRecord does what PruneOnce did in the first release, which knows nothing of a horizon.
func (a *account) pruneWithNoRecord(age time.Duration) {
	exec(a.t, a.admin, fmt.Sprintf("DELETE FROM saga_once WHERE state<>0 AND changed_us<%d", time.Now().Add(-age).UnixMicro()))
}

func TestUndoFailsIfTheRowMayHaveBeenPruned(t *testing.T) {
	for name, prune := range map[string]func(a *account){
		"by this release":       func(a *account) { a.prune(10 * day) },
		"by the first":          func(a *account) { a.pruneWithNoRecord(10 * day) },
		"and then less closely": func(a *account) { a.prune(10 * day); a.prune(30 * day) },
		"by the first and this": func(a *account) { a.pruneWithNoRecord(10 * day); a.prune(30 * day) },
		"by this and the first": func(a *account) { a.prune(30 * day); a.pruneWithNoRecord(10 * day) },
	} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t)
			a.debitAgo("pruned", 20*day)
			a.debitAgo("kept", 9*day)
			prune(a)
			for range 2 { // the failure leaves no tombstone, which a retry would take for a success
				a.wantError(a.refundAfter("pruned", 20*day), true, "may have been pruned")
			}
			a.want(80)
			must(t, errors.Join(a.refundAfter("never ran", 8*day), a.refundAfter("kept", 9*day)))
			a.want(90)
			a.wantError(a.debit("never ran"), true, "has been rolled back")
		})
	}
}

func TestUndoTrustsAnEmptyTableOnlyAsFarAsItCanTell(t *testing.T) {
	a := newAccount(t)
	a.debitAgo("pruned", 20*day)
	a.pruneWithNoRecord(10 * day)
	a.wantError(a.refundAfter("pruned", 20*day), true, "may have been pruned")
	must(t, a.refundAfter("never ran", 23*time.Hour))
}

func TestPruneRecordsHowFarItHasGone(t *testing.T) {
	a := newAccount(t)
	a.debitAgo("pruned", 20*day)
	a.prune(10 * day)
	a.prune(10 * day)
	must(t, a.refundAfter("never ran", 9*day))
}

func TestUndoOfAnOldStepThatNeverRanSucceedsInATableThatWasNeverPruned(t *testing.T) {
	a := newAccount(t)
	must(t, a.refundAfter("never ran", 300*day))

	exec(t, a.admin, "DELETE FROM saga_once") // as the first release has prepared it
	must(t, mysql.PrepareOnce(a.ctx, a.db))
	a.wantError(a.refundAfter("never ran", 300*day), true, "may have been pruned")
	a.debitAgo("first", 400*day)
	must(t, a.refundAfter("never ran", 300*day))
}
