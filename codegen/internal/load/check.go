package load

import (
	"errors"
	"go/ast"
	"go/token"
	"go/types"
	"path"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/sagagen/saga/internal/lists"
)

func (prog *Program) typeError(pos token.Pos, message string) {
	prog.typeErrors = append(prog.typeErrors, types.Error{Pos: pos, Msg: message})
}

// TypeErrors returns the type errors inside a node. They matter only if a directive depends on that node.
func (prog *Program) TypeErrors(n ast.Node) []types.Error {
	from := sort.Search(len(prog.typeErrors), func(i int) bool { return prog.typeErrors[i].Pos >= n.Pos() })
	to := sort.Search(len(prog.typeErrors), func(i int) bool { return prog.typeErrors[i].Pos >= n.End() })
	return prog.typeErrors[from:max(from, to)]
}

// Syntax returns the declaration of a package-level type, or the signature of a method. It returns nil for a generated
// or a predeclared type.
func (prog *Program) Syntax(obj types.Object) ast.Node {
	p := prog.Of(obj.Pkg())
	if p == nil || !obj.Pos().IsValid() {
		return nil
	}
	if _, ok := obj.(*types.TypeName); ok {
		if spec := p.index.specs[obj.Name()]; spec != nil {
			return spec
		}
		return nil
	}
	return p.index.signatures[obj.Pos()]
}

// check type-checks the declarations that were kept, after those of the packages that they need.
func (p *Package) check() {
	if p.Types != nil {
		return
	}
	x := p.declarations()
	p.Types = types.NewPackage(p.Path, p.Name)
	p.program.byTypes[p.Types] = p

	var files []*ast.File
	for _, file := range append(slices.Clone(p.files), x.stubs) {
		// A file with nothing kept still counts for its imports, which may hold the events that a workflow lists.
		imports := lists.Map(file.Imports, func(spec *ast.ImportSpec) ast.Decl { return &ast.GenDecl{Tok: token.IMPORT, Specs: []ast.Spec{spec}} })
		files = append(files, &ast.File{
			Name:      ast.NewIdent(p.Name),
			Package:   file.Package,
			FileStart: file.FileStart,
			FileEnd:   file.FileEnd,
			Decls:     append(imports, x.kept[file]...),
		})
	}
	x.indexSignatures()

	cfg := &types.Config{
		IgnoreFuncBodies: true,
		Importer:         importer{p},
		Error: func(err error) {
			// A message that starts with a tab continues the one before.
			if e, ok := errors.AsType[types.Error](err); ok && !strings.HasPrefix(e.Msg, "\t") {
				message, _, _ := strings.Cut(e.Msg, "\n")
				p.program.typeError(e.Pos, strings.TrimSuffix(message, ":"))
			}
		},
	}
	p.checking = true
	_ = types.NewChecker(cfg, p.program.errs.Fset, p.Types, nil).Files(files) // cfg.Error has seen them all
	p.checking = false
}

func (x *index) indexSignatures() {
	x.signatures = map[token.Pos]ast.Node{}
	for decl := range x.done {
		ast.Inspect(decl, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.FuncDecl:
				x.signatures[n.Name.Pos()] = n.Type
				return false
			case *ast.Field:
				if signature, ok := n.Type.(*ast.FuncType); ok && len(n.Names) == 1 {
					x.signatures[n.Names[0].Pos()] = signature
				}
				return false
			}
			return true
		})
	}
}

type importer struct{ from *Package }

// Import never fails. A package that nothing needs, or that is missing, is empty, so that any error falls on the
// declaration that uses it.
func (im importer) Import(path string) (*types.Package, error) {
	if path == "unsafe" {
		return types.Unsafe, nil
	}
	if p := im.from.program.packages[im.from.listed.Imports[path]]; p != nil && p.index != nil && !p.checking && p.Name != "" {
		p.check()
		return p.Types, nil
	}
	empty := types.NewPackage(path, im.from.packageName(path))
	empty.MarkComplete()
	return empty, nil
}

var majorVersion = regexp.MustCompile(`[./]v[0-9]+$`)

// packageName returns the name of an imported package, or the customary one if the package was not found.
func (p *Package) packageName(importPath string) string {
	if listed := p.listed.Imports[importPath]; listed != nil && listed.Name != "" {
		return listed.Name
	}
	return path.Base(majorVersion.ReplaceAllString(importPath, ""))
}
