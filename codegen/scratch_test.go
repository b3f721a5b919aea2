package codegen

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/mod/modfile"
)

const (
	sagaModule    = "github.com/sagagen/saga"
	scratchModule = "example.com/cases"

	uberMock        = "go.uber.org/mock"
	uberMockVersion = "v0.6.0"
	uberMockSums    = `go.uber.org/mock v0.6.0 h1:hyF9dfmbgIX5EfOdasqLsWD6xqpNZlXblLB/Dbnwv3Y=
go.uber.org/mock v0.6.0/go.mod h1:KiVJ4BqZJaMj4svdfmHM0AUx4NJYO8ZNpPnZn1Z+BBU=
`
)

// A module is the directory of a Go module that a test has made.
type module string

// newModule returns an empty module that depends on this checkout, with the same versions of everything else.
func newModule(tb testing.TB) module {
	tb.Helper()
	root, err := filepath.Abs("..")
	must(tb, err)
	mod, err := modfile.Parse("go.mod", []byte(module(root).read(tb, "go.mod")), nil)
	must(tb, err)
	must(tb, mod.AddModuleStmt(scratchModule))
	must(tb, mod.AddRequire(sagaModule, "v0.0.0"))
	must(tb, mod.AddReplace(sagaModule, "", root, ""))
	text, err := mod.Format()
	must(tb, err)

	m := module(tb.TempDir())
	m.write(tb, "go.mod", string(text))
	m.write(tb, "go.sum", module(root).read(tb, "go.sum"))
	return m
}

// requireUberMock adds the other mockgen, which this module's own go.mod does not have.
func (m module) requireUberMock(tb testing.TB) {
	tb.Helper()
	m.write(tb, "go.mod", m.read(tb, "go.mod")+"\nrequire "+uberMock+" "+uberMockVersion+"\n")
	m.write(tb, "go.sum", m.read(tb, "go.sum")+uberMockSums)
}

func (m module) path(name string) string { return filepath.Join(string(m), filepath.FromSlash(name)) }

func (m module) write(tb testing.TB, name, text string) {
	tb.Helper()
	must(tb, os.MkdirAll(filepath.Dir(m.path(name)), 0o777))
	must(tb, os.WriteFile(m.path(name), []byte(text), 0o666))
}

func (m module) read(tb testing.TB, name string) string {
	tb.Helper()
	text, err := os.ReadFile(m.path(name))
	must(tb, err)
	return string(text)
}

// try runs a program in the module and returns all that it printed.
func (m module) try(tb testing.TB, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(tb.Context(), program, args...)
	cmd.Dir = string(m)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (m module) run(tb testing.TB, program string, args ...string) string {
	tb.Helper()
	out, err := m.try(tb, program, args...)
	if err != nil {
		tb.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, out)
	}
	return out
}

// generateFiles returns the files for source that has no mistakes.
func generateFiles(tb testing.TB, cfg Config, patterns ...string) []File {
	tb.Helper()
	result, err := Generate(tb.Context(), cfg, patterns...)
	must(tb, err)
	if result.Diagnostics != nil {
		tb.Fatalf("unexpected diagnostics: %v", result.Diagnostics)
	}
	return result.Files
}

// regenerate brings every generated file in the module up to date.
func (m module) regenerate(tb testing.TB) {
	tb.Helper()
	for _, file := range generateFiles(tb, Config{Dir: string(m)}, "./...") {
		must(tb, file.Write())
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
