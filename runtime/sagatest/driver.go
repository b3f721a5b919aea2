package sagatest

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"strings"
)

// This file is the database/sql driver of Env.DB. It passes statements on to the test's own database, and ends the store's
// part of a transaction together with that database's.

var (
	errNoDatabase         = errors.New("sagatest: Env.DB was given no database to run SQL on")
	errForeignTransaction = errors.New("InTx needs a MySQL store, or in a test a transaction of the same Env's DB")
)

type connector struct {
	env *Env
	own *sql.DB // nil if there is none
}

func (c connector) Connect(context.Context) (driver.Conn, error) { return &conn{connector: c}, nil }
func (c connector) Open(string) (driver.Conn, error)             { return &conn{connector: c}, nil }
func (c connector) Driver() driver.Driver                        { return c }

// conn holds a connection of the own database only during a transaction, so that the test can use that database directly too.
type conn struct {
	connector
	// Both are nil outside a transaction.
	tx    *transaction
	ownTx *sql.Tx
}

// transactionQuery is the one argument of a statement that asks a connection for its transaction. Any other driver refuses
// an argument of this type.
type transactionQuery struct{ answer *transaction }

func transactionOf(ctx context.Context, handle *sql.Tx) (*transaction, error) {
	var query transactionQuery
	switch _, err := handle.ExecContext(ctx, "SELECT ?", &query); {
	case query.answer != nil:
		return query.answer, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, sql.ErrTxDone):
		return nil, err
	}
	return nil, errForeignTransaction
}

func (c *conn) BeginTx(ctx context.Context, opts driver.TxOptions) (_ driver.Tx, err error) {
	if c.own != nil {
		c.ownTx, err = c.own.BeginTx(ctx, &sql.TxOptions{Isolation: sql.IsolationLevel(opts.Isolation), ReadOnly: opts.ReadOnly})
		if err != nil {
			return nil, err
		}
	}
	c.tx = newTransaction(c.env)
	c.tx.isReadOnly = opts.ReadOnly
	return c, nil
}

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) Commit() (err error) {
	if c.ownTx != nil {
		err = c.ownTx.Commit()
	}
	c.tx.end(err == nil)
	c.tx, c.ownTx = nil, nil
	return err
}

func (c *conn) Rollback() (err error) {
	if c.ownTx != nil {
		err = c.ownTx.Rollback()
	}
	c.tx.end(false)
	c.tx, c.ownTx = nil, nil
	return err
}

func (c *conn) Close() error { return nil }

func (c *conn) Ping(ctx context.Context) error {
	if c.own == nil {
		return nil
	}
	return c.own.PingContext(ctx)
}

// CheckNamedValue leaves arguments as they are, for the own database to convert.
func (c *conn) CheckNamedValue(*driver.NamedValue) error { return nil }

// runner is a database or a transaction.
type runner interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func (c *conn) runnerFor(query string) (runner, error) {
	switch {
	case c.own == nil:
		return nil, errNoDatabase
	case c.tx == nil:
		return c.own, nil
	case c.tx.isJoined.Load() && strings.HasPrefix(strings.ToUpper(strings.TrimSpace(query)), "ROLLBACK"):
		return nil, errors.New("sagatest: a ROLLBACK statement cannot take back a start or a send; test savepoints on MySQL")
	}
	return c.ownTx, nil
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if len(args) == 1 {
		if asked, ok := args[0].Value.(*transactionQuery); ok {
			asked.answer = c.tx
			return driver.ResultNoRows, nil
		}
	}
	r, err := c.runnerFor(query)
	if err != nil {
		return nil, err
	}
	return r.ExecContext(ctx, query, arguments(args)...)
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	r, err := c.runnerFor(query)
	if err != nil {
		return nil, err
	}
	return newRows(r.QueryContext(ctx, query, arguments(args)...))
}

// Prepare only remembers the text. The database/sql package may run a statement in a transaction that begins later, and
// one that was prepared on the own database would then run outside it.
func (c *conn) Prepare(query string) (driver.Stmt, error) { return statement{c, query}, nil }

func arguments(args []driver.NamedValue) []any {
	values := make([]any, len(args))
	for i, arg := range args {
		if values[i] = arg.Value; arg.Name != "" {
			values[i] = sql.Named(arg.Name, arg.Value)
		}
	}
	return values
}

type statement struct {
	conn  *conn
	query string
}

func (s statement) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.ExecContext(ctx, s.query, args)
}

func (s statement) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.QueryContext(ctx, s.query, args)
}

// Exec and Query are never called, since the statement has their successors.
func (statement) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (statement) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }
func (statement) NumInput() int                              { return -1 }
func (statement) Close() error                               { return nil }

type rows struct {
	own     *sql.Rows
	columns []string
}

func newRows(own *sql.Rows, err error) (driver.Rows, error) {
	if err != nil {
		return nil, err
	}
	columns, err := own.Columns()
	if err != nil {
		return nil, errors.Join(err, own.Close())
	}
	return rows{own, columns}, nil
}

func (r rows) Columns() []string { return r.columns }
func (r rows) Close() error      { return r.own.Close() }

func (r rows) Next(row []driver.Value) error {
	if !r.own.Next() {
		return cmp.Or(r.own.Err(), io.EOF)
	}
	targets := make([]any, len(row))
	for i := range row {
		targets[i] = (*any)(&row[i])
	}
	return r.own.Scan(targets...)
}
