package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"
)

// conn sends the statements of one call of the store, in as few round trips as the backend allows. Its sender is one
// connection, or the application's transaction.
type conn struct {
	*Backend
	ctx    context.Context
	sender interface {
		sqlx.ExecerContext
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
	queued   *script
	estimate *clockEstimate // may be nil
	watch    *watch         // may be nil
	lastSent time.Time      // when the latest round trip began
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

// queriesOf returns a query for each text, all with the same scan.
func queriesOf(texts []string, scan func(*sql.Rows) error) []query {
	queries := make([]query, len(texts))
	for i, text := range texts {
		queries[i] = query{text, scan}
	}
	return queries
}

// collect returns a scan that adds an element to list for each row. fields says where in the element the columns go.
func collect[T any](list *[]T, fields func(*T) []any) func(*sql.Rows) error {
	return func(rows *sql.Rows) error {
		var element T
		err := rows.Scan(fields(&element)...)
		*list = append(*list, element)
		return err
	}
}

// values is collect for rows that have one column.
func values[T any](list *[]T) func(*sql.Rows) error {
	return collect(list, func(v *T) []any { return []any{v} })
}

// column returns a query that adds its one column to list.
func column[T any](text string, list *[]T) query { return query{text, values(list)} }

// clock returns a query for the database's time.
func (c *conn) clock(now *int64) query {
	sent := time.Now()
	return query{"SELECT " + c.Now() + " LIMIT 1", func(rows *sql.Rows) error {
		err := rows.Scan(now)
		if err == nil && c.estimate != nil {
			c.estimate.observe(*now, sent)
		}
		return err
	}}
}

// queue holds statements back until the next query or flush.
func (c *conn) queue(statements ...string) {
	for _, statement := range statements {
		enqueue(c, statement)
	}
}

func enqueue[T string | []byte](c *conn, statement T) {
	if c.queued == nil {
		c.queued = spareScripts.Get().(*script)
	}
	s := c.queued
	s.text = append(s.text, c.tag()...)
	s.text = append(append(s.text, statement...), ';')
	s.ends = append(s.ends, len(s.text))
}

// tag returns the comment that goes before each statement.
func (c *conn) tag() string {
	if c.watch == nil {
		return ""
	}
	return c.watch.tag
}

// script is statements that wait to be sent, each with a semicolon after it.
type script struct {
	text []byte
	ends []int // where in text each statement ends
}

var spareScripts = sync.Pool{New: func() any { return new(script) }}

// flush sends the queued statements.
func (c *conn) flush() error { return c.query() }

// query sends the queued statements and then the queries.
func (c *conn) query(queries ...query) error {
	for _, q := range queries {
		c.queue(q.text)
	}
	s := c.queued
	if s == nil {
		return nil
	}
	c.queued = nil
	defer func() {
		s.text, s.ends = s.text[:0], s.ends[:0]
		spareScripts.Put(s)
	}()
	for start, ends := 0, s.ends; len(ends) > 0; {
		n := 1
		for c.Pipelined && n < len(ends) && ends[n]-start <= c.MaxStatement {
			n++
		}
		text := string(s.text[start : ends[n-1]-1])
		start, ends = ends[n-1], ends[n:]
		// The queries are the last statements of the script, so all but len(ends) of them are in this round trip.
		sent := max(len(queries)-len(ends), 0)
		if err := c.roundTrip(text, queries[:sent]); err != nil {
			return err
		}
		queries = queries[sent:]
	}
	return nil
}

func (c *conn) roundTrip(text string, queries []query) error {
	if len(queries) == 0 {
		_, err := c.exec(text)
		return err
	}
	c.sending(text)
	defer c.watch.rest()
	rows, err := c.sender.QueryContext(c.ctx, text)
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
		for c.watch.expect(maxPart); rows.Next(); c.watch.expect(maxPart) {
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

func (c *conn) exec(text string) (sql.Result, error) {
	c.sending(text)
	defer c.watch.rest()
	return c.sender.ExecContext(c.ctx, text)
}

func (c *conn) sending(text string) {
	c.lastSent = time.Now()
	c.watch.expect(len(text))
}

// count runs a statement at once and returns how many rows it affected.
func (c *conn) count(statement string) (int64, error) {
	if err := c.flush(); err != nil {
		return 0, err
	}
	result, err := c.exec(c.tag() + statement)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// undo drops what is queued and runs the statements, even if the conn's context has ended.
func (c *conn) undo(statements ...string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), rollbackTimeout)
	defer cancel()
	tidy := &conn{Backend: c.Backend, ctx: ctx, sender: c.sender}
	tidy.queue(statements...)
	return tidy.flush()
}
