package sqlite_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/store/sqlite"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run runs SQL on a file as another application would.
func run(t *testing.T, path, script string) {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	must(t, err)
	_, err = db.Exec(script)
	must(t, errors.Join(err, db.Close()))
}

func contents(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	must(t, err)
	files := map[string]string{}
	for _, e := range entries {
		data, _ := os.ReadFile(filepath.Join(dir, e.Name())) // a directory counts as empty
		files[e.Name()] = string(data)
	}
	return files
}

func TestWrongFileGivesOneClearErrorAndChangesNothing(t *testing.T) {
	write := func(data string) func(*testing.T, string) {
		return func(t *testing.T, path string) { must(t, os.WriteFile(path, []byte(data), 0o600)) }
	}
	script := func(script string) func(*testing.T, string) {
		return func(t *testing.T, path string) { run(t, path, script) }
	}
	nothing := func(*testing.T, string) {}
	noMigration := []sqlite.Option{sqlite.WithoutMigration()}
	for name, c := range map[string]struct {
		create func(t *testing.T, path string)
		suffix string
		opts   []sqlite.Option
		want   string
	}{
		"garbage":         {create: write(string(storagetest.Noise(9000))), want: "not a saga database"},
		"a line":          {create: write("hello\n"), want: "not a saga database"},
		"a byte":          {create: write("\n"), want: "not a saga database"},
		"another's":       {create: script("CREATE TABLE t (x)"), want: "another application's"},
		"another's WAL":   {create: script("PRAGMA journal_mode=WAL; CREATE TABLE t (x)"), want: "another application's"},
		"another's empty": {create: script("PRAGMA application_id=7"), want: "another application's"},
		"newer": {
			create: script(sqlite.MigrationScript(0) + "INSERT INTO saga_schema VALUES (999)"),
			want:   "version 999, and this program knows only up to version 2;",
		},
		"a directory":         {create: func(t *testing.T, path string) { must(t, os.Mkdir(path, 0o700)) }, want: "not a regular file"},
		"no directory":        {create: nothing, suffix: "/saga.db", want: "directory does not exist"},
		"a DSN":               {create: nothing, suffix: ":hunter2@tcp(db)/bank", want: ":***@tcp(db)/bank"},
		"missing, unmigrated": {create: nothing, opts: noMigration, want: "no such file"},
		"empty, unmigrated":   {create: write(""), opts: noMigration, want: "no saga schema"},
	} {
		t.Run(name, func(t *testing.T) {
			path := testdb.SQLitePath(t)
			c.create(t, path)
			before := contents(t, filepath.Dir(path))
			_, err := sqlite.Open(t.Context(), path+c.suffix, c.opts...)
			if text := fmt.Sprint(err); !strings.Contains(text, c.want) || !strings.Contains(text, "saga.db") ||
				strings.Contains(text, "hunter2") || strings.Contains(text, "\n") {
				t.Errorf("got %q, want one line with the file's name and %q", text, c.want)
			}
			if !maps.Equal(contents(t, filepath.Dir(path)), before) {
				t.Error("the directory has changed")
			}
		})
	}
}

func TestNamesThatSQLiteWouldKeepInMemoryAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{"", ":memory:"} {
		if _, err := sqlite.Open(t.Context(), path); !strings.Contains(fmt.Sprint(err), "not the name of a file") {
			t.Errorf("%q: %v", path, err)
		}
	}
}

func TestPathIsTakenLiterally(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such file names")
	}
	for _, name := range []string{"a b.db", "a?mode=memory", "a#b", "100%", "%41", "file:a", "é&+=;.db"} {
		t.Chdir(t.TempDir())
		f := open(t, name)
		f.Start("a", storage.Keep)
		must(t, f.Store.Close())
		if files := contents(t, "."); len(files) != 1 || files[name] == "" {
			t.Errorf("%q is not the only file", name)
		}
		st, err := sqlite.Open(t.Context(), name, sqlite.WithoutMigration())
		must(t, err)
		f.Store = hub.StoreForTest((*hub.Handle)(st))
		f.History("a", storagetest.Creation("a").Data)
		must(t, st.Close())
	}
}

func TestWriterWaitsForAnotherProcessUntilItsContextEnds(t *testing.T) {
	path := testdb.SQLitePath(t)
	f := open(t, path)
	db, err := sql.Open("sqlite", path+"?_txlock=immediate")
	must(t, err)
	defer db.Close() //nolint:errcheck // it writes nothing
	tx, err := db.Begin()
	must(t, err)

	f.History("a")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := f.Store.Write(ctx, []storage.Write{storagetest.Creation("a")}); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want the context's error", err)
	}
	must(t, tx.Rollback())
	f.Start("a", storage.Keep)
}

func TestProcessesCreateAndShareOneFile(t *testing.T) {
	const variable, processes, sends = "SAGA_TEST_SHARED_FILE", 3, 50
	if path := os.Getenv(variable); path != "" {
		f := open(t, path)
		_, err := f.Store.Write(t.Context(), []storage.Write{storagetest.Creation("a")})
		must(t, err)
		for range sends {
			f.Send(storage.Message{ID: "a"}, nil)
			f.Row("a")
		}
		return
	}
	path := testdb.SQLitePath(t)
	ended := make(chan error)
	for range processes {
		go func() {
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			child.Env = append(os.Environ(), variable+"="+path)
			out, err := child.CombinedOutput()
			if err != nil {
				err = fmt.Errorf("%w: %s", err, out)
			}
			ended <- err
		}()
	}
	for range processes {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	}
	open(t, path).Inbox("a", make([][]byte, processes*sends)...)
}
