package mysql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/store/mysql"
)

var errDeclined = errors.New("declined")

func TestOnceAndUndoWorkUnderAnySettingsAndLeaveTheSessionAsItWas(t *testing.T) {
	a := newAccount(t)
	texts := []string{"", `ü'"\ 𝄞 ?` + "\x00", strings.Repeat(`é\'`, 20_000)}
	for i, settings := range []string{
		"parseTime=false", hostile + "&" + serializable(t, a.dsn), "completion_type=%27CHAIN%27&multiStatements=true",
		isolationVariable(t, a.admin) + "=%27READ-UNCOMMITTED%27&sql_mode=%27%27&sql_select_limit=0",
		"charset=sjis", "character_set_client=%27utf8mb4%27&character_set_connection=%27latin1%27",
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			db := pool(t, with(a.dsn, settings))
			if !strings.Contains(settings, "sql_select_limit=0") { // under which the watcher could read nothing
				db = watchedPool(t, with(a.dsn, settings))
			}
			exec(t, a.admin, "DROP TABLE saga_once")
			must(t, mysql.PrepareOnce(a.ctx, db))
			must(t, mysql.PrepareOnce(a.ctx, db))
			for n, text := range texts {
				key := fmt.Sprint("key-", n)
				for range 2 {
					got, err := mysql.Once(a.step(key), db, func(tx *sql.Tx) (string, error) { return text, addCents(tx, -10) })
					if must(t, err); got != text {
						t.Errorf("%s: Once returned %.40q, want %.40q", settings, got, text)
					}
					a.want(90)
				}
				for range 2 {
					must(t, mysql.Undo(a.rollback(key), db, func(tx *sql.Tx, got string) error {
						if got != text {
							t.Errorf("%s: Undo got %.40q, want %.40q", settings, got, text)
						}
						return addCents(tx, 10)
					}))
					a.want(100)
				}
				_, err := mysql.Once(a.step(key), db, takeTen)
				a.wantError(err, true, "has been rolled back")
			}
			exec(t, a.admin, "UPDATE saga_once SET changed_us=1")
			if n, err := mysql.PruneOnce(a.ctx, db, 24*time.Hour); n != len(texts) || err != nil {
				t.Errorf("%s: pruned %d rows: %v", settings, n, err)
			}
		})
	}
}

func TestOnceWorksOnSessionsThatEndWithTheirTransaction(t *testing.T) {
	a := newAccount(t)
	a.db = pool(t, with(a.dsn, "completion_type=%27RELEASE%27"))
	must(t, errors.Join(a.debit("k"), a.debit("k")))
	a.want(90)
	must(t, errors.Join(a.refund("k"), a.refund("k")))
	a.want(100)
}

func TestKeysThatDifferInCaseAreDifferentSteps(t *testing.T) {
	a := newAccount(t)
	must(t, errors.Join(a.debit("k"), a.debit("K")))
	a.want(80)
}

func TestOnceThatDoesNotReturnAResultLeavesNothing(t *testing.T) {
	a := newAccount(t)
	a.db.SetMaxOpenConns(1) // a connection that was not given back would hang the next call
	for name, end := range map[string]func() error{
		"error":  func() error { return errDeclined },
		"panic":  func() error { panic(errDeclined) },
		"Goexit": func() error { runtime.Goexit(); return nil },
	} {
		var (
			wg  sync.WaitGroup
			got any
		)
		wg.Go(func() {
			defer func() {
				if p := recover(); p != nil {
					got = p
				}
			}()
			_, got = mysql.Once(a.step(name), a.db, func(tx *sql.Tx) (int, error) {
				must(t, addCents(tx, -10))
				return 10, end()
			})
		})
		if wg.Wait(); name != "Goexit" && got != any(errDeclined) {
			t.Errorf("%s: got %v, want f's own error", name, got)
		}
		a.want(100)
		must(t, a.debit(name))
		a.want(90)
		must(t, a.refund(name))
	}
}

func TestResultThatCannotBeStoredFailsForGoodAndCommitsNothing(t *testing.T) {
	a := newAccount(t)
	_, err := mysql.Once(a.step("k"), a.db, func(tx *sql.Tx) (float64, error) { return math.NaN(), addCents(tx, -10) })
	a.wantError(err, true, "Once in Debit: cannot encode the result")
	_, err = mysql.Once(a.step("k"), a.db, func(tx *sql.Tx) (fmt.Stringer, error) { return time.Second, addCents(tx, -10) })
	a.wantError(err, true, "does not decode")
	_, err = mysql.Once(a.step("k"), a.db, func(tx *sql.Tx) (string, error) {
		return strings.Repeat("x", history.MaxPayload), addCents(tx, -10)
	})
	if a.wantError(err, true, "4 MiB"); !errors.Is(err, history.ErrTooLarge) {
		t.Errorf("%v is not ErrTooLarge", err)
	}
	must(t, a.refund("k"))
	a.want(100)
}

