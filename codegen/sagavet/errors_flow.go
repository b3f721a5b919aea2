package sagavet

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"

	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/model"
	"github.com/sagagen/saga/codegen/internal/typed"
)

// An errorSource says where an error, or a value that holds one, may have come from. The zero value is that of nil.
type errorSource struct {
	Stored bool  // out of the history
	Params []int // from these parameters of the function, by index
	Made   bool  // from anywhere else
}

var (
	storedError = errorSource{Stored: true}
	madeError   = errorSource{Made: true}
)

func (s errorSource) isTraced() bool { return s.Stored || len(s.Params) > 0 }

func (s errorSource) or(other errorSource) errorSource {
	params := slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Params, other.Params))))
	return errorSource{Stored: s.Stored || other.Stored, Params: params, Made: s.Made || other.Made}
}

// An errorWrite is a place where a local variable gets a value.
type errorWrite struct {
	value ast.Expr // or the call that returns it
	at    token.Pos
	// covers is the code in which, after the write, no older value is left. It is nil for a write to a field or an element.
	covers ast.Node
}

// An errorFlow finds the sources of the errors in one function, its function literals included.
type errorFlow struct {
	*errorsChecker
	body      inspector.Cursor
	params    map[types.Object]errorSource
	writes    map[types.Object][]*errorWrite
	literals  map[types.Object]inspector.Cursor // the function literals that variables hold
	following map[ast.Node]bool                 // what the present search has been to already
}

func (e *errorsChecker) newErrorFlow(obj types.Object, code inspector.Cursor) *errorFlow {
	f := &errorFlow{
		errorsChecker: e,
		body:          code,
		params:        map[types.Object]errorSource{},
		writes:        map[types.Object][]*errorWrite{},
		literals:      map[types.Object]inspector.Cursor{},
		following:     map[ast.Node]bool{},
	}
	if signature, ok := obj.Type().(*types.Signature); ok {
		if signature.Recv() != nil {
			f.params[signature.Recv()] = errorSource{Params: []int{receiver}}
		}
		for i := range signature.Params().Len() {
			param := signature.Params().At(i)
			f.params[param] = errorSource{Params: []int{i}}
			if e.handlers[obj] != nil && typed.IsError(param.Type()) {
				f.params[param] = storedError // a rollback's cause
			}
		}
	}
	for cur := range code.Preorder((*ast.AssignStmt)(nil), (*ast.ValueSpec)(nil), (*ast.RangeStmt)(nil), (*ast.CallExpr)(nil)) {
		f.noteWrites(cur)
	}
	return f
}

func (f *errorFlow) noteWrites(cur inspector.Cursor) {
	switch n := cur.Node().(type) {
	case *ast.AssignStmt:
		for i, target := range n.Lhs {
			f.noteWrite(cur, target, n.Rhs[min(i, len(n.Rhs)-1)], cur.Parent().Node())
		}
	case *ast.ValueSpec:
		for i := 0; i < len(n.Names) && len(n.Values) > 0; i++ {
			f.noteWrite(cur, n.Names[i], n.Values[min(i, len(n.Values)-1)], nil)
		}
	case *ast.RangeStmt:
		f.noteWrite(cur.Child(n.X), n.Value, n.X, n.Body)
	case *ast.CallExpr:
		callee := f.callee(n)
		if typed.Qualified(callee) == "errors.As" && len(n.Args) == 2 {
			f.noteWrite(cur, addressed(n.Args[1]), n.Args[0], nil) // the errors in the copy's fields are stored too
		}
		if s, ok := f.selectCaseOf(n); ok && typed.Runtime(callee) == "Done" {
			f.params[s.signature.Params().At(2)] = storedError // the future's
		}
		if literal, ok := f.literals[callee]; ok {
			signature := f.info.TypeOf(literal.Node().(*ast.FuncLit)).(*types.Signature)
			for i := range signature.Params().Len() {
				for _, arg := range argumentsFor(f.info, n, i) {
					param := signature.Params().At(i)
					f.writes[param] = append(f.writes[param], &errorWrite{value: arg, at: param.Pos()})
				}
			}
		}
	}
}

func (f *errorFlow) noteWrite(statement inspector.Cursor, target, value ast.Expr, covers ast.Node) {
	v := typed.Root(f.info, target)
	if v == nil {
		return
	}
	if _, whole := ast.Unparen(target).(*ast.Ident); !whole {
		covers = nil
	} else if literal, ok := value.(*ast.FuncLit); ok {
		f.literals[v], _ = statement.FindNode(literal)
	}
	f.writes[v] = append(f.writes[v], &errorWrite{value: value, at: statement.Node().End(), covers: covers})
}

