package diagram

import (
	"go/ast"
	"go/types"
	"slices"

	"github.com/sagagen/saga/codegen/internal/typed"
	"github.com/sagagen/saga/internal/lists"
)

// maxCalls bounds a drawing, since helpers that call helpers can make it grow exponentially.
const maxCalls = 5000

// A value is what is known of an expression, or of anything that it holds.
type value struct {
	futures   []*future
	functions []*function
	cases     []*selectCase
	operation types.Object // the step or the like that it is a method value of
	typ       types.Type   // for an interface, the type that it was given
}

func (v value) with(other value) value {
	v.futures = lists.Unique(slices.Concat(v.futures, other.futures))
	v.cases = lists.Unique(slices.Concat(v.cases, other.cases))
	for _, f := range other.functions {
		if !slices.ContainsFunc(v.functions, func(old *function) bool { return old.body == f.body }) {
			v.functions = append(slices.Clip(v.functions), f)
		}
	}
	if other.operation != nil {
		v.operation = other.operation
	}
	return v
}

func (b *builder) bind(variable types.Object, v value) {
	if variable != nil {
		b.values[variable] = v
	}
}

func (b *builder) assign(targets, values []ast.Expr) {
	for i, expr := range values {
		v := b.eval(expr)
		variable := typed.Root(b.info(), targets[i])
		if ident, ok := targets[i].(*ast.Ident); !ok || b.info().Defs[ident] == nil {
			v = b.values[variable].with(v) // a part of it, or one branch's choice
		}
		b.bind(variable, v)
		if typed.IsError(b.info().TypeOf(targets[i])) {
			b.noteError(expr)
		}
	}
}

// noteError keeps track of "err = ErrRefused", for the "return err" that follows.
func (b *builder) noteError(expr ast.Expr) {
	if typed.MakesError(b.info(), expr) {
		b.open = marked(b.open, true)
	} else if b.info().Types[expr].IsNil() {
		b.open = marked(b.open, false)
	}
}

// eval draws the calls in a node, innermost first.
func (b *builder) eval(root ast.Node) (v value) {
	if root == nil {
		return v
	}
	ast.Inspect(root, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.ValueSpec:
			b.assign(typed.Assignment(n))
			return false
		case *ast.CallExpr:
			v = v.with(b.call(n))
			return false
		case *ast.FuncLit:
			v = v.with(value{functions: []*function{{pkg: b.frame.pkg, name: "the function", typ: n.Type, body: n.Body}}})
			return false
		case *ast.Ident:
			obj := typed.Origin(b.info().Uses[n])
			v = v.with(b.values[obj])
			if fn := b.functions[obj]; fn != nil {
				v = v.with(value{functions: []*function{fn}})
			}
			if _, ok := b.operations[obj]; ok {
				v.operation = obj
			}
		}
		return true
	})
	return v
}

func (b *builder) call(call *ast.CallExpr) value {
	callee := typed.Named(b.info(), call.Fun)
	var self value
	if sel, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && b.info().Selections[sel] != nil {
		self = b.argument(sel.X)
		if method, ok := callee.(*types.Func); ok && self.typ != nil {
			if actual, _, _ := types.LookupFieldOrMethod(self.typ, true, method.Pkg(), method.Name()); actual != nil {
				callee = typed.Origin(actual)
			}
		}
	} else {
		self = b.eval(call.Fun)
	}
	args := make([]value, len(call.Args))
	var all value
	for i, arg := range call.Args {
		args[i] = b.argument(arg)
		b.arguments[arg] = args[i]
		all = all.with(args[i])
	}
	if len(b.open) == 0 {
		return value{}
	}

	_, isStatic := callee.(*types.Func)
	if !isStatic && self.operation != nil && len(self.functions) == 0 {
		callee = self.operation
	}
	op, isOperation := b.operations[callee]
	switch {
	case op.Case != nil:
		return b.eventCase(op.Case, call)
	case isOperation:
		b.operation(op, call)
	case typed.Runtime(callee) != "":
		return b.runtimeCall(typed.Runtime(callee), call, self, all)
	case typed.Qualified(callee) == "panic":
		b.open = nil
	case typed.Qualified(callee) == "append" || b.info().Types[call.Fun].IsType():
		return all
	case b.functions[callee] != nil:
		return b.follow(b.functions[callee], self, args)
	case !isStatic && len(self.functions) == 1:
		return b.follow(self.functions[0], value{}, args)
	case !isStatic && len(self.functions) > 1:
		return b.oneOf(self.functions, b.text(call.Fun), args)
	case typed.PassesContext(b.info(), call):
		b.add(unknown, "call "+b.text(call.Fun))
	}
	return value{}
}

