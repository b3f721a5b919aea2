package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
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
	if s.closed.Load() {
		return storage.ErrClosed
	}
	conn, err := pool.Connx(ctx)
	if err != nil {
		if s.closed.Load() {
			return storage.ErrClosed
		}
		return err
	}
	clean := false
	defer func() {
		if !clean {
			_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // makes the pool drop it
		}
		_ = conn.Close()
	}()
	frame, err := s.db.Frame(ctx, conn, time.Duration(s.patience.Load()))
	if err != nil {
		return err
	}
	tx := &session{Backend: &s.db, ctx: ctx, conn: conn}
	tx.queue(frame.Begin...)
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
		tx.queue(frame.Commit...)
		err = tx.flush()
	}
	if err == nil || s.db.Classify(err) != Demoted {
		clean = err == nil || tx.undo(frame.Rollback...) == nil
	} else if s.db.Abandon != nil {
		s.db.Abandon()
	}
	return err
}

// session sends statements on one connection, in as few round trips as the backend allows.
type session struct {
	*Backend
	ctx  context.Context
	conn interface {
		sqlx.ExecerContext
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
	queued []string
}

// query is a SELECT, and what to do with each of its rows.
type query struct {
	text string
	scan func(*sql.Rows) error
}

// into returns a query whose one row, if it has one, goes to dest.
func into(text string, dest ...any) query {
	return query{text, func(rows *sql.Rows) error { return rows.Scan(dest...) }}
}

// column returns a query that adds its one column to list.
func column[T any](text string, list *[]T) query {
	return query{text, func(rows *sql.Rows) error {
		var v T
		err := rows.Scan(&v)
		*list = append(*list, v)
		return err
	}}
}

// clock returns a query for the database's time.
func (c *session) clock(now *int64) query { return into("SELECT "+c.Now()+" LIMIT 1", now) }

// queue holds statements back until the next query or flush.
func (c *session) queue(statements ...string) { c.queued = append(c.queued, statements...) }

func (c *session) flush() error { return c.query() }

// query sends the queued statements and then the queries.
func (c *session) query(queries ...query) error {
	statements := c.queued
	c.queued = nil
	for _, q := range queries {
		statements = append(statements, q.text)
	}
	for len(statements) > 0 {
		text, n := statements[0], 1
		if c.Pipelined {
			text, n = joinUpTo(statements, ";", c.MaxStatement)
		}
		statements = statements[n:]
		sent := max(len(queries)-len(statements), 0)
		if err := c.roundTrip(text, queries[:sent]); err != nil {
			return err
		}
		queries = queries[sent:]
	}
	return nil
}

func (c *session) roundTrip(text string, queries []query) error {
	if len(queries) == 0 {
		_, err := c.conn.ExecContext(c.ctx, text)
		return err
	}
	rows, err := c.conn.QueryContext(c.ctx, text)
	if err != nil {
		return err
	}
	defer rows.Close() //nolint:errcheck // Err reports what went wrong with the rows
	for i, q := range queries {
		if i > 0 && !rows.NextResultSet() {
			if err := rows.Err(); err != nil {
				return err
			}
			return errors.New("the database answered fewer queries than it was sent")
		}
		for rows.Next() {
			if err := q.scan(rows); err != nil {
				return err
			}
		}
		if err := rows.Err(); err != nil {
			return err
		}
	}
	return nil
}

// count runs a statement at once and returns how many rows it affected.
func (c *session) count(statement string) (int64, error) {
	if err := c.flush(); err != nil {
		return 0, err
	}
	result, err := c.conn.ExecContext(c.ctx, statement)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// undo drops what is queued and runs the statements, even if the session's context has ended.
func (c *session) undo(statements ...string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), rollbackTimeout)
	defer cancel()
	tidy := &session{Backend: c.Backend, ctx: ctx, conn: c.conn}
	tidy.queue(statements...)
	return tidy.flush()
}
