package breaking

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/sagagen/saga/codegen/internal/scan"
)

// check type-checks a package from its source, with an empty interface for each generated type. Calls of generated code
// are then errors, so errors count only where they leave a stored type unknown.
//
// The generator's own loader will not do here: it leaves out function bodies, and the unexported fields that describe a
// protobuf message.
func (p *program) check(s *source) *types.Package {
	if s.types != nil {
		return s.types
	}
	s.types = types.NewPackage(s.PkgPath, s.Name)

	stubs := &ast.File{Name: ast.NewIdent(s.Name)}
	for _, g := range s.decls.Generated() {
		if g.IsType {
			stub := &ast.TypeSpec{Name: ast.NewIdent(g.Name), Type: &ast.InterfaceType{Methods: &ast.FieldList{}}}
			stubs.Decls = append(stubs.Decls, &ast.GenDecl{Tok: token.TYPE, Specs: []ast.Spec{stub}})
		}
	}
	files := append([]*ast.File{stubs}, s.files...)
	cfg := &types.Config{
		IgnoreFuncBodies: s.info == nil,
		FakeImportC:      true,
		Importer:         importer{p, s, s.neededImports()},
		Error: func(err error) {
			if e, ok := errors.AsType[types.Error](err); ok {
				p.typeErrors = append(p.typeErrors, e)
			}
		},
	}
	_ = types.NewChecker(cfg, p.fset, s.types, s.info).Files(files) // cfg.Error has seen them all
	return s.types
}

// neededImports returns the import paths that the checked parts of a package mention. Most imports serve only function
// bodies, and following them would lead through the whole program.
func (s *source) neededImports() map[string]bool {
	needed := map[string]bool{}
	for _, file := range s.files {
		qualifiers := map[string]bool{".": true}
		ast.Inspect(file, func(n ast.Node) bool {
			if selector, ok := n.(*ast.SelectorExpr); ok {
				if x, ok := selector.X.(*ast.Ident); ok {
					qualifiers[x.Name] = true
				}
			}
			_, isBody := n.(*ast.BlockStmt)
			return !isBody || s.info != nil
		})
		for _, spec := range file.Imports {
			if name, listed := s.imported(spec); listed != nil && qualifiers[name] {
				needed[listed.PkgPath] = true
			}
		}
	}
	return needed
}

// imported returns the name by which a file knows an import, and the package, which is nil if it was not found.
func (s *source) imported(spec *ast.ImportSpec) (string, *packages.Package) {
	listed := s.Imports[scan.ImportPath(spec)]
	switch {
	case listed == nil:
		return "", nil
	case spec.Name != nil && spec.Name.Name != "_":
		return spec.Name.Name, listed
	}
	return listed.Name, listed
}

type importer struct {
	program *program
	from    *source
	needed  map[string]bool
}

func (im importer) Import(path string) (*types.Package, error) {
	listed := im.from.Imports[path]
	switch {
	case path == "unsafe":
		return types.Unsafe, nil
	case listed == nil:
		return nil, errors.New("it is missing, or imports this package in turn")
	case len(listed.GoFiles) == 0 && len(listed.Errors) > 0:
		return nil, errors.New(strings.Join(strings.Fields(listed.Errors[0].Msg), " "))
	case im.needed[listed.PkgPath]:
		return im.program.check(im.program.parse(listed)), nil
	}
	empty := types.NewPackage(listed.PkgPath, listed.Name)
	empty.MarkComplete()
	return empty, nil
}

func isInvalid(t types.Type) bool { return t.Underlying() == types.Typ[types.Invalid] }

// whyInvalid explains a type at pos that does not compile. The cause is on that line, or is an import of that file.
func (p *program) whyInvalid(pos token.Pos) string {
	at := p.fset.PositionFor(pos, false)
	cause := ""
	for _, e := range p.typeErrors {
		switch where := p.fset.PositionFor(e.Pos, false); {
		case where.Filename != at.Filename:
		case where.Line == at.Line:
			return fmt.Sprintf("%s: %s", where, e.Msg)
		case cause == "" && strings.HasPrefix(e.Msg, "could not import"):
			cause = fmt.Sprintf("%s: %s", where, e.Msg)
		}
	}
	return cmp.Or(cause, fmt.Sprintf("%s: the type does not compile", at))
}