// addressed returns the x of &x, or nil.
func addressed(expr ast.Expr) ast.Expr {
	if address, ok := ast.Unparen(expr).(*ast.UnaryExpr); ok && address.Op == token.AND {
		return ast.Unparen(address.X)
	}
	return nil
}

// argumentsFor returns what a call passes for the receiver, or for the parameter that has the index.
func argumentsFor(info *types.Info, call *ast.CallExpr, index int) []ast.Expr {
	if method, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && info.Selections[method] != nil {
		if info.Selections[method].Kind() == types.MethodExpr {
			index++
		} else if index == receiver {
			return []ast.Expr{method.X}
		}
	}
	signature, ok := underlying(info.TypeOf(call.Fun)).(*types.Signature)
	switch {
	case !ok || index < 0 || index >= len(call.Args):
		return nil
	case signature.Variadic() && index == signature.Params().Len()-1:
		return call.Args[index:]
	}
	return call.Args[index : index+1]
}

// sourceOf returns the source of an expression of the function.
func (f *errorFlow) sourceOf(expr ast.Expr) errorSource {
	f.following = map[ast.Node]bool{}
	return f.follow(expr)
}

// followResults returns the source of the errors that a function returns.
func (f *errorFlow) followResults(function inspector.Cursor) (source errorSource) {
	signature, _ := functionParts(function.Node())
	if signature == nil {
		return madeError
	}
	function.Inspect([]ast.Node{(*ast.FuncLit)(nil), (*ast.ReturnStmt)(nil)}, func(cur inspector.Cursor) bool {
		statement, ok := cur.Node().(*ast.ReturnStmt)
		if !ok {
			return cur == function
		}
		for _, result := range statement.Results {
			if t := f.info.TypeOf(result); holdsError(t) || types.AssignableTo(t, gotype.Error) {
				source = source.or(f.follow(result))
			}
		}
		if len(statement.Results) == 0 && signature.Results != nil {
			for _, field := range signature.Results.List {
				for _, name := range field.Names {
					if v := f.info.Defs[name]; v != nil && holdsError(v.Type()) {
						source = source.or(f.followVariable(v, cur))
					}
				}
			}
		}
		return false
	})
	return source
}

// holdsError reports whether t is error, or a list of errors or of results that has one.
func holdsError(t types.Type) bool {
	switch t := t.Underlying().(type) {
	case *types.Slice:
		return typed.IsError(t.Elem())
	case *types.Tuple:
		return slices.ContainsFunc(slices.Collect(t.Variables()), func(v *types.Var) bool { return holdsError(v.Type()) })
	}
	return typed.IsError(t)
}

func (f *errorFlow) follow(expr ast.Expr) errorSource {
	if expr = ast.Unparen(expr); f.following[expr] || f.info.Types[expr].IsNil() {
		return errorSource{}
	}
	f.following[expr] = true
	switch n := expr.(type) {
	case *ast.Ident:
		if v, ok := f.info.Uses[n].(*types.Var); ok && v.Kind() != types.PackageVar {
			use, _ := f.body.FindByPos(n.Pos(), n.End())
			return f.followVariable(v, use)
		}
	case *ast.SelectorExpr:
		if selection := f.info.Selections[n]; selection != nil && isForwardErr(selection) {
			return storedError
		} else if selection != nil {
			return f.follow(n.X)
		}
	case *ast.IndexExpr:
		return f.follow(n.X)
	case *ast.StarExpr:
		return f.follow(n.X)
	case *ast.TypeAssertExpr:
		return f.follow(n.X)
	case *ast.CompositeLit:
		if holdsError(f.info.TypeOf(n)) {
			return f.followAll(n.Elts)
		}
	case *ast.CallExpr:
		return f.followCall(n)
	}
	return madeError
}

func isForwardErr(selection *types.Selection) bool {
	owner := strings.TrimPrefix(types.TypeString(types.Unalias(selection.Recv()), nil), "*")
	return selection.Obj().Name() == "Err" && owner == model.RuntimePath+".ForwardInfo"
}

func (f *errorFlow) followAll(exprs []ast.Expr) (source errorSource) {
	for _, expr := range exprs {
		source = source.or(f.follow(expr))
	}
	return source
}

// followVariable looks at the writes that can reach a use: the last one that surely comes before it, and any that may
// come between the two.
func (f *errorFlow) followVariable(v types.Object, use inspector.Cursor) (source errorSource) {
	pos := use.Node().Pos()
	var from token.Pos
	for _, w := range f.writes[v] {
		if w.covers != nil && w.at <= pos && pos < w.covers.End() {
			from = max(from, w.at)
		}
	}
	if !from.IsValid() {
		source = f.params[v]
	}
	until := f.lastReaching(use, max(from, v.Pos()))
	for _, w := range f.writes[v] {
		if from <= w.at && w.at <= until && !f.leavesFirst(w, use) {
			source = source.or(f.follow(w.value))
		}
	}
	return source
}

