package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/storage/sqlstore"
)

const (
	// maxTransactionTries bounds the tries within one attempt. The step's own retries come after that.
	maxTransactionTries = 10
	// codeRecordChanged is how MariaDB ends a transaction that would write past its snapshot.
	codeRecordChanged = 1020
)

var errCommitUnknown = errors.New("saga: the transaction may or may not have committed")

// transact runs f in a transaction on the application's pool, at the session's own isolation level.
func transact(ctx context.Context, db *sql.DB, f func(*sql.Tx) error) (err error) {
	if db == nil {
		return errors.New("saga: the pool is nil")
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() { giveBack(ctx, conn, err) }()
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // giveBack drops a connection on which this fails
	if err := f(tx); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("%w: %w", errCommitUnknown, err)
	}
	return nil
}

// giveBack returns a connection to its pool with no transaction open, or else closes it. The driver's COMMIT and
// ROLLBACK begin another transaction if the session's completion_type says so.
func giveBack(ctx context.Context, conn *sql.Conn, cause error) {
	if _, err := conn.ExecContext(ctx, plainRollback); err != nil || ctx.Err() != nil || classify(cause) == sqlstore.Demoted {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	_ = conn.Close()
}

// transactUntilSettled is transact for an f that is safe to repeat even after it has committed. It tries again when it
// loses a fight for locks, and when a commit gets no answer: the next try waits for that commit's locks, and so learns
// what became of it.
func transactUntilSettled(ctx context.Context, db *sql.DB, f func(*sql.Tx) error) error {
	var doubt error
	pauses := backoff.Backoff{First: 2 * time.Millisecond, Max: time.Second, Jitter: 1}
	for try := 1; ; try++ {
		err := transact(ctx, db, f)
		again := lostLocks(err)
		if errors.Is(err, errCommitUnknown) {
			doubt, again = err, true
		} else if err != nil && doubt != nil {
			err = fmt.Errorf("%w; and then: %w", doubt, err)
		}
		if !again || try == maxTransactionTries || pauses.Wait(ctx) != nil {
			return err
		}
	}
}

func lostLocks(err error) bool {
	n := code(err)
	return (n == codeDeadlock || n == codeLockWaitTimeout || n == codeRecordChanged) && !errors.As(err, new(*attempt.Final))
}
