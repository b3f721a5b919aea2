// Package sqlite opens the embedded store: one file, no server and no cgo.
//
// It owns the file, its connections and its schema. Processes on one machine can share the file. It must not know what
// a workflow is.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/sqlstore"
	"github.com/sagagen/saga/store"
)

const (
	readConnections = 4
	maxStatement    = 1 << 20

	// SQLite's own wait for a lock ignores contexts and backs off for long, so the writer keeps it short and tries again.
	writerSettings = "_pragma=busy_timeout(20)&_pragma=synchronous(FULL)&_pragma=fullfsync(1)"
	// A reader waits only while another process recovers or removes the write-ahead log.
	readerSettings = "mode=rw&_pragma=busy_timeout(10000)&_pragma=query_only(1)&_pragma=fullfsync(1)"
)

// Option changes how a store is opened.
type Option interface{ apply(*options) }

type options struct{ migrate bool }

// WithoutMigration makes Open create and alter nothing, and fail unless the file exists and its schema is up to date.
func WithoutMigration() Option { return noMigration{} }

type noMigration struct{}

func (noMigration) apply(o *options) { o.migrate = false }

// password matches what would be one if a MySQL DSN were passed as a path.
var password = regexp.MustCompile(`(?s):.*@`)

// Open opens the saga database at path, or creates it if there is no file or an empty one, and brings its schema up to
// date. path is a file's name and never a URI; its directory must exist, on a local disk. ctx bounds only the opening.
func Open(ctx context.Context, path string, opts ...Option) (*store.Store, error) {
	o := options{migrate: true}
	for _, opt := range opts {
		opt.apply(&o)
	}
	db, err := open(ctx, path, o)
	if err != nil {
		return nil, fmt.Errorf("saga: open SQLite file %q: %w", password.ReplaceAllString(path, ":***@"), err)
	}
	return (*store.Store)(hub.NewHandle(sqlstore.New(*db))), nil
}

func open(ctx context.Context, path string, o options) (*sqlstore.Backend, error) {
	uri, err := locate(path, o.migrate)
	if err != nil {
		return nil, err
	}
	mode := "?mode=rw&"
	if o.migrate {
		mode = "?mode=rwc&"
	}
	writer, err := sqlx.Open("sqlite", uri+mode+writerSettings)
	if err != nil {
		return nil, err
	}
	writer.SetMaxOpenConns(1)
	if err := prepare(ctx, writer, o.migrate); err != nil {
		_ = writer.Close()
		return nil, err
	}
	readers, err := sqlx.Open("sqlite", uri+"?"+readerSettings)
	if err != nil {
		_ = writer.Close()
		return nil, err
	}
	readers.SetMaxOpenConns(readConnections)
	readers.SetMaxIdleConns(readConnections)
	frame := sqlstore.Frame{Begin: []string{"BEGIN IMMEDIATE"}, Commit: []string{"COMMIT"}, Rollback: []string{"ROLLBACK"}, Snapshot: []string{"BEGIN DEFERRED"}}
	return &sqlstore.Backend{
		Dialect: dialect,
		Reads:   readers, Batches: writer, Leases: writer, Changes: writer,
		MaxStatement: maxStatement,
		Frame:        func(context.Context, *sqlx.Conn, time.Duration) (sqlstore.Frame, error) { return frame, nil },
		Close:        func() error { return errors.Join(readers.Close(), writer.Close()) },
	}, nil
}

// locate returns the URI of a file. It says what is wrong with a path, where SQLite would say only that it cannot open it.
func locate(path string, create bool) (string, error) {
	if path == "" || path == ":memory:" || strings.ContainsRune(path, 0) {
		return "", errors.New("that is not the name of a file")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist) && create:
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return "", errors.New("its directory does not exist")
		}
	case err != nil:
		return "", errors.Unwrap(err) // without the path
	case !info.Mode().IsRegular():
		return "", errors.New("it is not a regular file")
	case info.Size() == 1: // SQLite would take it for empty, and overwrite it
		return "", errNotSaga
	}
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String(), nil
}
