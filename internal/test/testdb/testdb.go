// Package testdb gives each test a database of its own, in a SQLite file or on a real MySQL server.
//
// The server is the one that SAGA_TEST_MYSQL_DSN names, in the driver's form; scripts/test starts one. Its user must be
// able to create databases. A test that must kill a server or change its settings starts its own, from the program that
// SAGA_TEST_MYSQLD names. The package must not know what the tests store.
package testdb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/sagagen/saga/store"
	"github.com/sagagen/saga/store/mysql"
	"github.com/sagagen/saga/store/sqlite"
)

const serverVariable = "SAGA_TEST_MYSQL_DSN"

// MySQLDSN returns the DSN of a new, empty database, which is dropped when the test ends. It skips the test if there is
// no server.
func MySQLDSN(tb testing.TB) string {
	tb.Helper()
	server := os.Getenv(serverVariable)
	if server == "" {
		tb.Skip("needs MySQL: run scripts/test, or set " + serverVariable)
	}
	cfg, err := driver.ParseDSN(server)
	if err != nil {
		tb.Fatal(serverVariable + " is not of the form user:password@tcp(host:port)/")
	}
	name := newDatabaseName()
	if err := run(server, "CREATE DATABASE "+name); err != nil {
		tb.Fatalf("create a database on the server of %s: %v", serverVariable, err)
	}
	tb.Cleanup(func() {
		if err := run(server, "DROP DATABASE IF EXISTS "+name); err != nil {
			tb.Errorf("drop database %s (is a transaction still open?): %v", name, err)
		}
	})
	cfg.DBName = name
	return cfg.FormatDSN()
}

func newDatabaseName() string { return "saga_test_" + strings.ToLower(rand.Text()) }

// run uses a connection of its own, so that no goroutine outlives the call.
func run(server, statement string) error {
	db, err := sql.Open("mysql", server)
	if err != nil {
		return err
	}
	defer db.Close() //nolint:errcheck // the statement has had its answer
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	_, err = db.ExecContext(ctx, statement)
	return err
}

// SQLitePath returns the path of a file that does not exist yet, and is removed when the test ends.
func SQLitePath(tb testing.TB) string {
	tb.Helper()
	return filepath.Join(tb.TempDir(), "saga.db")
}

// Open opens the store at source, a MySQL DSN or a file's path, and closes it when the test ends.
func Open(tb testing.TB, source string) *store.Store {
	tb.Helper()
	var (
		st  *store.Store
		err error
	)
	if !filepath.IsAbs(source) && strings.ContainsAny(source, "@(") {
		st, err = mysql.Open(tb.Context(), source)
	} else {
		st, err = sqlite.Open(tb.Context(), source)
	}
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := st.Close(); err != nil {
			tb.Errorf("close the store: %v", err)
		}
	})
	return st
}

// Each runs f as the subtests "sqlite" and "mysql", each with the source of a new database.
func Each(t *testing.T, f func(t *testing.T, source string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { f(t, SQLitePath(t)) })
	t.Run("mysql", func(t *testing.T) { f(t, MySQLDSN(t)) })
}
