package sqlstore

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/storage"
)

const (
	// maxIdleTimeout is how long a frozen client may keep a transaction open, unless a short lease calls for less.
	maxIdleTimeout = 5 * time.Second
	// rollbackTimeout bounds the ROLLBACK after a failure. A connection on which that fails is dropped.
	rollbackTimeout = 2 * time.Second
	// maxDuplicates bounds the retries after a duplicate key. Usually another transaction has won a race to insert,
	// and the next try reads its row. If the error keeps coming, the tables are damaged.
	maxDuplicates = 8
)

// purpose is what a transaction is for.
type purpose uint8

const (
	writing purpose = iota
	reading
	// readingOneMoment is for queries that must all see the same rows.
	readingOneMoment
)

// read returns what f, which changes nothing, finds among committed rows. f may run more than once.
func read[T any](ctx context.Context, s *Store, f func(*conn) (T, error)) (found T, err error) {
	find := func(c *conn) (err error) {
		found, err = f(c)
		return err
	}
	switch {
	case s.db.FrameReads:
		err = s.inFrame(ctx, s.db.Reads, reading, find)
	case s.closed.Load():
		err = storage.ErrClosed
	default:
		err = s.db.onConnection(ctx, s.db.Reads, find)
	}
	if err != nil {
		return *new(T), err
	}
	return found, nil
}

// snapshot runs f, which changes nothing, so that all its queries see the rows of one moment. f may run more than once.
func (s *Store) snapshot(ctx context.Context, f func(*conn) error) error {
	return s.inFrame(ctx, s.db.Reads, readingOneMoment, f)
}

// transact runs f in a transaction. It waits for a locked row by trying again, so that it holds no connection
// meanwhile and never queues in front of the row's owner.
func (s *Store) transact(ctx context.Context, pool *sqlx.DB, f func(*conn) error) error {
	return s.retry(ctx, pool, true, f)
}

// retry runs f in a transaction, and again whenever that loses a race. A locked row is an error unless waitForLocks.
func (s *Store) retry(ctx context.Context, pool *sqlx.DB, waitForLocks bool, f func(*conn) error) error {
	duplicates := 0
	pauses := backoff.Backoff{First: time.Millisecond, Max: 50 * time.Millisecond, Jitter: 0.5}
	for {
		err := s.transactOnce(ctx, pool, f)
		if err == nil {
			return nil
		}
		switch fault := s.db.Classify(err); {
		case fault == Duplicate && duplicates < maxDuplicates:
			duplicates++
		case fault == Contended, fault == Locked && waitForLocks:
		default:
			return err
		}
		if err := pauses.Wait(ctx); err != nil {
			return err
		}
	}
}

// transactOnce runs f in a transaction, and again only if that loses its connection before it may have committed.
func (s *Store) transactOnce(ctx context.Context, pool *sqlx.DB, f func(*conn) error) error {
	return s.inFrame(ctx, pool, writing, f)
}

// connect returns a connection for a transaction. begun says that it is a chained one, whose transaction is open
// already.
func (s *Store) connect(t *try, pool *sqlx.DB, chain bool) (h *heldConn, begun bool, err error) {
	if s.closed.Load() {
		return nil, false, storage.ErrClosed
	}
	if chain {
		if h := s.resume(t.ctx, t.idleTimeout); h != nil {
			return h, true, nil
		}
	}
	h = &heldConn{idleTimeout: t.idleTimeout}
	if h.conn, err = s.db.acquire(t.ctx, pool); err != nil {
		if s.closed.Load() {
			err = storage.ErrClosed
		}
		return nil, false, err
	}
	t.watch.expect(0)
	defer t.watch.rest()
	if h.frame, err = s.db.Frame(t.ctx, h.conn, t.idleTimeout); err != nil {
		h.release(false)
		return nil, false, err
	}
	h.born = time.Now()
	return h, false, nil
}

// inFrame runs f between the statements of a Frame. It commits with a statement and not through sql.Tx, whose Commit
// ignores ctx and costs a round trip.
func (s *Store) inFrame(ctx context.Context, pool *sqlx.DB, p purpose, f func(*conn) error) error {
	return s.db.reconnecting(ctx, time.Duration(s.idleTimeout.Load()), func(t *try) error { return s.tryInFrame(t, pool, p, f) })
}

func (s *Store) tryInFrame(t *try, pool *sqlx.DB, p purpose, f func(*conn) error) error {
	chain := s.db.CommitAndChain != "" && pool == s.db.Batches
	h, begun, err := s.connect(t, pool, chain)
	if err != nil {
		return err
	}
	// clean says that the connection has no open transaction, and chained that its commit has begun the next.
	clean, chained := false, false
	defer func() {
		if chained {
			s.suspend(h)
		} else {
			h.release(clean)
		}
	}()
	tx := &conn{Backend: &s.db, ctx: t.ctx, watch: t.watch, sender: h.conn, estimate: &s.clock, lastSent: time.Now()}
	switch {
	case p == readingOneMoment:
		tx.queue(h.frame.Snapshot...)
	case !begun:
		tx.queue(h.frame.Begin...)
	}
	if !tx.Pipelined {
		// Beginning may wait for a lock, and f must not read the clock before that.
		err = tx.flush()
		if err != nil && s.db.Classify(err) == Contended {
			clean = true
			return err
		}
	}
	if err == nil {
		err = f(tx)
	}
	if err == nil {
		err = tx.prepareToCommit(t.idleTimeout)
	}
	if err == nil {
		t.mayHaveCommitted = p == writing
		if chain {
			tx.queue(s.db.CommitAndChain)
		} else {
			tx.queue(h.frame.Commit...)
		}
		err = tx.flush()
		chained = chain && err == nil
	}
	switch {
	case err == nil:
		clean = true
	case s.db.Classify(err) == Disconnected:
	case s.db.Classify(err) != Demoted:
		clean = tx.undo(h.frame.Rollback...) == nil
	case s.db.DropConnections != nil:
		s.db.DropConnections()
	}
	return err
}

// prepareToCommit makes sure that the COMMIT does not go in a round trip that is likely to lose the connection, since
// the transaction could then not be tried again. That is one with much to send, or one that follows a long pause.
func (c *conn) prepareToCommit(idleTimeout time.Duration) error {
	switch {
	case c.Network == nil:
		return nil
	case c.queued != nil && len(c.queued.text) > largeTransfer:
		return c.flush()
	case time.Since(c.lastSent) > idleTimeout/2:
		c.queue("SELECT 1") // there may be nothing else to send
		return c.flush()
	}
	return nil
}
