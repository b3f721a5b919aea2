package imports

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const module = "github.com/sagagen/saga/"

var repository = os.DirFS("../../..")

func within(pkg, root string) bool { return pkg == root || strings.HasPrefix(pkg, root+"/") }

func matches(pattern, pkg string) bool {
	root, isTree := strings.CutSuffix(pattern, "/...")
	return pkg == root || isTree && within(pkg, root)
}

// layerOf returns the index of a package's layer, or -1. A package's own path goes before any pattern with /... in it.
func layerOf(pkg string) int {
	index, longest := -1, ""
	for i, l := range layers {
		for _, pattern := range l.packages {
			if pattern == pkg {
				return i
			}
			if matches(pattern, pkg) && len(pattern) > len(longest) {
				index, longest = i, pattern
			}
		}
	}
	return index
}

// sources parses the module's Go files for every platform, and returns them by name. It leaves out tests and other modules.
func sources(t *testing.T, files fs.FS) map[string]*ast.File {
	t.Helper()
	parsed := map[string]*ast.File{}
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			_, err := fs.Stat(files, path.Join(name, "go.mod"))
			if isModule := err == nil; isModule || entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".") {
				return fs.SkipDir
			}
			return nil
		}
		if path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		text, err := fs.ReadFile(files, name)
		if err == nil {
			parsed[name], err = parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// violations returns a sentence for each thing in a file that the layers forbid.
func violations(name string, file *ast.File) (found []string) {
	own := layerOf(path.Dir(name))
	if own < 0 {
		return []string{fmt.Sprintf("%s is in no layer; add its package to internal/test/imports/layers_test.go", name)}
	}
	for _, spec := range file.Imports {
		imported := strings.Trim(spec.Path.Value, "\"`")
		if pkg, ours := strings.CutPrefix(imported, module); ours && layerOf(pkg) > own {
			found = append(found, fmt.Sprintf("%s, in the layer %q, imports %s from the higher layer %q",
				name, layers[own].name, pkg, layers[layerOf(pkg)].name))
		}
		doesIO := slices.ContainsFunc(inputOutput, func(root string) bool { return within(imported, root) })
		if layers[own].pure && doesIO && (spec.Name != nil || !usesOnlyHarmless(file, path.Base(imported))) {
			found = append(found, fmt.Sprintf("%s imports %s, but the layer %q must do no I/O", name, imported, layers[own].name))
		}
	}
	return found
}

// usesOnlyHarmless reports whether a file uses the package, and only for names that are listed as harmless.
func usesOnlyHarmless(file *ast.File, pkg string) bool {
	used := false
	for node := range ast.Preorder(file) {
		selector, ok := node.(*ast.SelectorExpr)
		if !ok {
			continue
		}
		if qualifier, ok := selector.X.(*ast.Ident); ok && qualifier.Name == pkg {
			if !slices.Contains(harmless, pkg+"."+selector.Sel.Name) {
				return false
			}
			used = true
		}
	}
	return used
}

func TestPackagesImportOnlyWhatTheirLayerAllows(t *testing.T) {
	for name, file := range sources(t, repository) {
		for _, violation := range violations(name, file) {
			t.Error(violation)
		}
	}
}

func TestLayersListOnlyPackagesThatExist(t *testing.T) {
	var packages []string
	for name := range sources(t, repository) {
		packages = append(packages, path.Dir(name))
	}
	for _, l := range layers {
		for _, pattern := range l.packages {
			if !slices.ContainsFunc(packages, func(pkg string) bool { return matches(pattern, pkg) }) {
				t.Errorf("the layer %q lists %s, which matches no package", l.name, pattern)
			}
		}
	}
}

func TestEachKindOfViolationIsFound(t *testing.T) {
	ours := func(pkg string) string { return fmt.Sprintf("import %q", module+pkg) }
	for _, c := range []struct{ file, source, want string }{
		{"internal/worker/a.go", ours("runtime"), `higher layer "runtime"`},
		{"internal/worker/part/a.go", ours("internal/worker"), `higher layer "worker"`},
		{"internal/storage/a.go", ours("internal/storage/hub"), `higher layer "storage"`},
		{"cmd/saga/a.go", ours("internal/test/rig"), `higher layer "tests"`},
		{"store/mysql/a.go", ours("internal/storage/storagetest"), `higher layer "tests"`},
		{"internal/engine/a.go", ours("internal/storage"), "higher layer"},
		{"internal/engine/a.go", ours("internal/worker/part"), "higher layer"},
		{"internal/history/a.go", ours("internal/engine"), "higher layer"},
		{"internal/engine/a_windows.go", `import "net/http"; var _ = http.Get`, "no I/O"},
		{"internal/history/a.go", `import "database/sql"; var _ sql.DB`, "no I/O"},
		{"internal/history/a.go", `import "os"; var _, _ = os.ErrDeadlineExceeded, os.Open`, "no I/O"},
		{"internal/payload/a.go", `import system "os"; var _ = system.Open`, "no I/O"},
		{"internal/novel/a.go", "", "in no layer"},

		{"internal/history/a.go", `import "os"; var _ = os.ErrDeadlineExceeded`, ""},
		{"internal/worker/a.go", ours("internal/worker/part"), ""},
		{"internal/worker/part/a.go", ours("internal/engine"), ""},
		{"internal/engine/a_test.go", ours("internal/test/rig"), ""},
	} {
		var got string
		for name, file := range sources(t, fstest.MapFS{c.file: {Data: []byte("package p; " + c.source)}}) {
			got = strings.Join(violations(name, file), "\n")
		}
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s with %s: got %q, want %q", c.file, c.source, got, c.want)
		}
	}
}
