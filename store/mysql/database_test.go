package mysql_test

import (
	"context"
	"database/sql"
	"strings"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/store"
	"github.com/sagagen/saga/store/mysql"
)

// This file has the ways in which the tests reach a database: as a store, as an application and as an administrator.

// impatient is a test whose context also ends when it is plain that a call will never return.
type impatient struct {
	testing.TB
	ctx context.Context
}

func (t impatient) Context() context.Context { return t.ctx }

func fixture(tb testing.TB, st *store.Store) *storagetest.Fixture {
	ctx, cancel := context.WithTimeout(tb.Context(), time.Minute)
	tb.Cleanup(cancel)
	return &storagetest.Fixture{TB: impatient{tb, ctx}, Store: hub.StoreForTest((*hub.Handle)(st))}
}

func open(tb testing.TB, dsn string) *storagetest.Fixture {
	tb.Helper()
	return fixture(tb, testdb.Open(tb, dsn))
}

func borrow(tb testing.TB, db *sql.DB) *storagetest.Fixture {
	tb.Helper()
	st, err := mysql.New(tb.Context(), db)
	must(tb, err)
	tb.Cleanup(func() { must(tb, st.Close()) })
	return fixture(tb, st)
}

// eachWay runs a test on a store with its own pools, and on one with the application's.
func eachWay(t *testing.T, test func(t *testing.T, dsn string, connect func(dsn string) *storagetest.Fixture)) {
	t.Parallel()
	t.Run("Open", func(t *testing.T) {
		test(t, testdb.MySQLDSN(t), func(dsn string) *storagetest.Fixture { return open(t, dsn) })
	})
	t.Run("New", func(t *testing.T) {
		test(t, testdb.MySQLDSN(t), func(dsn string) *storagetest.Fixture { return borrow(t, pool(t, dsn)) })
	})
}

func with(dsn string, params ...string) string {
	separator := "?"
	if strings.Contains(dsn[strings.LastIndex(dsn, "/"):], "?") {
		separator = "&"
	}
	return dsn + separator + strings.Join(params, "&")
}

func pool(tb testing.TB, dsn string) *sql.DB {
	tb.Helper()
	db, err := sql.Open("mysql", dsn)
	must(tb, err)
	tb.Cleanup(func() { must(tb, db.Close()) })
	return db
}

// begin opens a transaction of the application's, which is rolled back if it is still open when the test ends.
func begin(tb testing.TB, db *sql.DB) *sql.Tx {
	tb.Helper()
	tx, err := db.BeginTx(context.Background(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	must(tb, err)
	tb.Cleanup(func() { _ = tx.Rollback() })
	return tx
}

type connection interface {
	sqlx.ExecerContext
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

func exec(tb testing.TB, c connection, statement string) {
	tb.Helper()
	_, err := c.ExecContext(context.Background(), statement)
	must(tb, err)
}

func value[T any](tb testing.TB, c connection, query string) (v T) {
	tb.Helper()
	must(tb, c.QueryRowContext(context.Background(), query).Scan(&v))
	return v
}

func tables(tb testing.TB, db *sql.DB) (names []string) {
	tb.Helper()
	must(tb, sqlx.NewDb(db, "mysql").Select(&names, "SHOW TABLES"))
	return names
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
