package sagatest

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/memory"
)

const (
	// longestLockWait is MySQL's default for innodb_lock_wait_timeout.
	longestLockWait = 50 * time.Second
	// longestTransaction ends a transaction that the test has forgotten. Whoever waits for its locks would spin for ever.
	longestTransaction = time.Hour
)

var errLockWait = errors.New("sagatest: lock wait timeout exceeded: another transaction has started the instance or sent to it, and has not ended")

// DB returns a database whose transactions can be given to runtime.InTx. What is started or sent in one exists if and only
// if it commits. As on MySQL, the instances that it has touched cannot go on until it ends. The test fails if it stays open
// for an hour of virtual time after that.
//
// The application's own SQL is passed on to own, such as a SQLite database or a mock, and is an error if own is nil. Each
// transaction has one of own's, which commits first: if that fails, nothing is started or sent. A savepoint cannot take back
// a start or a send, so a ROLLBACK statement is refused after one.
//
// The database is closed when the test ends, and own is not.
func (e *Env) DB(own *sql.DB) *sql.DB {
	db := sql.OpenDB(connector{e, own})
	e.t.Cleanup(func() { _ = db.Close() }) // closing its connections cannot fail
	return db
}

// transaction is the store's part in a transaction of Env.DB.
type transaction struct {
	t          *testing.T
	host       *host
	isReadOnly bool

	// turn is the lock for the fields below. Time cannot move while a goroutine waits for a mutex, so it is a channel.
	turn    chan struct{}
	changes *memory.Tx
	applied []storage.Write

	isJoined atomic.Bool // it has been given to InTx
	ended    context.Context
	setEnded context.CancelFunc
}

func newTransaction(e *Env) *transaction {
	tx := &transaction{t: e.t, host: e.host, turn: make(chan struct{}, 1), changes: e.host.Begin()}
	tx.ended, tx.setEnded = context.WithCancel(context.Background())
	return tx
}

func (tx *transaction) end(commits bool) {
	tx.setEnded()
	tx.turn <- struct{}{}
	defer func() { <-tx.turn }()
	defer hub.Open(tx.host.handle).Signal() // a test's worker does not poll
	if !commits {
		tx.changes.Rollback()
		return
	}
	tx.host.mu.Lock()
	defer tx.host.mu.Unlock()
	tx.changes.Commit()
	for i := range tx.applied {
		tx.host.noteApplied(&tx.applied[i])
	}
}

// limitLife sees to it that the transaction's locks are given up, and that it does not outlast the test.
func (tx *transaction) limitLife(handle *sql.Tx) {
	forgotten := time.AfterFunc(longestTransaction, func() {
		if handle.Rollback() == nil {
			tx.t.Error("sagatest: a transaction that was given to InTx has been open for an hour; commit it or roll it back")
		}
	})
	tx.t.Cleanup(func() {
		forgotten.Stop()
		_ = handle.Rollback() // it has usually ended
	})
}

// join calls f with the transaction behind a handle. f may wait for a lock.
func (h *host) join(ctx context.Context, handle *sql.Tx, f func(context.Context, *transaction) error) error {
	tx, err := transactionOf(ctx, handle)
	switch {
	case err != nil:
		return err
	case tx.host != h:
		return errForeignTransaction
	case tx.isReadOnly:
		return errors.New("sagatest: InTx was given a read-only transaction")
	}
	if !tx.isJoined.Swap(true) {
		tx.limitLife(handle)
	}

	tx.turn <- struct{}{}
	defer func() { <-tx.turn }()
	if tx.ended.Err() != nil {
		return sql.ErrTxDone
	}
	waiting, stop := context.WithTimeoutCause(ctx, longestLockWait, errLockWait)
	defer stop()
	defer context.AfterFunc(tx.ended, stop)()
	switch err := f(waiting, tx); {
	case tx.ended.Err() != nil:
		return sql.ErrTxDone
	case err != nil && errors.Is(context.Cause(waiting), errLockWait):
		return errLockWait
	default:
		return err
	}
}

var _ storage.Joiner = (*host)(nil)

func (h *host) CreateTx(ctx context.Context, handle *sql.Tx, w storage.Write) (result storage.Result, err error) {
	err = h.join(ctx, handle, func(ctx context.Context, tx *transaction) error {
		if result, err = tx.changes.Write(ctx, w); result.Status == storage.Applied {
			tx.applied = append(tx.applied, w)
		}
		return err
	})
	return result, err
}

func (h *host) LockTx(ctx context.Context, handle *sql.Tx, id string) (row *storage.Instance, err error) {
	err = h.join(ctx, handle, func(ctx context.Context, tx *transaction) error {
		row, err = tx.changes.Lock(ctx, id)
		return err
	})
	return row, err
}

func (h *host) SendTx(ctx context.Context, handle *sql.Tx, m storage.Message) error {
	return h.join(ctx, handle, func(ctx context.Context, tx *transaction) error { return tx.changes.Send(ctx, m) })
}
