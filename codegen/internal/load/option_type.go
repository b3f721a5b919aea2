package load

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/types"
	"maps"
	"slices"

	"github.com/sagagen/saga/annotations"
	"github.com/sagagen/saga/codegen/internal/scan"
)

// The types that options name are resolved here and not by the type checker, because a file may import a package as _ for
// the sake of a directive alone.

// keepType marks as needed the declarations that an option in file names. An option that was not given names none.
func (p *Package) keepType(file *ast.File, t annotations.Type) {
	expr, err := parser.ParseExpr(string(t))
	if err != nil {
		return
	}
	ast.Inspect(expr, func(n ast.Node) bool {
		qualifier, name := splitSyntax(n)
		if name == "" {
			return true
		}
		if home := p.home(file, qualifier, name); home != nil {
			home.keep(name)
		}
		return false
	})
}

// splitSyntax takes Name or qualifier.Name apart. The name is empty for any other node.
func splitSyntax(n ast.Node) (qualifier, name string) {
	switch n := n.(type) {
	case *ast.Ident:
		return "", n.Name
	case *ast.SelectorExpr:
		return types.ExprString(n.X), n.Sel.Name
	}
	return "", ""
}

// home returns the package in which file finds a name, or nil if it imports none under that qualifier.
func (p *Package) home(file *ast.File, qualifier, name string) *Package {
	if qualifier != "" {
		return p.qualified(file, qualifier)
	}
	for _, candidate := range append([]*Package{p}, p.dotImports(file)...) {
		if candidate.declarations().byName[name] != nil {
			return candidate
		}
	}
	return p
}

// Type returns the type that an option in one of the package's files names. The error says what is wrong with it, and how to
// put that right.
func (p *Package) Type(file *ast.File, t annotations.Type) (types.Type, error) {
	return ResolveType(t, func(qualifier, name string) (*types.TypeName, error) { return p.lookupType(file, qualifier, name) })
}

// ResolveType returns the type that an option spells, given a way to look up the names in it.
func ResolveType(t annotations.Type, lookup func(qualifier, name string) (*types.TypeName, error)) (types.Type, error) {
	expr, err := parser.ParseExpr(string(t))
	if err != nil {
		return nil, err
	}
	return typeResolver{lookup}.resolve(expr)
}

// A typeResolver builds the types that the expressions of [annotations.Type] stand for.
type typeResolver struct {
	lookup func(qualifier, name string) (*types.TypeName, error)
}

func (r typeResolver) resolve(expr ast.Expr) (types.Type, error) {
	var parts []ast.Expr
	var build func(parts []types.Type) (types.Type, error)
	switch e := expr.(type) {
	case *ast.StructType:
		return types.NewStruct(nil, nil), nil
	case *ast.StarExpr:
		parts, build = []ast.Expr{e.X}, func(t []types.Type) (types.Type, error) { return types.NewPointer(t[0]), nil }
	case *ast.ArrayType:
		parts, build = []ast.Expr{e.Elt}, func(t []types.Type) (types.Type, error) { return types.NewSlice(t[0]), nil }
	case *ast.MapType:
		parts, build = []ast.Expr{e.Key, e.Value}, func(t []types.Type) (types.Type, error) { return mapOf(t[0], t[1]) }
	case *ast.IndexExpr:
		parts, build = []ast.Expr{e.Index}, func(args []types.Type) (types.Type, error) { return r.named(e.X, args) }
	case *ast.IndexListExpr:
		parts, build = e.Indices, func(args []types.Type) (types.Type, error) { return r.named(e.X, args) }
	default:
		return r.named(expr, nil)
	}

	resolved := make([]types.Type, len(parts))
	for i, part := range parts {
		var err error
		if resolved[i], err = r.resolve(part); err != nil {
			return nil, err
		}
	}
	return build(resolved)
}

func mapOf(key, value types.Type) (types.Type, error) {
	if !types.Comparable(key) {
		return nil, errors.New("the map's keys cannot be compared; use a string or an integer")
	}
	return types.NewMap(key, value), nil
}

// named returns the type of a name, instantiated if it has type parameters.
func (r typeResolver) named(name ast.Expr, args []types.Type) (types.Type, error) {
	obj, err := r.lookup(splitSyntax(name))
	if err != nil {
		return nil, err
	}
	if iface, ok := obj.Type().Underlying().(*types.Interface); ok && !iface.IsMethodSet() {
		return nil, fmt.Errorf("%s is a type constraint, so it has no values; name a concrete type", obj.Name())
	}
	params := 0
	if generic, ok := obj.Type().(interface{ TypeParams() *types.TypeParamList }); ok {
		params = generic.TypeParams().Len()
	}
	switch {
	case params != len(args):
		return nil, fmt.Errorf("the number of type arguments of %s must be %d, not %d; write it as Go code would", obj.Name(), params, len(args))
	case params == 0:
		return obj.Type(), nil
	}
	instance, err := types.Instantiate(nil, obj.Type(), args, true)
	if err != nil {
		return nil, fmt.Errorf("%w; give %s other type arguments", err, obj.Name())
	}
	return instance, nil
}

func (p *Package) lookupType(file *ast.File, qualifier, name string) (*types.TypeName, error) {
	home := p.home(file, qualifier, name)
	if home == nil {
		return nil, fmt.Errorf("this file imports no package %s; import it, if only as _", qualifier)
	}
	var obj types.Object
	if home.Types != nil {
		obj = home.Types.Scope().Lookup(name)
	}
	if obj == nil && qualifier == "" {
		obj = types.Universe.Lookup(name)
	}
	if typeName, ok := obj.(*types.TypeName); ok {
		return typeName, nil
	}
	hint := scan.DidYouMean(name, slices.Sorted(maps.Keys(home.declarations().specs)))
	return nil, fmt.Errorf("package %s declares no type %s%s", cmp.Or(qualifier, home.Name), name, cmp.Or(hint, "; declare it, or name another"))
}