// lastReaching returns how far on in the source a write may lie and still run before the use. That is past the use if a
// loop or a function literal around it begins after from.
func (f *errorFlow) lastReaching(use inspector.Cursor, from token.Pos) token.Pos {
	until := use.Node().Pos()
	for cur := range use.Enclosing((*ast.ForStmt)(nil), (*ast.RangeStmt)(nil), (*ast.FuncLit)(nil)) {
		if cur.Node().Pos() < from {
			break
		}
		if _, isLiteral := cur.Node().(*ast.FuncLit); isLiteral {
			return f.body.Node().End()
		}
		until = max(until, cur.Node().End())
	}
	return until
}

// leavesFirst reports whether a write is in a branch that returns, and the use comes after that branch.
func (f *errorFlow) leavesFirst(w *errorWrite, use inspector.Cursor) bool {
	block, ok := w.covers.(*ast.BlockStmt)
	if !ok || len(block.List) == 0 || use.Node().Pos() < block.End() {
		return false
	}
	cur, _ := f.body.FindNode(block)
	_, returns := block.List[len(block.List)-1].(*ast.ReturnStmt)
	return returns && cur.ParentEdgeKind() == edge.IfStmt_Body
}

// passOnErrors are the functions that return the errors which they are given, or what those wrap.
var passOnErrors = []string{
	"append", "cmp.Or", "errors.AsType", "errors.Join", "errors.Unwrap", model.RuntimePath + ".NonRetryable", model.RuntimePath + ".RetryAfter",
}

// neverStored are the runtime's functions that take a Context and return no error of the program's.
var neverStored = []string{"Sleep", "SleepUntil", "Await"}

func (f *errorFlow) followCall(call *ast.CallExpr) (source errorSource) {
	callee := f.callee(call)
	name := typed.Qualified(callee)
	if literal, ok := f.literals[callee]; ok {
		return f.followResults(literal)
	}
	switch {
	case name == "make":
		return errorSource{}
	case slices.Contains(passOnErrors, name):
		return f.followAll(call.Args)
	case name == "fmt.Errorf":
		return f.followErrorf(call)
	case typed.Runtime(callee) == "Select":
		return f.followCases(call.Args[1:])
	case typed.Runtime(callee) != "" && !slices.Contains(neverStored, typed.Runtime(callee)), isCalledIndirectly(callee):
		if typed.PassesContext(f.info, call) && holdsError(f.info.TypeOf(call)) {
			return storedError
		}
		return madeError
	}
	returned := f.useOf(callee).Returns
	source = errorSource{Stored: returned.Stored, Made: returned.Made}
	for _, param := range returned.Params {
		source = source.or(f.followAll(argumentsFor(f.info, call, param)))
	}
	return source
}

// followCases returns the source of a Select's error. That is the very error that the function of a case returns, except
// that a call's goes to its caller.
func (f *errorFlow) followCases(cases []ast.Expr) (source errorSource) {
	for _, expr := range cases {
		switch s, isKnown := f.selectCaseOf(expr); {
		case !isKnown:
			source = source.or(madeError)
		case !s.isCall():
			source = source.or(f.followFunction(s.function))
		}
	}
	return source
}

// followFunction returns the source of the errors of a function that other code calls.
func (f *errorFlow) followFunction(function ast.Expr) errorSource {
	if literal, ok := ast.Unparen(function).(*ast.FuncLit); ok {
		cur, _ := f.body.FindNode(literal)
		return f.followResults(cur)
	}
	named := typed.Named(f.info, function)
	if literal, ok := f.literals[named]; ok {
		return f.followResults(literal)
	}
	returned := f.useOf(named).Returns
	return errorSource{Stored: returned.Stored, Made: returned.Made || len(returned.Params) > 0}
}

var wrappingVerb = regexp.MustCompile(`%(\[\d+\])?w`)

func (f *errorFlow) followErrorf(call *ast.CallExpr) errorSource {
	if format := f.info.Types[call.Args[0]].Value; format != nil && !wrappingVerb.MatchString(constant.StringVal(format)) {
		return madeError
	}
	wrapped := slices.DeleteFunc(slices.Clone(call.Args[1:]), func(arg ast.Expr) bool { return !typed.IsError(f.info.TypeOf(arg)) })
	if len(wrapped) == 0 {
		return madeError
	}
	return f.followAll(wrapped)
}

// isCalledIndirectly reports whether a callee is a function value or a method of an interface, as steps and children are.
func isCalledIndirectly(callee types.Object) bool {
	_, isFunc := callee.(*types.Func)
	return !isFunc || isAbstract(callee)
}
