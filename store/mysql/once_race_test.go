package mysql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sagagen/saga/store/mysql"
)

const lockStatement = "INSERT INTO saga_once"

// race calls Once for each o and Undo for each u, all at once, and returns a function that waits for them.
func (a *account) race(key, racers string) (wait func()) {
	var calls []<-chan error
	for _, racer := range racers {
		calls = append(calls, inBackground(func() error {
			if racer == 'u' {
				return a.refund(key)
			}
			if err := a.debit(key); err != nil && !strings.Contains(err.Error(), "has been rolled back") {
				return err
			}
			return nil
		}))
	}
	return func() {
		a.t.Helper()
		for _, done := range calls {
			must(a.t, <-done)
		}
	}
}

// When a first Once rolls back, the server leaves those that waited for it in a deadlock.
func TestRacersThatWaitForALockKeepTheBalanceRight(t *testing.T) {
	for _, isolation := range []string{"READ-COMMITTED", "REPEATABLE-READ", "SERIALIZABLE"} {
		t.Run(isolation, func(t *testing.T) {
			a := newAccount(t)
			a.db = pool(t, with(a.dsn, isolationVariable(t, a.admin)+"=%27"+isolation+"%27"))
			for _, holder := range []string{"Once", "Undo"} {
				for _, outcome := range []error{nil, errDeclined} {
					for _, racers := range []string{"o", "u", "oo", "ou", "uo", "uu", "ooo", "ouou"} {
						a.raceBehind(holder, outcome, racers)
					}
				}
			}
		})
	}
}

// raceBehind lines the racers up, in order, behind a call that is in the middle of its function.
func (a *account) raceBehind(holder string, outcome error, racers string) {
	key := fmt.Sprint(holder, outcome, racers)
	var waits []func()
	hold := func(tx *sql.Tx, cents int) error {
		must(a.t, addCents(tx, cents))
		for i, racer := range racers {
			waits = append(waits, a.race(key, string(racer)))
			a.awaitBlocked(i+1, lockStatement)
		}
		return outcome
	}
	var err error
	if holder == "Once" {
		_, err = mysql.Once(a.step(key), a.db, func(tx *sql.Tx) (int, error) { return 10, hold(tx, -10) })
	} else {
		must(a.t, a.debit(key))
		err = mysql.Undo(a.rollback(key), a.db, hold)
	}
	if !errors.Is(err, outcome) {
		a.t.Fatalf("%s: %v", key, err)
	}
	for _, wait := range waits {
		wait()
	}
	if undone := strings.Contains(racers, "u") || holder == "Undo" && outcome == nil; !undone {
		a.want(90)
		must(a.t, a.refund(key))
	}
	a.want(100)
	a.wantError(a.debit(key), true, "has been rolled back")
}

func TestFreeRunningRacersKeepTheBalanceRight(t *testing.T) {
	a := newAccount(t)
	a.db.SetMaxIdleConns(12)
	for round := range 30 {
		racers := []string{"ooou", "uooo", "ouou", "uuoo"}[round%4]
		kept, undone := fmt.Sprint("kept-", round), fmt.Sprint("undone-", round)
		first, second := a.race(kept, "ooo"), a.race(undone, racers)
		first()
		second()
		a.want(100 - 10*(round+1))
	}
}

func TestDeadlockInsideTheFunctionIsTriedAgain(t *testing.T) {
	a := newAccount(t)
	var calls atomic.Int32
	holding := [...]chan struct{}{1: make(chan struct{}), 2: make(chan struct{})}
	move := func(from, to, cents int) error {
		first := true
		_, err := mysql.Once(a.step(fmt.Sprint(from)), a.db, func(tx *sql.Tx) (int, error) {
			calls.Add(1)
			if _, err := tx.Exec("UPDATE account SET cents=cents-? WHERE id=?", cents, from); err != nil {
				return 0, err
			}
			if first {
				first = false
				close(holding[from])
				<-holding[to]
			}
			_, err := tx.Exec("UPDATE account SET cents=cents+? WHERE id=?", cents, to)
			return cents, err
		})
		return err
	}
	other := inBackground(func() error { return move(1, 2, 30) })
	must(t, errors.Join(move(2, 1, 5), <-other))
	if a.want(75); calls.Load() < 3 {
		t.Errorf("the functions ran %d times, so there was no deadlock", calls.Load())
	}
}

func TestCancelledOnceFreesItsLockThoughItsFunctionHangs(t *testing.T) {
	a := newAccount(t)
	ctx, cancel := context.WithCancel(a.step("k"))
	_, err := mysql.Once(ctx, a.db, func(tx *sql.Tx) (int, error) {
		must(t, addCents(tx, -10))
		cancel()
		return 10, a.refund("k")
	})
	a.wantError(err, false, "context canceled")
	a.want(100)
}

func TestCommitThatGetsNoAnswerIsSettledInTheSameCall(t *testing.T) {
	for name, lose := range map[string]func(*account, *trap){
		"the reply is lost": func(_ *account, commit *trap) { commit.passAndDropReply() },
		"the commit lands late": func(a *account, commit *trap) {
			commit.cutClient()
			a.awaitBlocked(1, lockStatement)
			commit.pass()
		},
		"the commit never lands": func(a *account, commit *trap) {
			holder := value[int](a.t, a.admin, "SELECT MAX(id) FROM information_schema.processlist WHERE db=DATABASE() AND id<>CONNECTION_ID()")
			exec(a.t, a.admin, fmt.Sprint("KILL ", holder))
			commit.cutClient()
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t)
			p := newProxy(t, a.dsn)
			a.db = pool(t, p.dsn)
			for i, call := range []func(string) error{a.debit, a.refund} {
				commit := p.stopAt(commitStatement)
				done := inBackground(func() error { return call("k") })
				<-commit.sprung
				lose(a, commit)
				must(t, <-done)
				a.want(90 + 10*i)
			}
		})
	}
}
