package codegen

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
)

// TestSourceWithNoNewOptionKeepsItsSignatures compares the output of the good cases, which TestGolden holds the generator
// to, with what the first release generated from the same sources. Users have fakes of the interfaces, so those must be
// the same. Functions may be added.
func TestSourceWithNoNewOptionKeepsItsSignatures(t *testing.T) {
	release, err := txtar.ParseFile("testdata/release.txtar")
	must(t, err)
	generated := map[string][]byte{}
	for _, c := range goldenCases(t, "good") {
		for _, f := range c.expectations() {
			generated[path.Join(c.name, f.Name)] = f.Data
		}
	}
	if len(release.Files) == 0 {
		t.Fatal("the release has no files")
	}
	for _, f := range release.Files {
		now := signatures(t, generated[f.Name])
		for then := range strings.Lines(string(f.Data)) {
			if !slices.Contains(now, strings.TrimSpace(then)) {
				t.Errorf("%s has lost or changed this:\n%s", f.Name, then)
			}
		}
	}
}

// A dependency may be in a module that its owner has not generated again, so new code must name nothing that the release's lacks.
func TestNewCodeCompilesAgainstAPackageThatTheReleaseGenerated(t *testing.T) {
	t.Parallel()
	m, released := newModule(t), module("../internal/compat/testdata/v1")
	for _, name := range []string{"flow/flow.go", "flow/saga_gen.go"} {
		m.write(t, name, released.read(t, name))
	}
	m.write(t, "pay/pay.go", `package pay

import (
	"example.com/cases/flow"
	"github.com/sagagen/saga/runtime"
)

//saga:workflow versions=pinned events=flow.Approval
func Pay(ctx runtime.Context, bank flow.BankSteps, transfer flow.TransferWorkflow) error { return nil }

var _ func(*runtime.Worker, flow.BankHandlers) = RegisterPay
`)
	for _, file := range generateFiles(t, Config{Dir: string(m)}, "./pay") {
		must(t, file.Write())
	}
	m.run(t, "go", "build", "./...")
}

// signatures spells each interface and each function of a file on one line.
func signatures(t *testing.T, source []byte) (lines []string) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
	must(t, err)
	for n := range ast.Preorder(file) {
		switch n := n.(type) {
		case *ast.FuncDecl:
			if n.Recv == nil {
				lines = append(lines, n.Name.Name+" "+types.ExprString(n.Type))
			}
		case *ast.TypeSpec:
			if _, ok := n.Type.(*ast.InterfaceType); ok {
				lines = append(lines, n.Name.Name+" "+types.ExprString(n.Type))
			}
		}
	}
	return lines
}
