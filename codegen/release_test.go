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
