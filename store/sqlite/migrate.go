package sqlite

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jmoiron/sqlx"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/storage/sqlstore"
)

// applicationID marks a file as a saga database. The first migration sets it.
const applicationID = 0x73616761

var errNotSaga = errors.New("it is not a saga database")

//go:embed migrations/*.sql
var migrationFiles embed.FS

var migrations = sqlstore.LoadMigrations(migrationFiles)

// MigrationScript returns the SQL that Open would run, in one transaction, on a file whose schema has this version. A
// new file has version 0.
func MigrationScript(version int) string { return migrations.Script(version) }

// prepare checks the file and migrates it, waiting for other processes that are doing the same.
func prepare(ctx context.Context, db *sqlx.DB, migrate bool) error {
	for {
		switch err := tryPrepare(ctx, db, migrate); code(err) {
		case sqlite3.SQLITE_NOTADB:
			return errNotSaga
		case sqlite3.SQLITE_BUSY:
			if err := backoff.Sleep(ctx, rand.N(10*time.Millisecond)); err != nil {
				return fmt.Errorf("another process has it locked: %w", err)
			}
		default:
			return err
		}
	}
}

func tryPrepare(ctx context.Context, db *sqlx.DB, migrate bool) error {
	conn, err := db.Connx(ctx)
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // it only goes back to the pool

	// Nothing is written, not even the journal mode, until the file is known to be saga's or empty.
	statements, err := pending(ctx, conn, migrate)
	if err != nil || !migrate {
		return err
	}
	var mode string
	if err := conn.GetContext(ctx, &mode, "PRAGMA journal_mode=WAL"); err != nil {
		return err
	}
	if mode != "wal" {
		return errors.New("its file system does not support a write-ahead log")
	}
	if len(statements) == 0 {
		return nil
	}
	if _, err := conn.ExecContext(ctx, "BEGIN IMMEDIATE"); err != nil {
		return err
	}
	if err = upgrade(ctx, conn); err != nil {
		_, _ = conn.ExecContext(context.WithoutCancel(ctx), "ROLLBACK") // some errors have rolled back already
	}
	return err
}

// upgrade looks again, now that it has the lock, and commits what is still to do.
func upgrade(ctx context.Context, conn *sqlx.Conn) error {
	statements, err := pending(ctx, conn, true)
	if err != nil {
		return err
	}
	for _, statement := range append(statements, "COMMIT") {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("migrate the schema to version %d: %w", len(migrations), err)
		}
	}
	return nil
}

func pending(ctx context.Context, conn *sqlx.Conn, migrate bool) ([]string, error) {
	var application, objects, version int
	err := conn.QueryRowContext(ctx, "SELECT application_id,(SELECT COUNT(*) FROM sqlite_schema) FROM pragma_application_id").
		Scan(&application, &objects)
	switch {
	case err != nil:
	case application == applicationID:
		err = conn.GetContext(ctx, &version, sqlstore.VersionQuery)
	case application != 0 || objects > 0:
		err = fmt.Errorf("%w, but another application's", errNotSaga)
	}
	if err != nil {
		return nil, err
	}
	return migrations.Pending(version, migrate)
}
