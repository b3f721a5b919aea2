package scan

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strconv"
)

// A Sentinel is a package-level variable or constant that its syntax suggests is an error.
type Sentinel struct {
	Import *ast.ImportSpec // where it comes from; nil if the file declares it
	Name   string
}

// knownToRuntime are the packages whose sentinels the runtime has without being told.
var knownToRuntime = []string{"context", "github.com/sagagen/saga/runtime"}

var errorName = regexp.MustCompile(`^[Ee]rr([^\p{Ll}]|$)`)

// Sentinels returns the sentinels that a file declares, and those of other packages that it passes to errors.Is.
// importName returns the name by which the file knows an import.
func Sentinels(file *ast.File, importName func(*ast.ImportSpec) string) []Sentinel {
	imports := fileImports{}
	for _, spec := range file.Imports {
		imports[importName(spec)] = spec
	}
	var found []Sentinel
	for _, decl := range file.Decls {
		if values, ok := decl.(*ast.GenDecl); ok {
			for _, name := range imports.declared(values) {
				found = append(found, Sentinel{Name: name})
			}
		}
		found = append(found, imports.testedFor(decl)...)
	}
	return found
}

// fileImports are a file's imports by their names.
type fileImports map[string]*ast.ImportSpec

// split returns the import and the name in an expression such as pkg.Name, or nil.
func (imports fileImports) split(expr ast.Expr) (*ast.ImportSpec, string) {
	if selector, ok := ast.Unparen(expr).(*ast.SelectorExpr); ok {
		if pkg, ok := selector.X.(*ast.Ident); ok {
			return imports[pkg.Name], selector.Sel.Name
		}
	}
	return nil, ""
}

// callee returns "errors.New" for a call of that function, whatever the file calls the package, and "" for no such call.
func (imports fileImports) callee(node ast.Node) string {
	if call, ok := node.(*ast.CallExpr); ok {
		if spec, name := imports.split(call.Fun); spec != nil {
			return ImportPath(spec) + "." + name
		}
	}
	return ""
}

// ImportPath returns the path that an import names.
func ImportPath(spec *ast.ImportSpec) string {
	path, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
	return path
}

// declared returns the names in a declaration that look like sentinels.
func (imports fileImports) declared(decl *ast.GenDecl) []string {
	var names []string
	var last *ast.ValueSpec // a constant with no value repeats the one before
	for _, spec := range decl.Specs {
		spec, ok := spec.(*ast.ValueSpec)
		if !ok {
			continue
		}
		if len(spec.Values) > 0 || decl.Tok == token.VAR {
			last = spec
		}
		for i, name := range spec.Names {
			if name.Name == "_" || last == nil || len(last.Values) != len(spec.Names) {
				continue
			}
			if imports.isSentinel(decl.Tok, name, last.Type, ast.Unparen(last.Values[i])) {
				names = append(names, name.Name)
			}
		}
	}
	return names
}

func (imports fileImports) isSentinel(kind token.Token, name *ast.Ident, typ, value ast.Expr) bool {
	if callee := imports.callee(value); callee == "errors.New" || callee == "fmt.Errorf" {
		return true
	}
	if typ != nil && types.ExprString(typ) == "error" {
		return true
	}
	if !errorName.MatchString(name.Name) {
		return false
	}
	if kind == token.CONST {
		if conversion, ok := value.(*ast.CallExpr); ok && typ == nil {
			typ = conversion.Fun
		}
		return typ != nil && types.Universe.Lookup(types.ExprString(typ)) == nil
	}
	switch value.(type) {
	case *ast.BasicLit, *ast.FuncLit:
		return typ != nil
	case *ast.CompositeLit:
		return name.IsExported() // an unexported one may hold a lock, which must not be copied
	}
	return true
}

// testedFor returns each pkg.Name that is the target of an errors.Is in a declaration.
func (imports fileImports) testedFor(decl ast.Decl) []Sentinel {
	var found []Sentinel
	for node := range ast.Preorder(decl) {
		if imports.callee(node) != "errors.Is" || len(node.(*ast.CallExpr).Args) != 2 {
			continue
		}
		target := ast.Unparen(node.(*ast.CallExpr).Args[1])
		spec, name := imports.split(target)
		if spec == nil || slices.Contains(knownToRuntime, ImportPath(spec)) {
			continue
		}
		if !mayDeclare(decl, target.(*ast.SelectorExpr).X.(*ast.Ident).Name) {
			found = append(found, Sentinel{spec, name})
		}
	}
	return found
}

// mayDeclare reports whether a declaration has a variable that hides the import of that name. An import's name only
// ever stands before a dot, so the name standing anywhere else is taken for such a variable.
func mayDeclare(decl ast.Decl, name string) bool {
	inSelector := map[*ast.Ident]bool{}
	for node := range ast.Preorder(decl) {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			x, _ := node.X.(*ast.Ident)
			inSelector[x], inSelector[node.Sel] = true, true
		case *ast.Ident:
			if node.Name == name && !inSelector[node] {
				return true
			}
		}
	}
	return false
}
