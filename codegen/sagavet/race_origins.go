package sagavet

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/inspector"

	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/model"
	"github.com/sagagen/saga/codegen/internal/typed"
)

// origins says where the values of a package's variables can come from, on any path.
type origins struct {
	*checker
	assigned map[types.Object][]setting // in source order
}

// A setting is one place where a variable, or a part of it, is given a value.
type setting struct {
	at      inspector.Cursor // the statement or the declaration
	target  ast.Expr
	value   ast.Expr   // nil for the zero value; for a range variable, what is ranged over
	results []ast.Expr // all the targets, if value is a call with several results
}

// isDirect reports whether the target gets just what the expression in value gives.
func (s setting) isDirect() bool {
	_, isRange := s.at.Node().(*ast.RangeStmt)
	return s.value != nil && s.results == nil && !isRange
}

func newOrigins(c *checker) *origins {
	o := &origins{c, map[types.Object][]setting{}}
	for cur := range c.root.Preorder((*ast.AssignStmt)(nil), (*ast.ValueSpec)(nil), (*ast.RangeStmt)(nil)) {
		targets, values := typed.Assignment(cur.Node())
		if loop, ok := cur.Node().(*ast.RangeStmt); ok && loop.Value != nil {
			targets, values = []ast.Expr{loop.Value}, []ast.Expr{loop.X}
		}
		for i, target := range targets {
			s := setting{at: cur, target: target}
			if len(values) == len(targets) {
				s.value = values[i]
			} else if len(values) == 1 {
				s.value, s.results = values[0], targets
			}
			if obj := typed.Root(c.info, target); obj != nil && obj.Name() != "_" {
				o.assigned[obj] = append(o.assigned[obj], s)
			}
		}
	}
	return o
}

// starts returns the calls whose futures an expression can be, or can hold if it is a slice.
func (o *origins) starts(expr ast.Expr) (calls []*ast.CallExpr) {
	seen := map[types.Object]bool{}
	var visit func(...ast.Expr)
	visit = func(exprs ...ast.Expr) {
		for _, expr := range exprs {
			switch e := ast.Unparen(expr).(type) {
			case *ast.Ident:
				if obj := o.info.ObjectOf(e); !seen[obj] {
					seen[obj] = true
					for _, s := range o.assigned[obj] {
						visit(s.value)
					}
				}
			case *ast.CompositeLit:
				visit(e.Elts...)
			case *ast.KeyValueExpr:
				visit(e.Value)
			case *ast.IndexExpr:
				visit(e.X)
			case *ast.SliceExpr:
				visit(e.X)
			case *ast.TypeAssertExpr:
				visit(e.X)
			case *ast.CallExpr:
				if typed.Qualified(o.callee(e)) == "append" || o.info.Types[e.Fun].IsType() {
					visit(e.Args...)
				} else if isFuture(o.info.TypeOf(e)) {
					calls = append(calls, e)
				}
			}
		}
	}
	visit(expr)
	return calls
}

func isFuture(t types.Type) bool {
	t = gotype.Pointee(t)
	return gotype.IsNamed(t, model.RuntimePath, "Future") || gotype.IsNamed(t, model.RuntimePath, "Awaitable")
}

// elements returns the elements that a slice has at a call, if the source shows their order.
func (o *origins) elements(slice ast.Expr, call *ast.CallExpr) (elements []ast.Expr, ok bool) {
	name, ok := ast.Unparen(slice).(*ast.Ident)
	if !ok {
		return listed(slice)
	}
	obj := o.info.ObjectOf(name)
	settings := o.assigned[obj]
	if len(settings) == 0 || settings[0].target.Pos() != obj.Pos() {
		return nil, false // it is a parameter
	}
	conditional := 0
	for _, s := range settings {
		if s.target.Pos() > call.Pos() || o.repeats(s.at.Node(), call) {
			return nil, false
		}
		if obj.Parent().Innermost(s.target.Pos()) != obj.Parent() {
			conditional++
		}
		if elements, ok = o.afterSetting(elements, s, obj); !ok {
			return nil, false
		}
	}
	// One conditional change is taken as made. Two might exclude each other.
	return elements, conditional <= 1
}

// afterSetting returns the elements of a slice after an assignment to it or to its next element.
func (o *origins) afterSetting(elements []ast.Expr, s setting, slice types.Object) ([]ast.Expr, bool) {
	if element, ok := ast.Unparen(s.target).(*ast.IndexExpr); ok {
		index := o.info.Types[element.Index].Value
		isNext := index != nil && constant.Compare(index, token.EQL, constant.MakeInt64(int64(len(elements))))
		return append(elements, s.value), isNext
	}
	call, ok := ast.Unparen(s.value).(*ast.CallExpr)
	if !ok {
		return listed(s.value)
	}
	switch typed.Qualified(o.callee(call)) {
	case "make":
		return nil, true
	case "append":
		return append(elements, call.Args[1:]...), typed.Named(o.info, call.Args[0]) == slice && !call.Ellipsis.IsValid()
	}
	return nil, false
}

