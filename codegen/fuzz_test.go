package codegen

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/sagagen/saga/codegen/internal/load"
)

// fuzzImports are the packages that fuzzed source can import.
var fuzzImports = []string{"context", "encoding/json", "io", "math/big", "net/netip", "reflect", "time", "unsafe", sagaModule + "/runtime", sagaModule + "/runtime/gen"}

// FuzzGenerate holds the generator to two promises: it never panics, and if it accepts a package in which nothing is
// wrong but the lack of generated code, the package then compiles.
func FuzzGenerate(f *testing.F) {
	for _, c := range append(goldenCases(f, "good"), goldenCases(f, "bad")...) {
		if sources := c.sources(); len(sources) == 1 {
			f.Add(string(sources[0].Data))
		}
	}

	bench := newWorkbench(f)
	f.Fuzz(func(t *testing.T, source string) { bench.generate(t, source) })
}

// TestAnyNameInAnyRole gives each part of a package, in turn, the unexported names that its generated code has.
func TestAnyNameInAnyRole(t *testing.T) {
	t.Parallel()
	const source = `package p
import (. "context"; saga "github.com/sagagen/saga/runtime")
type PAYLOAD struct{ N int }
type State = PAYLOAD
//saga:event
//saga:rollback=Bank.Revoke
type EVENT struct{}
type Bank interface {
	//saga:rollback=Undo
	Do(_ Context, PARAMETER int, _ PAYLOAD) (PAYLOAD, error)
	Undo(_ Context, _ int, _ PAYLOAD, PARAMETER *PAYLOAD, _ error) error
	Revoke(Context, *EVENT) error
}
//saga:event reply=PAYLOAD key=Key validate=Check
type Ask struct{ Key KEY }
type KEY string
func (*Ask) Check() error { return nil }
//saga:workflow events=EVENT,Ask state=State
func WORKFLOW(_ saga.Context, PARAMETER BankSteps, INPUT PAYLOAD) (_ PAYLOAD, _ error) { return }
`
	bench := newWorkbench(t)
	code := regexp.MustCompile(`//.*|".*"`).ReplaceAllString(bench.generate(t, source), "")
	names := regexp.MustCompile(`\b([a-z]+|bank\w+)\b`).FindAllString(code, -1)
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return token.IsKeyword(name) || types.Universe.Lookup(name) != nil
	})
	if len(names) < 20 {
		t.Fatalf("only these names were found: %v", names)
	}

	// The names move through the roles together, which takes one run for each name and not one for each pair.
	for i := range names {
		renamed := source
		for j, role := range []string{"PAYLOAD", "EVENT", "WORKFLOW", "PARAMETER", "INPUT", "KEY"} {
			renamed = strings.ReplaceAll(renamed, role, names[(i+j)%len(names)])
		}
		if bench.generate(t, renamed) == "" {
			t.Errorf("this was refused:\n%s", renamed)
		}
	}
}

// A workbench generates and type-checks one-file packages without running the go command for each. It lists a file that
// has every import, and each source then takes that file's place.
type workbench struct {
	module  module
	roots   []*packages.Package
	imports typesByPath
}

func newWorkbench(tb testing.TB) workbench {
	m := newModule(tb)
	m.write(tb, "p/p.go", "package p\nimport (\n_ \""+strings.Join(fuzzImports, "\"\n_ \"")+"\"\n)\n")
	roots, err := load.List(tb.Context(), m.path("p"), nil, nil, []string{"."})
	must(tb, err)
	compiled, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes, Dir: string(m)}, fuzzImports...)
	must(tb, err)
	imports := typesByPath{}
	for _, p := range compiled {
		imports[p.PkgPath] = p.Types
	}
	return workbench{m, roots, imports}
}

// generate returns the output, or "" if there is none. It fails the test if the output alone keeps the package from
// compiling.
func (b workbench) generate(t *testing.T, source string) string {
	b.module.write(t, "p/p.go", source)
	if file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.PackageClauseOnly); err == nil {
		b.roots[0].Name = file.Name.Name
	}
	result, err := generate(b.roots, b.module.path("p"))
	must(t, err)
	if result.Diagnostics != nil || result.Files[0].Content == nil {
		return ""
	}
	output := string(result.Files[0].Content)
	if errs := b.imports.check(t, source, output); len(errs["source.go"]) == 0 && len(errs["output.go"]) > 0 {
		t.Fatalf("the output does not compile: %v\n%s\n%s", errs, source, output)
	}
	return output
}

type typesByPath map[string]*types.Package

func (imports typesByPath) Import(path string) (*types.Package, error) {
	if imports[path] == nil {
		return nil, types.Error{Msg: "not one of fuzzImports", Fset: token.NewFileSet()}
	}
	return imports[path], nil
}

// check type-checks source and output as one package, and returns the errors by file name. The output comes second, so
// that a name that both declare is its error.
func (imports typesByPath) check(t *testing.T, source, output string) map[string][]error {
	fset := token.NewFileSet()
	sourceFile, err := parser.ParseFile(fset, "source.go", source, 0)
	must(t, err)
	outputFile, err := parser.ParseFile(fset, "output.go", output, 0)
	must(t, err)

	errs := map[string][]error{}
	cfg := types.Config{Importer: imports, Error: func(err error) {
		if e := err.(types.Error); !strings.HasPrefix(e.Msg, "\t") { //nolint:errorlint // go/types documents the dynamic type
			name := filepath.Base(fset.PositionFor(e.Pos, false).Filename)
			errs[name] = append(errs[name], err)
		}
	}}
	_, _ = cfg.Check(scratchModule+"/p", fset, []*ast.File{sourceFile, outputFile}, nil) // cfg.Error has seen them all
	return errs
}
