package mysql

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/sagagen/saga/internal/storage/sqlstore"
)

// ownSession is run once on each of the store's own connections. Only an insert can wait for a lock, when another
// transaction takes its key a moment after it was found free, and a second is the shortest wait that MySQL allows.
const ownSession = "SET SESSION autocommit=1,completion_type='NO_CHAIN',innodb_lock_wait_timeout=1;" +
	"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"

// timeouts are the seconds for which the server waits for a silent client: between statements, in the middle of one,
// and in the middle of an answer. They are short while a transaction is open, so that a frozen process loses its locks.
type timeouts struct{ wait, read, write int64 }

const timeoutVariables = "@@session.wait_timeout,@@session.net_read_timeout,@@session.net_write_timeout"

func timeoutsFor(idleTimeout time.Duration) timeouts {
	seconds := max(int64(idleTimeout/time.Second), 1)
	return timeouts{seconds, seconds, seconds}
}

func (t timeouts) set() string {
	return fmt.Sprintf("SET SESSION wait_timeout=%d,net_read_timeout=%d,net_write_timeout=%d", t.wait, t.read, t.write)
}

const repeatableRead = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"

// ownFrame frames transactions on the store's own connections, and sets their timeouts back to usual after each.
func ownFrame(usual timeouts) func(context.Context, *sqlx.Conn, time.Duration) (sqlstore.Frame, error) {
	commit, rollback := []string{"COMMIT", usual.set()}, []string{"ROLLBACK", usual.set()}
	return func(_ context.Context, _ *sqlx.Conn, idleTimeout time.Duration) (sqlstore.Frame, error) {
		shorten := timeoutsFor(idleTimeout).set()
		return sqlstore.Frame{
			Begin: []string{shorten, "START TRANSACTION"}, Snapshot: []string{shorten, repeatableRead, "START TRANSACTION"},
			Commit: commit, Rollback: rollback,
		}, nil
	}
}

const commitAndChain = "COMMIT AND CHAIN"

// canChain reports whether commitAndChain leaves a transaction open. Something that stands in for MySQL might ignore
// the last words, and a batch would then commit statement by statement.
func canChain(s sqlstore.Session) (bool, error) {
	refusal := s.Exec("START TRANSACTION;" + commitAndChain + ";SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
	err := s.Exec("ROLLBACK")
	return err == nil && code(refusal) == codeInTransaction, err
}

// These end a transaction whatever the session's completion_type.
const (
	plainCommit   = "COMMIT AND NO CHAIN NO RELEASE"
	plainRollback = "ROLLBACK AND NO CHAIN NO RELEASE"
)

// borrowedFrame frames a transaction on one of the application's connections.
func borrowedFrame(ctx context.Context, conn *sqlx.Conn, idleTimeout time.Duration) (sqlstore.Frame, error) {
	var (
		found                timeouts
		lockWait, autocommit int64
	)
	err := conn.QueryRowContext(ctx, "SELECT "+timeoutVariables+",@@session.innodb_lock_wait_timeout,@@session.autocommit+0 LIMIT 1").
		Scan(&found.wait, &found.read, &found.write, &lockWait, &autocommit)
	if err != nil {
		return sqlstore.Frame{}, err
	}
	var begin []string
	if autocommit == 0 {
		// Any earlier statement has left a transaction open. START TRANSACTION would commit it, but the isolation level
		// has to be set between the two.
		begin = append(begin, plainCommit)
	}
	restore := fmt.Sprintf("%s,innodb_lock_wait_timeout=%d", found.set(), lockWait)
	begin = slices.Clip(append(begin, timeoutsFor(idleTimeout).set()+",innodb_lock_wait_timeout=1"))
	return sqlstore.Frame{
		Begin:    append(begin, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "START TRANSACTION"),
		Snapshot: append(begin, repeatableRead, "START TRANSACTION"),
		Commit:   []string{plainCommit, restore},
		Rollback: []string{plainRollback, restore},
	}, nil
}