func (b *builder) argument(expr ast.Expr) value {
	v := b.eval(expr)
	if v.typ = b.values[typed.Named(b.info(), expr)].typ; v.typ == nil {
		v.typ = b.info().TypeOf(expr)
	}
	return v
}

// oneOf draws a call of a variable that may hold any of several functions.
func (b *builder) oneOf(functions []*function, name string, args []value) (v value) {
	choice := b.add(decision, name)
	var after []exit
	for _, fn := range functions {
		b.open = []exit{{from: choice}}
		v = v.with(b.follow(fn, value{}, args))
		after = append(after, b.take()...)
	}
	b.open = after
	return v
}

// follow draws a helper's body in place of its call, unless it has nothing to show.
func (b *builder) follow(fn *function, self value, args []value) value {
	if !b.isActive(fn.pkg.TypesInfo, fn.body) {
		return value{}
	}
	for f := b.frame; f != nil; f = f.caller {
		if f.body == fn.body {
			b.add(unknown, "call "+fn.name+" again")
			return value{}
		}
	}
	if b.calls++; b.calls > maxCalls {
		return value{}
	}

	if fn.receiver != nil && len(fn.receiver.List[0].Names) > 0 {
		b.bind(fn.pkg.TypesInfo.Defs[fn.receiver.List[0].Names[0]], self)
	}
	for _, field := range fn.typ.Params.List {
		for _, name := range field.Names {
			var v value
			if _, variadic := field.Type.(*ast.Ellipsis); variadic {
				for _, arg := range args {
					v = v.with(arg)
				}
			} else if len(args) > 0 {
				v, args = args[0], args[1:]
			}
			b.bind(fn.pkg.TypesInfo.Defs[name], v)
		}
	}
	return b.inline(fn)
}

func (b *builder) inline(fn *function) value {
	f := &frame{function: fn, caller: b.frame, labels: map[string]*node{}}
	b.frame = f
	b.open = marked(b.open, false)
	b.block(fn.body.List)
	b.open = append(f.returns, b.open...)
	failing := b.takeFailing()
	for _, call := range slices.Backward(f.deferred) {
		b.inGroup("deferred", func() { b.call(call) })
	}
	b.open = append(b.open, failing...)
	b.frame = f.caller
	return f.result
}

func (b *builder) inGroup(title string, draw func()) {
	b.group = &group{title, b.group}
	draw()
	b.group = b.group.parent
}

// isActive reports whether code, or a function that it names, may reach the engine. That takes a Context, or a
// case of a Select.
func (b *builder) isActive(info *types.Info, body *ast.BlockStmt) bool {
	if _, known := b.active[body]; !known {
		b.active[body] = b.reachesEngine(info, body, map[*ast.BlockStmt]bool{})
	}
	return b.active[body]
}

func (b *builder) reachesEngine(info *types.Info, body *ast.BlockStmt, seen map[*ast.BlockStmt]bool) bool {
	if seen[body] {
		return false
	}
	seen[body] = true
	for n := range ast.Preorder(body) {
		switch n := n.(type) {
		case *ast.CallExpr:
			callee := typed.Named(info, n.Fun)
			if op, isOperation := b.operations[callee]; isOperation {
				if op.Publish == nil {
					return true
				}
				continue
			}
			if name := typed.Runtime(callee); name != "" {
				if slices.Contains(drawnCalls, name) {
					return true
				}
				continue
			}
			// A function in a variable may have captured a Context.
			_, isVariable := callee.(*types.Var)
			if isVariable || b.functions[callee] == nil && typed.PassesContext(info, n) {
				return true
			}
		case *ast.Ident:
			if fn := b.functions[typed.Origin(info.Uses[n])]; fn != nil && b.reachesEngine(fn.pkg.TypesInfo, fn.body, seen) {
				return true
			}
		}
	}
	return false
}
