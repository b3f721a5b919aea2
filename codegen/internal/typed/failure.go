package typed

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/sagagen/saga/codegen/internal/gotype"
)

// IsError reports whether t is the type error.
func IsError(t types.Type) bool {
	return t != nil && types.Identical(t, gotype.Error)
}

// ComparedWithNil returns x for x == nil or x != nil, either way round, with the operator. Otherwise it returns nil.
func ComparedWithNil(info *types.Info, cond ast.Expr) (ast.Expr, token.Token) {
	if e, ok := ast.Unparen(cond).(*ast.BinaryExpr); ok {
		switch {
		case info.Types[e.Y].IsNil():
			return ast.Unparen(e.X), e.Op
		case info.Types[e.X].IsNil():
			return ast.Unparen(e.Y), e.Op
		}
	}
	return nil, token.ILLEGAL
}

// FindsError reports whether a condition holds only if some error is not nil.
func FindsError(info *types.Info, cond ast.Expr) bool {
	if x, op := ComparedWithNil(info, cond); x != nil {
		return op == token.NEQ && IsError(info.TypeOf(x))
	}
	switch e := ast.Unparen(cond).(type) {
	case *ast.BinaryExpr:
		x, y := FindsError(info, e.X), FindsError(info, e.Y)
		return e.Op == token.LAND && (x || y) || e.Op == token.LOR && x && y
	case *ast.CallExpr:
		name := Qualified(Named(info, e.Fun))
		return name == "errors.Is" || name == "errors.As"
	}
	return false
}

// Fails reports whether a return statement plainly returns an error: one that it makes or names, or, if it stands under
// a condition that has found an error, any variable.
func Fails(info *types.Info, ret *ast.ReturnStmt, errorFound bool) bool {
	if len(ret.Results) == 0 {
		return errorFound
	}
	last := ast.Unparen(ret.Results[len(ret.Results)-1])
	t := info.TypeOf(last)
	if t == nil || info.Types[last].IsNil() || !types.AssignableTo(t, gotype.Error) {
		return false
	}
	// A call that is given the Context may recover; any other only wraps.
	if call, ok := last.(*ast.CallExpr); ok && PassesContext(info, call) {
		return false
	}
	return errorFound || MakesError(info, last)
}

// MakesError reports whether an expression that serves as an error is plainly not nil: a new error, or a sentinel.
func MakesError(info *types.Info, expr ast.Expr) bool {
	switch e := ast.Unparen(expr).(type) {
	case *ast.CompositeLit:
		return true
	case *ast.UnaryExpr:
		return e.Op == token.AND
	case *ast.CallExpr:
		callee := Named(info, e.Fun)
		name := Qualified(callee)
		return name == "errors.New" || name == "fmt.Errorf" || Runtime(callee) == "NonRetryable"
	}
	return Qualified(Named(info, expr)) != ""
}

// PassesContext reports whether one of a call's arguments is a runtime.Context.
func PassesContext(info *types.Info, call *ast.CallExpr) bool {
	return slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return IsContext(info.TypeOf(arg)) })
}
