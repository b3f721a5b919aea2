package mysql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/store/mysql"
)

// account is a balance of 100 in a database that is ready for Once.
type account struct {
	t     *testing.T
	ctx   context.Context
	dsn   string
	admin *sql.DB
	db    *sql.DB // what Once and Undo are given
}

func newAccount(t *testing.T) *account {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	a := &account{t: t, ctx: ctx, dsn: testdb.MySQLDSN(t)}
	a.admin, a.db = pool(t, a.dsn), pool(t, a.dsn)
	exec(t, a.admin, "CREATE TABLE account (id INT PRIMARY KEY, cents INT NOT NULL)")
	exec(t, a.admin, "INSERT INTO account VALUES (1,100),(2,0)")
	must(t, mysql.PrepareOnce(ctx, a.admin))
	return a
}

// step returns the context of a new attempt at the step with this key.
func (a *account) step(key string) context.Context {
	info := new(attempt.Info)
	info.Handler, info.Key = "Debit", key
	return attempt.With(a.ctx, info)
}

// rollback returns the context of a new attempt at that step's rollback.
func (a *account) rollback(key string) context.Context {
	info := new(attempt.Info)
	info.Handler, info.Key, info.Undo, info.Forward.Key = "Refund", key+"-undo", true, key
	info.Forward.Began = time.Now()
	return attempt.With(a.ctx, info)
}

func addCents(tx *sql.Tx, cents int) error {
	_, err := tx.Exec(fmt.Sprintf("UPDATE account SET cents=cents+%d WHERE id=1", cents))
	return err
}

func takeTen(tx *sql.Tx) (int, error) { return 10, addCents(tx, -10) }

func (a *account) debit(key string) error {
	cents, err := mysql.Once(a.step(key), a.db, takeTen)
	if err == nil && cents != 10 {
		a.t.Errorf("Once returned %d, want 10", cents)
	}
	return err
}

func (a *account) refund(key string) error { return mysql.Undo(a.rollback(key), a.db, addCents) }

func (a *account) want(cents int) {
	a.t.Helper()
	if got := value[int](a.t, a.admin, "SELECT cents FROM account WHERE id=1"); got != cents {
		a.t.Fatalf("the balance is %d, want %d", got, cents)
	}
}

// wantError checks an error's text, and whether it ends a step's retries.
func (a *account) wantError(err error, final bool, part string) {
	a.t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || errors.As(err, new(*attempt.Final)) != final {
		a.t.Fatalf("got the error %v, want one with %q that is final: %t", err, part, final)
	}
}

// awaitBlocked returns once the server is running n statements with this start. The test holds the lock that they need.
func (a *account) awaitBlocked(n int, statement string) {
	a.t.Helper()
	for value[int](a.t, a.admin, "SELECT COUNT(*) FROM information_schema.processlist WHERE db=DATABASE() AND info LIKE '"+statement+"%'") < n {
		must(a.t, a.ctx.Err())
		runtime.Gosched()
	}
}

func inBackground(f func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	return done
}
