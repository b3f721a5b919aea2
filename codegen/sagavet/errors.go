package sagavet

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/inspector"

	"github.com/sagagen/saga/codegen/internal/typed"
)

// A question is something that code asks of an error, and that a stored error may not answer truly.
type question struct {
	What    string // "errors.As to net.Error"
	Problem string // why the answer may be wrong, and the remedy
	// Sentinel is the target of an errors.Is. Whether that has a Problem depends on what the caller's package can see.
	Sentinel *sentinel
	// ByIdentity marks a comparison or a type assertion. Those are reported only for an error that is stored whenever it
	// is not nil, since they are right for one that the workflow has made itself.
	ByIdentity bool

	Param int      // the parameter that it is asked of, in a function's fact
	Where string   // its file and line; empty in the function that asks it
	Via   []string // the functions that lead to it, outermost first
}

// An errorUse is the fact of what a function does with errors.
type errorUse struct {
	Returns   errorSource
	Questions []question
}

func (*errorUse) AFact() {}

// An errorsChecker finds the questions that are put to stored errors.
type errorsChecker struct {
	*checker
	catalog *errorCatalog
	uses    map[types.Object]*errorUse
}

// checkErrors follows errors from where they come out of the history to where they are examined. A question that a
// function asks of its parameter is reported at the calls that pass it a stored error.
func (c *checker) checkErrors() {
	e := &errorsChecker{checker: c, catalog: c.catalogErrors(), uses: map[types.Object]*errorUse{}}
	for _, obj := range c.defined {
		if use := e.useOf(obj); len(use.Questions) > 0 || use.Returns.isTraced() {
			c.pass.ExportObjectFact(obj, use)
		}
	}
}

// useOf checks a function the first time that it is asked about. Within a recursion it knows only what it has found so far.
func (e *errorsChecker) useOf(obj types.Object) *errorUse {
	if use := e.uses[obj]; use != nil {
		return use
	}
	use := &errorUse{Returns: madeError}
	e.uses[obj] = use
	code, ok := e.code[obj]
	if !ok {
		e.importFact(obj, use)
		return use
	}

	flow := e.newErrorFlow(obj, code)
	use.Returns = flow.followResults(code)
	for cur := range code.Preorder() {
		e.questionsAt(cur, code, func(subject ast.Expr, q question) {
			e.ask(obj, use, cur.Node().Pos(), flow.sourceOf(subject), q)
		})
	}
	return use
}

// ask reports a question if its subject is a stored error, and hands it on to fn's callers if that is a parameter.
func (e *errorsChecker) ask(fn types.Object, use *errorUse, pos token.Pos, subject errorSource, q question) {
	if q.ByIdentity && subject.Made {
		return
	}
	if subject.Stored {
		e.reportQuestion(pos, q)
	}
	// A library that builds one error from others looks at their types for ends of its own, such as flattening a list.
	if len(subject.Params) == 0 || q.ByIdentity && e.isDependency() && returnsOnlyError(fn) || e.waived(pos, checkErrors) {
		return
	}
	q.Where = cmp.Or(q.Where, e.where(pos))
	for _, q.Param = range subject.Params {
		if !slices.ContainsFunc(use.Questions, func(old question) bool { return old.Param == q.Param && old.What == q.What }) {
			use.Questions = append(use.Questions, q)
		}
	}
}

func returnsOnlyError(fn types.Object) bool {
	signature, ok := fn.Type().(*types.Signature)
	return ok && signature.Results().Len() == 1 && typed.IsError(signature.Results().At(0).Type())
}

// reportQuestion makes at most one finding in a place.
func (e *errorsChecker) reportQuestion(pos token.Pos, q question) {
	if q.Sentinel != nil {
		q.Problem = e.catalog.problemWith(*q.Sentinel)
	}
	switch {
	case q.Problem == "":
	case q.Where == "":
		e.reportOnce(pos, checkErrors, "on a stored error, %s %s", q.What, q.Problem)
	default:
		e.reportOnce(pos, checkErrors, "on a stored error, %s leads to %s (%s), which %s", strings.Join(q.Via, " → "), q.What, q.Where, q.Problem)
	}
}