// listed returns the elements of a literal that has no keys. The nil expression stands for an empty one.
func listed(slice ast.Expr) ([]ast.Expr, bool) {
	literal, ok := ast.Unparen(slice).(*ast.CompositeLit)
	if !ok {
		return nil, slice == nil
	}
	hasKey := func(e ast.Expr) bool { _, ok := e.(*ast.KeyValueExpr); return ok }
	return slices.Clone(literal.Elts), !slices.ContainsFunc(literal.Elts, hasKey)
}

// repeats reports whether n is in a loop that the call is outside of.
func (o *origins) repeats(n ast.Node, call *ast.CallExpr) bool {
	cur, _ := o.root.FindNode(n)
	for loop := range cur.Enclosing((*ast.ForStmt)(nil), (*ast.RangeStmt)(nil)) {
		return !encloses(loop.Node(), call)
	}
	return false
}

func encloses(outer, inner ast.Node) bool {
	return outer.Pos() <= inner.Pos() && inner.End() <= outer.End()
}

// holders returns the variables through which the work of a coroutine can be read: those that hold its future, and
// those outside it that it assigns to.
func (o *origins) holders(call *ast.CallExpr) (holders []types.Object) {
	for obj, settings := range o.assigned {
		holds := func(s setting) bool {
			if encloses(call, s.target) {
				return !within(obj, call) && !typed.IsError(obj.Type())
			}
			return s.results == nil && slices.Contains(o.starts(s.value), call)
		}
		if slices.ContainsFunc(settings, holds) {
			holders = append(holders, obj)
		}
	}
	return holders
}

// cancels returns the variables whose functions cancel the contexts that a call is given, innermost first. It returns
// false if a context comes from somewhere that it cannot follow, such as a field.
func (o *origins) cancels(call *ast.CallExpr) (cancels []types.Object, known bool) {
	search := cancelSearch{origins: o, seen: map[types.Object]bool{}}
	search.arguments(call)
	return search.found, !search.failed
}

// A cancelSearch walks from a context to its ancestors.
type cancelSearch struct {
	*origins
	seen   map[types.Object]bool
	found  []types.Object
	failed bool
}

func (s *cancelSearch) arguments(call *ast.CallExpr) {
	for _, arg := range call.Args {
		if typed.IsContext(s.info.TypeOf(arg)) {
			s.context(arg)
		}
	}
}

func (s *cancelSearch) context(expr ast.Expr) {
	switch e := ast.Unparen(expr).(type) {
	case nil:
	case *ast.Ident:
		s.variable(s.info.ObjectOf(e))
	case *ast.CallExpr:
		s.failed = s.failed || typed.Runtime(s.callee(e)) != "WithoutCancel"
	default:
		s.failed = true
	}
}

func (s *cancelSearch) variable(ctx types.Object) {
	if s.seen[ctx] {
		return
	}
	s.seen[ctx] = true
	for _, set := range s.assigned[ctx] {
		derive, ok := ast.Unparen(set.value).(*ast.CallExpr)
		if !ok || len(set.results) != 2 {
			s.context(set.value)
			continue
		}
		// This is WithCancel, or a function like it.
		if cancel, ok := set.results[1].(*ast.Ident); !ok {
			s.failed = true
		} else if cancel.Name != "_" {
			s.found = append(s.found, s.info.ObjectOf(cancel))
		}
		s.arguments(derive)
	}
	if v, ok := ctx.(*types.Var); ok && v.Kind() == types.ParamVar {
		s.parameter(v)
	}
}

// parameter looks for a cancel function that is passed beside a context. A function literal that is an argument, as of
// Go or Scope, is taken to get that call's context.
func (s *cancelSearch) parameter(ctx *types.Var) {
	for _, name := range ctx.Parent().Names() {
		v, ok := ctx.Parent().Lookup(name).(*types.Var)
		if ok && v.Kind() == types.ParamVar && types.Identical(v.Type().Underlying(), new(types.Signature)) {
			s.found = append(s.found, v)
		}
	}
	name, _ := s.root.FindByPos(ctx.Pos(), ctx.Pos()+token.Pos(len(ctx.Name())))
	for fn := range name.Enclosing(functionNodes...) {
		if call, ok := fn.Parent().Node().(*ast.CallExpr); ok {
			s.arguments(call)
		}
		return
	}
}
