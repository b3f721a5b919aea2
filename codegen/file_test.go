package codegen

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/sagagen/saga/codegen/internal/emit"
)

const generated = emit.Header + "\n\npackage bank\n"

func TestWriteLeavesUnchangedOutputAlone(t *testing.T) {
	for _, onDisk := range []string{generated, strings.ReplaceAll(generated, "\n", "\r\n")} {
		m := module(t.TempDir())
		m.write(t, "saga_gen.go", onDisk)
		before, err := os.Stat(m.path("saga_gen.go"))
		must(t, err)
		must(t, File{m.path("saga_gen.go"), []byte(generated)}.Write())
		after, err := os.Stat(m.path("saga_gen.go"))
		must(t, err)
		if !os.SameFile(before, after) || !before.ModTime().Equal(after.ModTime()) {
			t.Errorf("%q was written again", onDisk)
		}
	}
}

func TestWriteReplacesTheFileWhole(t *testing.T) {
	m := module(t.TempDir())
	m.write(t, "saga_gen.go", "old")
	must(t, os.Link(m.path("saga_gen.go"), m.path("reader"))) // stands for someone who has the old file open
	must(t, File{m.path("saga_gen.go"), []byte(generated)}.Write())

	if got, reader := m.read(t, "saga_gen.go"), m.read(t, "reader"); got != generated || reader != "old" {
		t.Errorf("the file holds %q, and its earlier reader sees %q", got, reader)
	}
	if entries, _ := os.ReadDir(string(m)); len(entries) != 2 {
		t.Errorf("something was left behind: %v", entries)
	}
}

func TestOutputGoesWithTheLastDirective(t *testing.T) {
	m := newModule(t)
	m.write(t, "bank/bank.go", oneStep)
	m.write(t, "own/saga_gen.go", "package own\n")
	m.regenerate(t)
	if !strings.Contains(m.read(t, "bank/saga_gen.go"), "BankSteps") {
		t.Fatal("nothing was generated")
	}

	m.write(t, "bank/bank.go", strings.Replace(oneStep, "//saga:step\n", "", 1))
	m.regenerate(t)
	if _, err := os.Stat(m.path("bank/saga_gen.go")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the output is still there: %v", err)
	}
	if got := m.read(t, "own/saga_gen.go"); got != "package own\n" {
		t.Errorf("a file that sagagen did not write now holds %q", got)
	}
}
