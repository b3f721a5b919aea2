package sagavet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/sagagen/saga/codegen/internal/dataloss"
	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/jsonform"
	"github.com/sagagen/saga/codegen/internal/typed"
)

// This file follows a stored value back through literals and variables, to find what is put into an any. Decoding has
// no type to go by there, so a struct comes back as a map.

// A flow is the way from an expression to the place where it is stored.
type flow struct {
	intoAny   bool // the expression is assigned to an interface
	staysJSON bool // the stored value is never decoded into its Go type
}

func (f flow) into(target types.Type) flow {
	_, isTypeParam := types.Unalias(target).(*types.TypeParam)
	f.intoAny = target != nil && types.IsInterface(target) && !isTypeParam
	return f
}

type variableFlow struct {
	variable types.Object
	flow     flow
}

// isGeneratedCall reports whether fn is generated and takes a context, as all are that store their arguments: those
// that call a step, start or continue a workflow, or send an event.
func (l *lossChecker) isGeneratedCall(fn *types.Func) bool {
	params := fn.Signature().Params()
	if !typed.IsGenerated(l.pass.Fset, fn.Pos()) || params.Len() == 0 {
		return false
	}
	return typed.IsContext(params.At(0).Type()) || params.At(0).Type().String() == "context.Context"
}

// checkReturnedValues follows the results of the package's steps, rollbacks and workflows.
func (l *lossChecker) checkReturnedValues() {
	isWorkflow := map[types.Object]bool{}
	for _, workflow := range l.decls.Workflows {
		isWorkflow[l.info.Defs[workflow.Decl.Name]] = true
	}
	for _, obj := range l.defined {
		decl, isFunc := l.code[obj].Node().(*ast.FuncDecl)
		if !isFunc || l.handlers[obj] == nil && !isWorkflow[obj] {
			continue
		}
		if signature := obj.(*types.Func).Signature(); signature.Results().Len() == 2 {
			l.followReturns(decl.Body, signature)
		}
	}
}

// bodyOf returns the body of a function literal, or of a function of this package that is named, and otherwise nil.
func (l *lossChecker) bodyOf(f ast.Expr) *ast.BlockStmt {
	if literal, ok := ast.Unparen(f).(*ast.FuncLit); ok {
		return literal.Body
	}
	if code, ok := l.code[typed.Named(l.info, f)]; ok {
		if decl, ok := code.Node().(*ast.FuncDecl); ok {
			return decl.Body
		}
	}
	return nil
}

// followReturns follows the first result of a function. The body may be nil.
func (l *lossChecker) followReturns(body *ast.BlockStmt, signature *types.Signature) {
	if body == nil {
		return
	}
	result := signature.Results().At(0)
	l.followVariable(result, flow{}.into(result.Type()))
	ast.Inspect(body, func(n ast.Node) bool {
		if ret, ok := n.(*ast.ReturnStmt); ok && len(ret.Results) == signature.Results().Len() {
			l.follow(ret.Results[0], flow{}.into(result.Type()))
		}
		_, isOtherFunction := n.(*ast.FuncLit)
		return !isOtherFunction
	})
}

// follow examines an expression whose value is stored, and then the expressions that it is built from.
func (l *lossChecker) follow(expr ast.Expr, f flow) {
	t := l.info.TypeOf(expr)
	if t == nil || dataloss.IsProtobufMessage(t) && !f.intoAny {
		return
	}
	switch isConcrete := !types.IsInterface(t); {
	case f.intoAny && f.staysJSON && isConcrete:
		l.checkStored(expr.Pos(), "a published value", t)
	case f.intoAny && !survivesInAny(t, nil):
		name := types.TypeString(t, (*types.Package).Name)
		l.reportOnce(expr.Pos(), checkLossy, "a value of type %s is stored in an any, and comes back as one of JSON's own types, such as a map or a string; store it under its own type", name)
		return
	}
	if hasEncoder(t) {
		return
	}

	switch e := ast.Unparen(expr).(type) {
	case *ast.Ident:
		l.followVariable(l.info.Uses[e], f)
	case *ast.StarExpr:
		l.follow(e.X, f.into(nil))
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			l.follow(e.X, f.into(nil))
		}
	case *ast.CompositeLit:
		l.followLiteral(e, t, f)
	case *ast.CallExpr:
		slice, isSlice := t.Underlying().(*types.Slice)
		switch {
		case l.info.Types[e.Fun].IsType():
			l.follow(e.Args[0], flow{intoAny: f.intoAny && types.IsInterface(t), staysJSON: f.staysJSON})
		case isSlice && typed.Qualified(l.callee(e)) == "append":
			for i, arg := range e.Args {
				if isList := i == 0 || e.Ellipsis.IsValid(); isList {
					l.follow(arg, f.into(nil))
				} else {
					l.follow(arg, f.into(slice.Elem()))
				}
			}
		}
	}
}

