package annotations

import (
	"errors"
	"go/ast"
	goparser "go/parser"
	"slices"
	"strings"
)

// A Type is the value of reply= or state=. It is spelled as in Go, with no spaces: a name such as Cart, shop.Cart or
// Page[Order], a pointer, slice or map of such types, or struct{}.
type Type string

// Name returns the name of the type, or of the type that it points to, without its package and its type arguments.
// It returns "" for a type that has no name.
func (t Type) Name() string {
	name, _, _ := strings.Cut(strings.TrimPrefix(string(t), "*"), "[")
	if !isQualifiedName(name) {
		return ""
	}
	return name[strings.Index(name, ".")+1:]
}

func parseType(s string) (Type, error) {
	expr, err := goparser.ParseExpr(s)
	if err != nil || !isType(expr) {
		return "", errors.New("want a type such as Cart, *pb.Cart, []Item or Page[Order]; for any other, declare an alias and name that")
	}
	return Type(s), nil
}

// parseState refuses a type that has no name, since the generated names are made from it.
func parseState(s string) (Type, error) {
	t, err := parseType(s)
	if err == nil && t.Name() == "" {
		return "", errors.New("the generated functions are named after the type, and this one has no name; declare a type or an alias, and name that")
	}
	return t, err
}

func isType(expr ast.Expr) bool {
	switch e := expr.(type) {
	case *ast.StarExpr:
		return isType(e.X)
	case *ast.ArrayType:
		return e.Len == nil && isType(e.Elt)
	case *ast.MapType:
		return isType(e.Key) && isType(e.Value)
	case *ast.StructType:
		return e.Fields.NumFields() == 0
	case *ast.IndexExpr:
		return isTypeName(e.X) && isType(e.Index)
	case *ast.IndexListExpr:
		return isTypeName(e.X) && !slices.ContainsFunc(e.Indices, func(arg ast.Expr) bool { return !isType(arg) })
	}
	return isTypeName(expr)
}

func isTypeName(expr ast.Expr) bool {
	if selector, ok := expr.(*ast.SelectorExpr); ok {
		expr = selector.X
	}
	name, ok := expr.(*ast.Ident)
	return ok && isName(name.Name)
}
