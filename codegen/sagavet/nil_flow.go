package sagavet

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"regexp"
	"slices"

	"golang.org/x/tools/go/cfg"

	"github.com/sagagen/saga/codegen/internal/typed"
)

// suspects are the variables that, on some path to a point, hold a parameter that nothing has checked.
type suspects map[types.Object]bool

// A nilFlow follows one pointer parameter through a function.
type nilFlow struct {
	*checker
	tags  map[ast.Expr]ast.Expr     // for each expression of a case, its switch's tag, which may be nil
	flags map[types.Object]ast.Expr // for a variable, the only value that it is given; nil if there are several
	uses  map[token.Pos]bool
}

// uncheckedUses returns the first place on each path where a function dereferences a parameter that may be nil.
func (c *checker) uncheckedUses(body *ast.BlockStmt, param *types.Var) []token.Pos {
	f := &nilFlow{c, map[ast.Expr]ast.Expr{}, map[types.Object]ast.Expr{}, map[token.Pos]bool{}}
	for n := range ast.Preorder(body) {
		if s, ok := n.(*ast.SwitchStmt); ok {
			for _, clause := range s.Body.List {
				for _, e := range clause.(*ast.CaseClause).List {
					f.tags[e] = s.Tag
				}
			}
		}
		targets, values := typed.Assignment(n)
		for i, target := range targets {
			obj := typed.Named(c.info, target)
			if _, again := f.flags[obj]; again || len(values) != len(targets) {
				f.flags[obj] = nil
			} else {
				f.flags[obj] = values[i]
			}
		}
	}
	f.function(body, suspects{param: true})
	return slices.Sorted(maps.Keys(f.uses))
}

var neverReturns = regexp.MustCompile(`^(panic|os\.Exit|runtime\.Goexit|log\.(Logger\.)?(Fatal|Panic)\w*)$`)

func (f *nilFlow) function(body *ast.BlockStmt, entry suspects) {
	graph := cfg.New(body, func(call *ast.CallExpr) bool { return !neverReturns.MatchString(typed.Qualified(f.callee(call))) })
	at := map[*cfg.Block]suspects{graph.Blocks[0]: maps.Clone(entry)}
	for work := []*cfg.Block{graph.Blocks[0]}; len(work) > 0; work = work[1:] {
		block := work[0]
		s := maps.Clone(at[block])
		var cond ast.Expr
		for _, n := range block.Nodes {
			f.visit(n, s)
			cond, _ = n.(ast.Expr)
		}
		for i, next := range block.Succs {
			out := s
			if len(block.Succs) == 2 && cond != nil {
				out = f.assume(s, cond, i == 0)
			}
			if at[next] == nil {
				at[next] = suspects{}
			}
			before := len(at[next])
			if maps.Copy(at[next], out); len(at[next]) > before {
				work = append(work, next)
			}
		}
	}
}

// assume returns the suspects that remain once a condition is known to be true, or to be false.
func (f *nilFlow) assume(s suspects, cond ast.Expr, truth bool) suspects {
	checked, op := typed.ComparedWithNil(f.info, cond)
	if tag := f.tags[cond]; tag != nil {
		switch {
		case f.info.Types[cond].IsNil():
			checked, op = tag, token.EQL
		case f.info.Types[cond].Value != nil && (types.ExprString(cond) == "true" || types.ExprString(cond) == "false"):
			return f.assume(s, tag, truth == (types.ExprString(cond) == "true"))
		}
	}
	if checked != nil {
		s = maps.Clone(s)
		if truth == (op == token.NEQ) {
			f.acquit(s, typed.Named(f.info, checked))
		}
		return s
	}

	switch e := ast.Unparen(cond).(type) {
	case *ast.Ident:
		obj := f.info.Uses[e]
		if value := f.flags[obj]; value != nil {
			f.flags[obj] = nil // against ok = !ok
			defer func() { f.flags[obj] = value }()
			return f.assume(s, value, truth)
		}
	case *ast.UnaryExpr:
		if e.Op == token.NOT {
			return f.assume(s, e.X, !truth)
		}
	case *ast.BinaryExpr:
		if e.Op != token.LAND && e.Op != token.LOR {
			break
		}
		goesOn := e.Op == token.LAND // the value of X with which Y is evaluated
		out := maps.Clone(f.assume(f.assume(s, e.X, goesOn), e.Y, truth))
		if truth != goesOn {
			maps.Copy(out, f.assume(s, e.X, truth))
		}
		return out
	}
	return s
}