func TestFirstOnceReturnsWhatARepeatWill(t *testing.T) {
	a := newAccount(t)
	type receipt struct {
		ID     string
		hidden int
	}
	largest := strings.Repeat("x", history.MaxPayload-len(`{"ID":""}`))
	for range 2 {
		got, err := mysql.Once(a.step("k"), a.db, func(*sql.Tx) (receipt, error) { return receipt{largest, 1}, nil })
		if must(t, err); got != (receipt{ID: largest}) {
			t.Errorf("got an id of %d bytes and the hidden field %d", len(got.ID), got.hidden)
		}
	}
}

func TestUndoThatFailsCanBeTriedAgain(t *testing.T) {
	a := newAccount(t)
	must(t, a.debit("k"))
	err := mysql.Undo(a.rollback("k"), a.db, func(tx *sql.Tx, cents int) error { return errors.Join(addCents(tx, cents), errDeclined) })
	a.wantError(err, false, "declined")
	err = mysql.Undo(a.rollback("k"), a.db, func(tx *sql.Tx, _ string) error { return addCents(tx, 1) })
	a.wantError(err, false, "Undo in Refund: the result of Once stored for Refund no longer decodes")
	must(t, a.debit("k")) // the step still stands, so a late attempt is a repeat
	a.want(90)
	must(t, a.refund("k"))
	a.want(100)
}

func TestSecondCallInOneAttemptIsRefused(t *testing.T) {
	a := newAccount(t)
	const refusal = "already called Once or Undo"
	ctx := a.step("k")
	_, err := mysql.Once(ctx, a.db, func(tx *sql.Tx) (int, error) {
		_, err := mysql.Once(ctx, a.db, takeTen) // this one would wait for the outer one's lock
		a.wantError(err, true, refusal)
		return takeTen(tx)
	})
	must(t, err)
	_, err = mysql.Once(context.WithoutCancel(ctx), a.db, takeTen)
	a.wantError(err, true, refusal)
	a.want(90)

	ctx = a.rollback("k")
	must(t, mysql.Undo(ctx, a.db, addCents))
	a.wantError(mysql.Undo(ctx, a.db, addCents), true, refusal)
	_, err = mysql.Once(ctx, a.db, takeTen)
	a.wantError(err, true, refusal)
	a.want(100)
}

func TestUndoOutsideARollbackIsRefused(t *testing.T) {
	a := newAccount(t)
	must(t, a.debit("k"))
	a.wantError(mysql.Undo(a.ctx, a.db, addCents), false, "needs the context of a rollback")
	a.wantError(mysql.Undo(a.step("k"), a.db, addCents), true, "Undo in Debit: it is running as a step")
	a.want(90)
}

func TestOnceInARollbackUsesTheRollbacksOwnKey(t *testing.T) {
	a := newAccount(t)
	must(t, a.debit("k"))
	for range 2 {
		_, err := mysql.Once(a.rollback("k"), a.db, takeTen)
		must(t, err)
		a.want(80)
	}
}

func TestOnceOutsideAStepIsAPlainTransaction(t *testing.T) {
	a := newAccount(t)
	exec(t, a.admin, "DROP TABLE saga_once")
	for range 2 {
		got, err := mysql.Once(a.ctx, a.db, func(tx *sql.Tx) (float64, error) { return math.Inf(1), addCents(tx, -10) })
		if must(t, err); !math.IsInf(got, 1) {
			t.Errorf("got %v", got)
		}
	}
	got, err := mysql.Once(a.ctx, a.db, func(tx *sql.Tx) (int, error) { return 1, errors.Join(addCents(tx, -10), errDeclined) })
	if got != 0 || !errors.Is(err, errDeclined) {
		t.Errorf("got %v, %v", got, err)
	}
	a.want(80)
}

func TestMissingTableNamesPrepareOnce(t *testing.T) {
	a := newAccount(t)
	_, err := mysql.Once(a.step("k"), a.db, func(tx *sql.Tx) (sql.Result, error) { return tx.Exec("DELETE FROM nowhere") })
	if err == nil || strings.Contains(err.Error(), "PrepareOnce") {
		t.Errorf("a missing table of the application's gave %v", err)
	}
	exec(t, a.admin, "DROP TABLE saga_once")
	a.wantError(a.debit("k"), false, "mysql.PrepareOnce")
	a.wantError(a.refund("k"), false, "mysql.PrepareOnce")
	_, err = mysql.PruneOnce(a.ctx, a.db, 24*time.Hour)
	a.wantError(err, false, "mysql.PrepareOnce")
	a.want(100)

	exec(t, a.admin, "CREATE TABLE saga_once (other INT)")
	a.wantError(mysql.PrepareOnce(a.ctx, a.db), false, "saga_once")
	a.wantError(mysql.PrepareOnce(a.ctx, nil), false, "the pool is nil")
}

