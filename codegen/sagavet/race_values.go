package sagavet

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strconv"

	"golang.org/x/tools/go/ast/edge"

	"github.com/sagagen/saga/codegen/internal/typed"
)

// A value is what is known of an expression on a path where a wait has lost: a constant as Go spells it, or one of the
// values below.
type value string

const (
	unknown   value = ""          // it may be anything, whoever won
	undecided value = "undecided" // it may tell who won, in a way that the check cannot work out
	isTrue    value = "true"
	isFalse   value = "false"
	isNil     value = "nil"
	notNil    value = "not nil"
)

func truth(b bool) value { return value(strconv.FormatBool(b)) }

// initialFlags returns the values of the boolean variables that are set once before the loss's call, to a constant.
func (f *raceFlow) initialFlags() map[types.Object]value {
	flags := map[types.Object]value{}
	for obj, settings := range f.origins.assigned {
		if !within(obj, f.fn.Node()) || !types.Identical(obj.Type(), types.Typ[types.Bool]) {
			continue
		}
		first := settings[0]
		isEarly := func(s setting) bool { return s.target.Pos() < f.call.Pos() }
		if first.target.Pos() != obj.Pos() || !isEarly(first) || slices.ContainsFunc(settings[1:], isEarly) {
			continue
		}
		if first.value == nil {
			flags[obj] = isFalse
		} else if c := f.info.Types[first.value].Value; c != nil {
			flags[obj] = value(c.ExactString())
		}
	}
	return flags
}

// assign gives next the effects of the node of p on variables.
func (f *raceFlow) assign(p path, next *path) {
	targets, exprs := typed.Assignment(p.node())
	values := f.evaluateAll(exprs, len(targets), p)
	switch n := p.node().(type) {
	case *ast.IncDecStmt:
		targets, values = []ast.Expr{n.X}, []value{unknown}
	case *ast.AssignStmt:
		if n.Tok != token.ASSIGN && n.Tok != token.DEFINE {
			clear(values)
		}
	}
	for i, target := range targets {
		name, ok := ast.Unparen(target).(*ast.Ident)
		if !ok {
			continue
		}
		obj := f.info.ObjectOf(name)
		next.holders = slices.DeleteFunc(slices.Clone(next.holders), func(holder types.Object) bool { return holder == obj })
		if values[i] == unknown || obj == nil {
			delete(next.values, obj)
		} else {
			next.values[obj] = values[i]
		}
	}
}

// results returns what a return statement gives the caller. Anything but an error may tell the caller who won.
func (f *raceFlow) results(ret *ast.ReturnStmt, p path) []value {
	declared := f.signature.Results()
	results := f.evaluateAll(ret.Results, declared.Len(), p)
	for i := range results {
		if len(ret.Results) == 0 {
			results[i] = p.values[declared.At(i)]
		}
		if results[i] == unknown && !typed.IsError(declared.At(i).Type()) {
			results[i] = undecided
		}
	}
	return results
}

// evaluateAll returns the n values of a list of expressions, which may be empty or one call with n results.
func (f *raceFlow) evaluateAll(exprs []ast.Expr, n int, p path) []value {
	values := make([]value, n)
	if len(exprs) == n {
		for i, e := range exprs {
			values[i] = f.evaluate(e, p)
		}
	} else if len(exprs) == 1 && p.atStart && ast.Unparen(exprs[0]) == f.call {
		copy(values, f.Results)
	}
	return values
}

// condition evaluates the expression at which a path forks. That of a switch's case is compared with the tag.
func (f *raceFlow) condition(cond ast.Expr, p path) value {
	cur, _ := f.fn.FindNode(cond)
	if cur.ParentEdgeKind() == edge.CaseClause_List {
		if s, ok := cur.Parent().Parent().Parent().Node().(*ast.SwitchStmt); ok && s.Tag != nil {
			p.atStart = encloses(s.Tag, f.call)
			return f.comparison(s.Tag, token.EQL, cond, p)
		}
	}
	return f.evaluate(cond, p)
}

func (f *raceFlow) evaluate(expr ast.Expr, p path) value {
	switch known := f.info.Types[expr]; {
	case known.Value != nil:
		return value(known.Value.ExactString())
	case known.IsNil():
		return isNil
	case typed.IsError(known.Type) && typed.MakesError(f.info, expr):
		return notNil
	}
	switch e := ast.Unparen(expr).(type) {
	case *ast.Ident:
		return p.values[f.info.ObjectOf(e)]
	case *ast.UnaryExpr:
		if e.Op == token.NOT {
			return compare(f.evaluate(e.X, p), token.EQL, isFalse)
		}
	case *ast.BinaryExpr:
		switch e.Op {
		case token.LAND, token.LOR:
			return connect(f.evaluate(e.X, p), e.Op, f.evaluate(e.Y, p))
		case token.EQL, token.NEQ, token.LSS, token.LEQ, token.GTR, token.GEQ:
			return f.comparison(e.X, e.Op, e.Y, p)
		}
	case *ast.CallExpr:
		switch callee := f.callee(e); {
		case p.atStart && e == f.call && len(f.Results) == 1:
			return f.Results[0]
		case typed.Runtime(callee) == "Context.Err":
			return isNil // once the workflow is cancelled, so is the wait
		case typed.Qualified(callee) == "errors.Is" || typed.Qualified(callee) == "errors.As":
			if f.evaluate(e.Args[0], p) == isNil {
				return isFalse
			}
			return unknown
		}
	}
	if !typed.IsError(f.info.TypeOf(expr)) && f.dependsOnWinner(expr, p) {
		return undecided
	}
	return unknown
}

// comparison evaluates x op y. It is undecided if it compares First's index with something that is not known.
func (f *raceFlow) comparison(x ast.Expr, op token.Token, y ast.Expr, p path) value {
	result := compare(f.evaluate(x, p), op, f.evaluate(y, p))
	if result == unknown && !typed.IsError(f.info.TypeOf(x)) && (f.dependsOnWinner(x, p) || f.dependsOnWinner(y, p)) {
		return undecided
	}
	return result
}

// dependsOnWinner reports whether an expression uses First's index, or something else that may tell who won.
func (f *raceFlow) dependsOnWinner(expr ast.Expr, p path) bool {
	return hasNode(expr, func(name *ast.Ident) bool {
		obj := f.info.Uses[name]
		return p.values[obj] == undecided || p.values[obj] != unknown && obj == f.winner
	})
}

// connect evaluates && or ||.
func connect(x value, op token.Token, y value) value {
	switch decisive := truth(op == token.LOR); {
	case x == decisive || y == decisive:
		return decisive
	case x == undecided || y == undecided:
		return undecided
	case x == unknown || y == unknown:
		return unknown
	}
	return x
}

func compare(x value, op token.Token, y value) value {
	switch {
	case x == undecided || y == undecided:
		return undecided
	case x == unknown || y == unknown:
		return unknown
	case x == notNil && y == notNil:
		return unknown
	case op == token.EQL || op == token.NEQ:
		return truth((x == y) == (op == token.EQL))
	}
	a, errA := strconv.ParseInt(string(x), 10, 64)
	b, errB := strconv.ParseInt(string(y), 10, 64)
	if errA != nil || errB != nil {
		return unknown
	}
	return truth(constant.Compare(constant.MakeInt64(a), op, constant.MakeInt64(b)))
}