// acquit clears a variable that is known not to be nil, and the copies that were made of it and never changed.
func (f *nilFlow) acquit(s suspects, v types.Object) {
	if !s[v] {
		return
	}
	delete(s, v)
	for other := range s {
		if typed.Named(f.info, f.flags[other]) == v || typed.Named(f.info, f.flags[v]) == other {
			delete(s, other)
		}
	}
}

// visit records the dereferences in a statement or an expression, and updates s.
func (f *nilFlow) visit(n ast.Node, s suspects) {
	ast.Inspect(n, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncLit:
			f.function(n.Body, s)
			return false
		case *ast.AssignStmt, *ast.ValueSpec:
			f.assign(n, s)
			return false
		case *ast.BinaryExpr:
			if n.Op == token.LAND || n.Op == token.LOR {
				f.visit(n.X, s)
				f.visit(n.Y, maps.Clone(f.assume(s, n.X, n.Op == token.LAND)))
				return false
			}
		case *ast.UnaryExpr:
			if n.Op == token.AND { // whoever gets the address may fill it in
				delete(s, typed.Named(f.info, n.X))
			}
		case *ast.StarExpr:
			f.dereference(n.X, s)
		case *ast.IndexExpr:
			f.dereference(n.X, s)
		case *ast.SliceExpr:
			f.dereference(n.X, s)
		case *ast.SelectorExpr:
			f.selector(n, s)
		case *ast.CallExpr:
			for i, arg := range n.Args {
				f.hand(arg, f.callee(n), i, s)
			}
		}
		return true
	})
}

func (f *nilFlow) assign(n ast.Node, s suspects) {
	targets, values := typed.Assignment(n)
	for _, e := range slices.Concat(values, targets) {
		f.visit(e, s)
	}
	before := maps.Clone(s)
	for i, target := range targets {
		if ident, ok := ast.Unparen(target).(*ast.Ident); ok && f.info.ObjectOf(ident) != nil {
			obj := f.info.ObjectOf(ident)
			delete(s, obj)
			if len(values) == len(targets) && before[typed.Named(f.info, values[i])] && !types.IsInterface(obj.Type()) {
				s[obj] = true
			}
		}
	}
}

func (f *nilFlow) selector(sel *ast.SelectorExpr, s suspects) {
	selection := f.info.Selections[sel]
	if selection == nil {
		return
	}
	if method, ok := selection.Obj().(*types.Func); ok && len(selection.Index()) == 1 {
		if _, ok := types.Unalias(method.Signature().Recv().Type()).(*types.Pointer); ok {
			f.hand(sel.X, method.Origin(), receiver, s)
			return
		}
	}
	f.dereference(sel.X, s)
}

// hand passes an argument to a function.
func (f *nilFlow) hand(arg ast.Expr, callee types.Object, index int, s suspects) {
	v := typed.Named(f.info, arg)
	if !s[v] {
		return
	}
	switch use := f.nilUseOf(callee); {
	case slices.Contains(use.Needs, index):
		f.dereference(arg, s)
	case slices.Contains(use.Tests, index):
		f.acquit(s, v)
	}
}

func (f *nilFlow) dereference(pointer ast.Expr, s suspects) {
	if v := typed.Named(f.info, pointer); s[v] {
		f.uses[pointer.Pos()] = true
		f.acquit(s, v) // the path goes on only if it was not nil
	}
}