func TestManyProcessesPrepareAtOnce(t *testing.T) {
	t.Parallel()
	db := pool(t, testdb.MySQLDSN(t))
	var calls []<-chan error
	for range 6 {
		calls = append(calls, inBackground(func() error { return mysql.PrepareOnce(t.Context(), db) }))
	}
	for _, done := range calls {
		must(t, <-done)
	}
	if got := tables(t, db); len(got) != 1 || got[0] != "saga_once" {
		t.Errorf("the tables are %q", got)
	}
}

func TestFunctionThatEndsItsTransactionIsReportedAndNotRepeated(t *testing.T) {
	a := newAccount(t)
	_, err := mysql.Once(a.step("k"), a.db, func(tx *sql.Tx) (int, error) { return 10, errors.Join(addCents(tx, -10), tx.Commit()) })
	a.wantError(err, true, "must not commit")
	a.wantError(a.debit("k"), true, "committed half way")
	a.wantError(a.refund("k"), true, "committed half way")
	a.want(90)

	// The server does the same to the loser of a deadlock.
	lose := func(tx *sql.Tx) error { _, err := tx.Exec("ROLLBACK"); return err }
	_, err = mysql.Once(a.step("l"), a.db, func(tx *sql.Tx) (int, error) { return 10, lose(tx) })
	a.wantError(err, true, "was rolled back while the function ran")
	must(t, a.debit("m"))
	err = mysql.Undo(a.rollback("m"), a.db, func(tx *sql.Tx, _ int) error { return lose(tx) })
	a.wantError(err, true, "was rolled back while the function ran")
}

func TestPruneDeletesOnlyOldRowsThatAreNotInUse(t *testing.T) {
	a := newAccount(t)
	const old = 250
	must(t, errors.Join(a.debit("young"), a.debit("busy"), a.refund("tombstone")))
	exec(t, a.admin, fmt.Sprintf("UPDATE saga_once SET changed_us=changed_us-IF(step_key='busy',%d,%d)", (3*day).Microseconds(), day.Microseconds()))
	rows := make([]string, old)
	for i := range rows {
		rows[i] = fmt.Sprintf("('old-%d',%d,1,%d,NULL)", i, 1+i%3, i)
	}
	exec(t, a.admin, "INSERT INTO saga_once VALUES "+strings.Join(rows, ","))

	_, err := mysql.PruneOnce(a.ctx, a.db, 30)
	a.wantError(err, false, "the age is 30ns")
	must(t, mysql.Undo(a.rollback("busy"), a.db, func(tx *sql.Tx, cents int) error {
		if n, err := mysql.PruneOnce(a.ctx, a.db, 2*day); n != old || err != nil {
			t.Errorf("pruned %d rows, want %d: %v", n, old, err)
		}
		return addCents(tx, cents)
	}))
	if n, err := mysql.PruneOnce(a.ctx, a.db, 2*day); n != 0 || err != nil {
		t.Errorf("pruned %d rows, though Undo has just changed the only old one: %v", n, err)
	}
	a.wantError(a.debit("tombstone"), true, "has been rolled back")
	must(t, a.refund("young"))
	a.want(100)
}

func TestOnceAndUndoNeverMisreadAResultWhoseTypeHasChanged(t *testing.T) {
	type (
		original struct{ Cents int }
		renamed  struct{ Amount int }
		declared struct {
			Amount int `saga:"was=Cents"`
		}
	)
	a := newAccount(t)
	_, err := mysql.Once(a.step("k"), a.db, func(tx *sql.Tx) (original, error) { return original{10}, addCents(tx, -10) })
	must(t, err)

	repeat, rollback := a.step("k"), a.rollback("k")
	_, err = mysql.Once(repeat, a.db, func(*sql.Tx) (renamed, error) { return renamed{}, nil })
	a.wantError(err, false, `unknown field "Cents"`)
	a.wantError(mysql.Undo(rollback, a.db, func(tx *sql.Tx, r renamed) error { return addCents(tx, r.Amount) }), false, `unknown field "Cents"`)
	if attempt.From(repeat).Misfit() == nil || attempt.From(rollback).Misfit() == nil {
		t.Error("the instance would not be stuck")
	}
	must(t, mysql.Undo(a.rollback("k"), a.db, func(tx *sql.Tx, r declared) error { return addCents(tx, r.Amount) }))
	a.want(100)
}

func TestUndoReadsAResultThatWasStoredWithNoStamp(t *testing.T) {
	a := newAccount(t)
	must(t, a.debit("k"))
	exec(t, a.admin, "UPDATE saga_once SET result='10'")
	must(t, a.refund("k"))
	a.want(100)
}
