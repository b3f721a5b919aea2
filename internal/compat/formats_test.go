package compat

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/codec"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/store"
)

// format is a version of what saga stores, numbered as the schema is.
type format int

const (
	v1 format = 1
	v2 format = 2
	// current is the one that today's code writes.
	current = v2
)

var formats = []format{v1, v2}

// released has the digest of each folder that stands for what users have. A release adds its format's.
var released = map[string]string{
	v1.path():                        "ed9be4b4a46f9366fc652c6058e8479d5fcc7bd65a18e66d0e1f302c176a94b1",
	filepath.Join("testdata", "api"): "b2105c523219ccde474d93b5cd960d93badee00435af7b1d5993ac3191f67886",
}

func TestReleasedDataIsUnchanged(t *testing.T) {
	for folder, want := range released {
		files, digest := os.DirFS(folder), sha256.New()
		must(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
				return err
			}
			data, err := fs.ReadFile(files, name)
			fmt.Fprintf(digest, "%x  %s\n", sha256.Sum256(data), name)
			return err
		}))
		if got := fmt.Sprintf("%x", digest.Sum(nil)); got != want {
			t.Errorf("%s has the digest %s, and was released with %s; restore it with git", folder, got, want)
		}
	}
}

func (f format) String() string { return fmt.Sprint("v", int(f)) }

func (f format) path(names ...string) string {
	return filepath.Join("testdata", f.String(), filepath.Join(names...))
}

// restore fills a new database with the stored one of that name.
func (f format) restore(t *testing.T, source, name string) {
	if isSQLite(source) {
		data, err := os.ReadFile(f.path(name + ".sqlite"))
		must(t, errors.Join(err, os.WriteFile(source, data, 0o600)))
		return
	}
	dump, err := os.ReadFile(f.path(name + ".mysql.sql"))
	must(t, err)
	db := openSQL(t, source)
	for statement := range strings.SplitSeq(strings.TrimSuffix(string(dump), ";\n"), ";\n") {
		_, err := db.ExecContext(t.Context(), statement)
		must(t, err)
	}
}

// restoreEach runs test on SQLite and on MySQL, with a copy of the stored database of that name. It then runs it on SQLite in a
// distant year, which shows at once if the data would fail a test at some later date.
func (f format) restoreEach(t *testing.T, name string, test func(t *testing.T, source string)) {
	testdb.Each(t, func(t *testing.T, source string) {
		f.restore(t, source, name)
		test(t, source)
	})
	t.Run("sqlite in 2150", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(time.Date(2150, time.January, 1, 0, 0, 0, 0, time.UTC)))
			t.Cleanup(func() { time.Sleep(time.Minute) }) // for the last poll of a closed store
			source := testdb.SQLitePath(t)
			f.restore(t, source, name)
			test(t, source)
		})
	})
}

// restoreEachFormat is restoreEach for a database that all formats have.
func restoreEachFormat(t *testing.T, name string, test func(t *testing.T, source string)) {
	for _, f := range formats {
		t.Run(f.String(), func(t *testing.T) { f.restoreEach(t, name, test) })
	}
}

// replay checks an exported history against the workflows that register adds.
func (f format) replay(t *testing.T, folder, id string, register func(*runtime.Worker)) {
	exported, err := os.ReadFile(f.path(folder, id+".json"))
	must(t, err)
	if err := sagatest.Replay(exported, register); err != nil {
		t.Errorf("%s: %v", f, err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func isSQLite(source string) bool { return filepath.IsAbs(source) }

// openSQL opens a database without saga, which would migrate it.
func openSQL(t *testing.T, source string) *sql.DB {
	driver := "mysql"
	if isSQLite(source) {
		driver = "sqlite"
	}
	db, err := sql.Open(driver, source)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

// column returns the rows of a query that selects one column.
func column[T any](t *testing.T, db *sql.DB, query string, args ...any) (values []T) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), query, args...)
	for must(t, err); rows.Next(); {
		var value T
		must(t, rows.Scan(&value))
		values = append(values, value)
	}
	must(t, rows.Err())
	return values
}

// codecs returns those with which the encrypted parts of all formats were stored.
func codecs(t *testing.T) []runtime.Codec {
	aes, err := codec.AESGCM(codec.Key{ID: "fixture", Secret: bytes.Repeat([]byte{1}, 32)})
	must(t, err)
	return []runtime.Codec{codec.Compress(), aes}
}

func withCodecs(t *testing.T) runtime.ClientOption { return runtime.WithCodec(codecs(t)...) }

func newWorker(t *testing.T, st *store.Store, opts ...runtime.WorkerOption) *runtime.Worker {
	return runtime.NewWorker(st, append(opts, runtime.WithLogger(slog.New(slog.NewTextHandler(t.Output(), nil))))...)
}

// run runs a worker until stop is called, or the test ends.
func run(t *testing.T, w *runtime.Worker) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = w.Run(ctx) }) // it fails if the test closes its store
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}