const (
	neverEqual = "is never true, since the error is not the value that the step returned; use errors.Is"
	neverHolds = "never matches, since the error is not the value that the step returned; use errors.As with a concrete type"
)

// olderPredicates are the functions of package os that predate errors.Is, with what to use instead.
var olderPredicates = map[string]string{
	"os.IsNotExist": "fs.ErrNotExist", "os.IsExist": "fs.ErrExist", "os.IsPermission": "fs.ErrPermission", "os.IsTimeout": "os.ErrDeadlineExceeded",
}

// questionsAt calls found with each question that a node of the code asks, and with the error that it is asked of.
func (e *errorsChecker) questionsAt(cur, code inspector.Cursor, found func(ast.Expr, question)) {
	compare := func(subject, other ast.Expr) {
		if typed.IsError(e.info.TypeOf(subject)) && e.isFixedError(other) {
			found(subject, question{What: "equality with " + types.ExprString(other), Problem: neverEqual, ByIdentity: true})
		}
	}
	assert := func(subject, typ ast.Expr) {
		if t := e.info.Types[typ]; typed.IsError(e.info.TypeOf(subject)) && t.IsType() && !fitsStoredError(t.Type) {
			found(subject, question{What: "a type assertion to " + types.ExprString(typ), Problem: neverHolds, ByIdentity: true})
		}
	}
	switch n := cur.Node().(type) {
	case *ast.CallExpr:
		e.questionsInCall(cur, code, found)
	case *ast.BinaryExpr:
		if n.Op == token.EQL || n.Op == token.NEQ {
			compare(n.X, n.Y)
			compare(n.Y, n.X)
		}
	case *ast.TypeAssertExpr:
		if n.Type != nil {
			assert(n.X, n.Type)
		}
	case *ast.CaseClause:
		for _, value := range n.List {
			switch statement := cur.Parent().Parent().Node().(type) {
			case *ast.SwitchStmt:
				compare(statement.Tag, value)
			case *ast.TypeSwitchStmt:
				assert(switchedOn(statement), value)
			}
		}
	}
}

// switchedOn returns the x of a switch on x.(type).
func switchedOn(statement *ast.TypeSwitchStmt) ast.Expr {
	var guard ast.Expr
	switch assign := statement.Assign.(type) {
	case *ast.ExprStmt:
		guard = assign.X
	case *ast.AssignStmt:
		guard = assign.Rhs[0]
	}
	return ast.Unparen(guard).(*ast.TypeAssertExpr).X
}

// isFixedError reports whether an expression is a sentinel, a constant or a literal.
func (e *errorsChecker) isFixedError(expr ast.Expr) bool {
	_, isLiteral := ast.Unparen(expr).(*ast.CompositeLit)
	return isLiteral || e.info.Types[expr].Value != nil || typed.Qualified(typed.Named(e.info, expr)) != ""
}

func (e *errorsChecker) questionsInCall(cur, code inspector.Cursor, found func(ast.Expr, question)) {
	call := cur.Node().(*ast.CallExpr)
	callee := e.callee(call)
	switch name := typed.Qualified(callee); {
	case name == "errors.Is" && len(call.Args) == 2:
		if target, ok := e.catalog.sentinelOf(call.Args[1]); ok {
			found(call.Args[0], question{What: "errors.Is with " + target.Name, Sentinel: &target})
		}
	case name == "errors.As" && len(call.Args) == 2, name == "errors.AsType":
		if q := e.questionOfAs(cur, code); q.Problem != "" {
			found(call.Args[0], q)
		}
	case olderPredicates[name] != "":
		found(call.Args[0], question{What: name, Problem: "is never true; use errors.Is with " + olderPredicates[name], ByIdentity: true})
	case name != "":
		for _, q := range e.useOf(callee).Questions {
			q.Via = slices.Concat([]string{spell(callee)}, q.Via)
			for _, arg := range argumentsFor(e.info, call, q.Param) {
				found(arg, q)
			}
		}
	}
}
