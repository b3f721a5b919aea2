package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/test/testdb"
)

const asProgram = "SAGA_EXAMPLE_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
}

// program runs main in a process of its own.
func program(t *testing.T, dir, source string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	var out, errs strings.Builder
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), asProgram+"=1", "SAGA_DB="+source)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

func wantRun(t *testing.T, dir, source, transcript string, wantStatus int, args ...string) {
	t.Helper()
	want, err := os.ReadFile(filepath.Join("testdata", transcript))
	must(t, err)
	if got, stderr, status := program(t, dir, source, args...); got != string(want) || status != wantStatus {
		t.Fatalf("exit status %d, and printed:\n%s%s\nwant status %d and:\n%s", status, got, stderr, wantStatus, want)
	}
}

func TestNextRunFinishesTheRollbackOfOneThatDied(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, source string) {
		t.Parallel()
		wantRun(t, t.TempDir(), source, "1_first.txt", 0)
		wantRun(t, t.TempDir(), source, "2_dies.txt", 3, "-die")
		wantRun(t, t.TempDir(), source, "3_finishes.txt", 0)
	})
}

func TestDefaultDatabaseIsInTheWorkingDirectory(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	wantRun(t, dir, "", "1_first.txt", 0)
	for _, name := range []string{"saga.db", "saga.db-banks"} {
		_, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
	}
}

func TestWrongDatabaseGivesOneErrorAndChangesNothing(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		"notes.txt":                    "not a saga database",
		"missing/saga.db":              "its directory does not exist",
		"app:hunter2@tcp(127.0.0.1":    "open MySQL",
		"postgres://app:hunter2@db/db": "SAGA_DB is a URL",
	} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, "notes.txt"), []byte("buy milk"), 0o666))
		stdout, stderr, status := program(t, dir, source)
		if status != 1 || stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, want) || strings.Contains(stderr, "hunter2") {
			t.Errorf("%s: exit status %d, and printed %q and %q; want one line with %q", source, status, stdout, stderr, want)
		}
		if files, err := os.ReadDir(dir); err != nil || len(files) != 1 {
			t.Errorf("%s: the directory has %v, %v", source, files, err)
		}
	}
}
