package sqlstore

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/sagagen/saga/internal/storage"
)

const (
	// maxPatience is how long a frozen client may keep a transaction open, unless a short lease calls for less.
	maxPatience = 5 * time.Second
	// rollbackTimeout bounds the tidying of a connection, which is dropped if that fails.
	rollbackTimeout = 2 * time.Second
	maxRetryPause   = 50 * time.Millisecond
	// maxDuplicates tells a lost race to insert, which the next try sees for what it is, from damaged tables.
	maxDuplicates = 8
)

// read runs f, which changes nothing, on committed rows.
func (s *Store) read(ctx context.Context, f func(*session) error) error {
	if s.db.FrameReads {
		return s.transact(ctx, s.db.Reads, f)
	}
	if s.closed.Load() {
		return storage.ErrClosed
	}
	return f(&session{Backend: &s.db, ctx: ctx, conn: s.db.Reads})
}

// snapshot is read for an f whose queries must agree with each other.
func (s *Store) snapshot(ctx context.Context, f func(*session) error) error {
	return s.framed(ctx, s.db.Reads, true, f)
}

// transact runs f in a transaction. It waits for a locked row by trying again, so that it holds no connection
// meanwhile and never queues in front of the row's owner.
func (s *Store) transact(ctx context.Context, pool *sqlx.DB, f func(*session) error) error {
	return s.retry(ctx, pool, true, f)
}

func (s *Store) retry(ctx context.Context, pool *sqlx.DB, waitForLocks bool, f func(*session) error) error {
	duplicates := 0
	for pause := time.Millisecond; ; pause = min(2*pause, maxRetryPause) {
		err := s.attempt(ctx, pool, f)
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
		if err := storage.Sleep(ctx, pause/2+rand.N(pause/2)); err != nil {
			return err
		}
	}
}

// attempt runs f in one transaction. It commits with a statement and not through sql.Tx, whose Commit ignores ctx and
// costs a round trip.
func (s *Store) attempt(ctx context.Context, pool *sqlx.DB, f func(*session) error) error {
	return s.framed(ctx, pool, false, f)
}

// connect returns a link, and whether its transaction has begun.
func (s *Store) connect(ctx context.Context, pool *sqlx.DB, chain bool) (l *link, begun bool, err error) {
	if s.closed.Load() {
		return nil, false, storage.ErrClosed
	}
	patience := time.Duration(s.patience.Load())
	if chain {
		if l := s.resume(ctx, patience); l != nil {
			return l, true, nil
		}
	}
	l = &link{patience: patience}
	if l.conn, err = pool.Connx(ctx); err != nil {
		if s.closed.Load() {
			err = storage.ErrClosed
		}
		return nil, false, err
	}
	if l.frame, err = s.db.Frame(ctx, l.conn, patience); err != nil {
		l.release(false)
		return nil, false, err
	}
	l.born = time.Now()
	return l, false, nil
}

func (s *Store) framed(ctx context.Context, pool *sqlx.DB, snapshot bool, f func(*session) error) error {
	chain := s.db.CommitAndChain != "" && pool == s.db.Batches
	l, begun, err := s.connect(ctx, pool, chain)
	if err != nil {
		return err
	}
	clean, chained := false, false
	defer func() {
		if chained {
			s.suspend(l)
		} else {
			l.release(clean)
		}
	}()
	tx := &session{Backend: &s.db, ctx: ctx, conn: l.conn, estimate: &s.clock}
	switch {
	case snapshot:
		tx.queue(l.frame.Snapshot...)
	case !begun:
		tx.queue(l.frame.Begin...)
	}
	if !tx.Pipelined {
		// Beginning may wait for a lock, and f must not read the clock before that.
		if err = tx.flush(); err != nil && s.db.Classify(err) == Contended {
			clean = true
			return err
		}
	}
	if err == nil {
		err = f(tx)
	}
	if err == nil {
		if chain {
			tx.queue(s.db.CommitAndChain)
		} else {
			tx.queue(l.frame.Commit...)
		}
		err = tx.flush()
		chained = chain && err == nil
	}
	if err == nil || s.db.Classify(err) != Demoted {
		clean = err == nil || tx.undo(l.frame.Rollback...) == nil
	} else if s.db.Abandon != nil {
		s.db.Abandon()
	}
	return err
}
