package codegen

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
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

	// The go command runs once, on a file that has every import. Each input then takes that file's place.
	m := newModule(f)
	m.write(f, "p/p.go", "package p\nimport (\n_ \""+strings.Join(fuzzImports, "\"\n_ \"")+"\"\n)\n")
	roots, err := load.List(f.Context(), m.path("p"), nil, nil, []string{"."})
	must(f, err)
	compiled, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes, Dir: string(m)}, fuzzImports...)
	must(f, err)
	imports := typesByPath{}
	for _, p := range compiled {
		imports[p.PkgPath] = p.Types
	}

	f.Fuzz(func(t *testing.T, source string) {
		m.write(t, "p/p.go", source)
		if file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.PackageClauseOnly); err == nil {
			roots[0].Name = file.Name.Name
		}
		result, err := generate(roots, m.path("p"))
		must(t, err)
		if result.Diagnostics != nil || result.Files[0].Content == nil {
			return
		}
		output := string(result.Files[0].Content)
		if errs := imports.check(t, source, output); len(errs["source.go"]) == 0 && len(errs["output.go"]) > 0 {
			t.Fatalf("the output does not compile: %v\n%s", errs, output)
		}
	})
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
