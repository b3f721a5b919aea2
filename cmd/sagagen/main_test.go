package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const source = `package bank

import "context"

type Bank interface {
	//saga:step retries=1
	Debit(ctx context.Context) error
}
`

// A project is the directory of a module that a test runs sagagen in.
type project struct {
	*testing.T
	dir string
}

func newProject(t *testing.T) project {
	p := project{t, t.TempDir()}
	p.write("go.mod", "module example.com/bank\n\ngo 1.26.0\n")
	p.write("bank.go", source)
	return p
}

func (p project) write(name, text string) {
	p.Helper()
	path := filepath.Join(p.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		p.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		p.Fatal(err)
	}
}

// output returns "" if nothing has been generated.
func (p project) output() string {
	text, _ := os.ReadFile(filepath.Join(p.dir, "saga_gen.go"))
	return string(text)
}

// sagagen runs the command, checks its exit status and the start of its standard error, and returns its standard output.
func (p project) sagagen(wantStatus int, wantStderr string, args ...string) string {
	p.Helper()
	var stdout, stderr strings.Builder
	status := run(p.Context(), invocation{args, p.dir, &stdout, &stderr})
	if status != wantStatus || !strings.HasPrefix(stderr.String(), wantStderr) || wantStderr == "" && stderr.Len() > 0 {
		p.Fatalf("sagagen %q exited with %d and said %q; want %d and %q", args, status, stderr.String(), wantStatus, wantStderr)
	}
	return stdout.String()
}

func TestCheckReportsStaleOutputAndWritesNothing(t *testing.T) {
	const stale = "sagagen: saga_gen.go is out of date"
	p := newProject(t)
	p.sagagen(exitFailure, stale, "-check")
	if p.output() != "" {
		t.Fatal("-check wrote a file")
	}

	p.sagagen(exitOK, "")
	p.sagagen(exitOK, "", "-check")
	before := p.output()

	for _, changed := range []string{strings.Replace(source, "retries=1", "retries=2", 1), "package bank\n"} {
		p.write("bank.go", changed)
		p.sagagen(exitFailure, stale, "-check", "./...")
		if p.output() != before {
			t.Fatal("-check changed the file")
		}
	}
}

func TestAMistakeInAnyPackageWritesNothing(t *testing.T) {
	p := newProject(t)
	p.write("mail/mail.go", strings.Replace(source, "retries=1", "timeout=1", 1))
	p.sagagen(exitFailure, filepath.Join("mail", "mail.go")+":6:14: timeout=1: the duration has no unit", "./...")
	if p.output() != "" {
		t.Error("a file was written")
	}
}

func TestTagsChooseFiles(t *testing.T) {
	p := newProject(t)
	p.write("bank.go", "//go:build eu && premium\n\n"+source)
	p.sagagen(exitFailure, "bank.go:8:2: Bank.Debit has a directive, but this build leaves its file out")
	p.sagagen(exitOK, "", "-tags", "eu,premium")
	if !strings.Contains(p.output(), "\n//go:build eu && premium\n") {
		t.Errorf("the output lacks its source's constraint:\n%s", p.output())
	}
}

func TestCommandLine(t *testing.T) {
	p := newProject(t)
	if help := p.sagagen(exitOK, "", "-h"); !strings.HasPrefix(help, "Usage: sagagen") || !strings.Contains(help, "-tags list") {
		t.Errorf("-h printed %q", help)
	}
	p.sagagen(exitUsage, "sagagen: flag provided but not defined: -chek\nUsage:", "-chek")
	p.sagagen(exitUsage, "sagagen: -check comes after a package", ".", "-check")
	p.sagagen(exitFailure, "sagagen: ", "./missing")
	if p.output() != "" {
		t.Error("a file was written")
	}
}

func TestOutsideAModule(t *testing.T) {
	p := project{t, t.TempDir()}
	p.write("bank.go", source)
	p.sagagen(exitFailure, "sagagen: listing packages: go: go.mod file not found")
}