// followVariable follows all that the package assigns to a variable or to a stored part of it.
func (l *lossChecker) followVariable(variable types.Object, f flow) {
	visit := variableFlow{variable, f}
	if l.followed[visit] {
		return
	}
	l.followed[visit] = true
	for _, w := range l.origins.assigned[variable] {
		if w.isDirect() && l.isStoredPart(w.target) {
			next := f.into(l.info.TypeOf(w.target))
			// A variable of an interface type passes on what it holds, to wherever the variable itself goes.
			if _, isWhole := w.target.(*ast.Ident); isWhole {
				next.intoAny = next.intoAny && f.intoAny
			}
			l.follow(w.value, next)
		}
	}
}

func (l *lossChecker) followLiteral(literal *ast.CompositeLit, t types.Type, f flow) {
	t = pointee(t) // an element of []*T may leave out &T
	for i, element := range literal.Elts {
		pair, isKeyed := element.(*ast.KeyValueExpr)
		if isKeyed {
			element = pair.Value
		}
		switch u := t.Underlying().(type) {
		case *types.Struct:
			var field types.Object = u.Field(i)
			if isKeyed {
				field = typed.Named(l.info, pair.Key)
			}
			if isStoredField(t, field) {
				l.follow(element, f.into(field.Type()))
			}
		case interface{ Elem() types.Type }:
			l.follow(element, f.into(u.Elem()))
		}
	}
}

// isStoredPart reports whether an expression such as x.F[k] is written when x is.
func (l *lossChecker) isStoredPart(expr ast.Expr) bool {
	switch e := ast.Unparen(expr).(type) {
	case *ast.SelectorExpr:
		selection := l.info.Selections[e]
		return selection == nil || isStoredField(selection.Recv(), selection.Obj()) && l.isStoredPart(e.X)
	case *ast.IndexExpr:
		return !hasEncoder(l.info.TypeOf(e.X)) && l.isStoredPart(e.X)
	case *ast.StarExpr:
		return l.isStoredPart(e.X)
	}
	return true
}

// isStoredField reports whether encoding/json itself writes a field of a struct, or of the struct that t points to.
func isStoredField(t types.Type, field types.Object) bool {
	form := jsonform.FormOf(t, true)
	if _, isStruct := form.Type.Underlying().(*types.Struct); !isStruct || form.Encoder != nil {
		return false
	}
	object := jsonform.ObjectOf(form.Type)
	return slices.ContainsFunc(slices.Concat(object.Stored, object.Embedded), func(f jsonform.Field) bool { return f.Var.Pos() == field.Pos() })
}

func hasEncoder(t types.Type) bool { return jsonform.FormOf(t, true).Encoder != nil }

// survivesInAny reports whether a value that is stored in an any comes back as the same data: it is a number, a string,
// a boolean or raw JSON, or a list or a string-keyed map of those.
func survivesInAny(t types.Type, enclosing []types.Type) bool {
	form := jsonform.FormOf(t, true)
	switch t = form.Type; {
	case types.IsInterface(t), slices.Contains(enclosing, t), types.Unalias(t).String() == "encoding/json.RawMessage":
		return true
	case form.Encoder != nil, jsonform.IsBytes(t):
		return false
	}
	enclosing = append(enclosing, t)
	switch u := t.Underlying().(type) {
	case *types.Basic:
		return u.Info()&types.IsComplex == 0 && u.Kind() != types.UnsafePointer
	case *types.Slice:
		return survivesInAny(u.Elem(), enclosing)
	case *types.Array:
		return survivesInAny(u.Elem(), enclosing)
	case *types.Map:
		return gotype.HasKind(u.Key(), types.IsString) && survivesInAny(u.Elem(), enclosing)
	}
	return false
}
