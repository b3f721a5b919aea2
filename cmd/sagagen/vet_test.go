package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	workflowSource = `//go:build eu

package pay

import (
	"example.com/bank"
	"example.com/bank/ids"
	"github.com/sagagen/saga/runtime"
)

//saga:workflow
func Pay(ctx runtime.Context, b bank.BankSteps) error {
	ids.Check(runtime.SideEffect(ctx, ids.New))
	return b.Debit(ctx)
}
`
	idsSource = `package ids

import "github.com/google/uuid"

func New() string { return uuid.New().String() }

func Check(id string) bool { return uuid.Validate(id) == nil }
`
	ledgerSource = `package ledger

import (
	"context"

	"example.com/bank/vault"
)

type Ledger struct{ held map[vault.Box]bool }

func (Ledger) Lock(ctx context.Context) (vault.Box, error) { return vault.Box{}, nil }

func (l Ledger) Unlock(ctx context.Context, out *vault.Box) error {
	if out != nil {
		delete(l.held, *out)
	}
	return nil
}
`
	vaultSource = `package vault

import "context"

type Box struct{ N int }

type Vault interface {
	//saga:rollback=Unlock
	Lock(ctx context.Context) (Box, error)
	Unlock(ctx context.Context, out *Box) error
}
`
)

// newWorkflowProject returns a module that depends on this checkout. Its workflow is behind the build tag eu.
func newWorkflowProject(t *testing.T) project {
	p := newProject(t)
	root, err := filepath.Abs(filepath.Join("..", ".."))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(root, name))
		if err != nil {
			t.Fatal(err)
		}
		p.write(name, string(text))
	}
	const saga = "github.com/sagagen/saga"
	if out, err := p.goCommand("mod", "edit", "-module=example.com/bank", "-require="+saga+"@v0.0.0", "-replace="+saga+"="+root); err != nil {
		t.Fatal(err, out)
	}
	p.write("pay/pay.go", workflowSource)
	p.write("ids/ids.go", idsSource)
	p.write("vault/vault.go", vaultSource)
	p.write("ledger/ledger.go", ledgerSource)
	p.sagagen(exitOK, "", "-tags=eu", "./...")
	return p
}

func (p project) goCommand(args ...string) (string, error) {
	cmd := exec.CommandContext(p.Context(), "go", args...)
	cmd.Dir = p.dir
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestVetFindsTheSameAloneAndUnderGoVet(t *testing.T) {
	tool := filepath.Join(t.TempDir(), "sagagen")
	if out, err := (project{t, "."}).goCommand("build", "-o", tool, "."); err != nil {
		t.Fatal(err, out)
	}
	p := newWorkflowProject(t)
	expect := func(findings ...string) {
		t.Helper()
		for _, args := range [][]string{{tool, "vet"}, {"go", "vet", "-vettool=" + tool}} {
			cmd := exec.CommandContext(t.Context(), args[0], append(args[1:], "-tags=eu", "./...")...)
			cmd.Dir = p.dir
			out, err := cmd.CombinedOutput()
			ok := (err == nil) == (findings == nil) && strings.Count(string(out), ";") == len(findings)
			for _, finding := range findings {
				ok = ok && strings.Contains(filepath.ToSlash(string(out)), finding)
			}
			if !ok {
				t.Errorf("%q ended with %v, want the findings %q; it said:\n%s", args, err, findings, out)
			}
		}
	}
	expect()

	p.write("pay/pay.go", strings.Replace(workflowSource, "runtime.SideEffect(ctx, ids.New)", "ids.New()", 1))
	p.write("ledger/ledger.go", strings.Replace(ledgerSource, "out != nil", "l.held != nil", 1))
	p.write("bank.go", strings.Replace(source, "retries=1", "retries=2", 1))
	expect(
		"pay/pay.go:13:12: in workflow code, ids.New → uuid.New → ",
		"ledger/ledger.go:15:19: rollback Unlock uses out",
		"saga_gen.go:1:1: saga_gen.go does not match",
	)
}

func TestVetSaysWhyItCannotReadTheCode(t *testing.T) {
	p := newWorkflowProject(t)
	p.sagagen(exitUsage, "sagagen: flag provided but not defined: -x\nUsage: sagagen vet", "vet", "-x")
	p.write("ids/ids.go", "package ids\n\nvar _ int = \"\"\n")
	p.sagagen(exitFailure, "sagagen: the code does not compile:\n"+filepath.Join(p.dir, "ids", "ids.go")+":3:13: ", "vet", "./ids")
	p.write("bank.go", strings.Replace(source, "retries=1", "timeout=1", 1))
	p.sagagen(exitFailure, "bank.go:6:14: timeout=1: the duration has no unit", "vet")
}
