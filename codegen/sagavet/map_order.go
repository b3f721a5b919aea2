package sagavet

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"

	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/typed"
)

// sequential matches the names of functions and methods that add to the end of something.
var sequential = regexp.MustCompile(`^(Write|Fprint|Push|Append|Enqueue|Encode)`)

// A mapLoop is a range over a map.
type mapLoop struct {
	*checker
	cur  inspector.Cursor
	stmt *ast.RangeStmt
	key  types.Object // or nil

	accumulates, breaks bool
}

// orderOfRangeMatters reports whether a range is over a map and leaves a trace of its order. It is lenient in other
// modules, whose loops the user can neither correct nor waive: there, only calls to the engine count.
func (c *checker) orderOfRangeMatters(cur inspector.Cursor) bool {
	stmt := cur.Node().(*ast.RangeStmt)
	if _, ok := underlying(c.info.TypeOf(stmt.X)).(*types.Map); !ok && !c.iteratesMap(stmt.X) || stmt.Key == nil {
		return false
	}
	body := cur.Child(stmt.Body)
	if c.isDependency() {
		return c.effects(body).Durable
	}
	l := &mapLoop{checker: c, cur: cur, stmt: stmt, key: typed.Named(c.info, stmt.Key)}
	matters := false
	body.Inspect(nil, func(part inspector.Cursor) bool {
		if part.ParentEdgeKind() == edge.IfStmt_Body && l.picksOneKey(part.Parent().Node().(*ast.IfStmt).Cond) {
			return false
		}
		matters = matters || l.showsOrder(part)
		return !matters
	})
	return matters || l.accumulates && l.breaks
}

func (c *checker) iteratesMap(expr ast.Expr) bool {
	call, ok := ast.Unparen(expr).(*ast.CallExpr)
	return ok && slices.Contains([]string{"maps.Keys", "maps.Values", "maps.All"}, typed.Qualified(c.callee(call)))
}

func (l *mapLoop) isKey(expr ast.Expr) bool {
	return l.key != nil && typed.Named(l.info, expr) == l.key
}

func (l *mapLoop) picksOneKey(cond ast.Expr) bool {
	e, ok := ast.Unparen(cond).(*ast.BinaryExpr)
	return ok && e.Op == token.EQL && (l.isKey(e.X) && !l.varies(e.Y) || l.isKey(e.Y) && !l.varies(e.X))
}

// varies reports whether an expression uses a variable of the loop.
func (l *mapLoop) varies(expr ast.Expr) bool {
	return hasNode(expr, func(ident *ast.Ident) bool {
		obj := l.info.Uses[ident]
		return within(obj, l.stmt) || l.isKey(ident) || obj != nil && obj == typed.Named(l.info, l.stmt.Value)
	})
}

func (l *mapLoop) showsOrder(part inspector.Cursor) bool {
	switch n := part.Node().(type) {
	case *ast.CallExpr:
		return l.callShowsOrder(part, n)
	case *ast.AssignStmt:
		for i, target := range n.Lhs {
			if l.assignmentShowsOrder(part, target, n.Tok, n.Rhs[min(i, len(n.Rhs)-1)]) {
				return true
			}
		}
	case *ast.IncDecStmt:
		l.accumulates = l.accumulates || !within(typed.Root(l.info, n.X), l.stmt)
	case *ast.BranchStmt:
		l.breaks = l.breaks || l.leaves(part, l.cur)
	case *ast.ReturnStmt:
		for lit := range part.Enclosing((*ast.FuncLit)(nil)) {
			if l.cur.Contains(lit) {
				return false
			}
		}
		// Which of several bad entries an error names does not change what the workflow does.
		return !typed.Fails(l.info, n, l.underErrorCheck(part)) && slices.ContainsFunc(n.Results, l.varies)
	}
	return false
}

func (l *mapLoop) callShowsOrder(cur inspector.Cursor, call *ast.CallExpr) bool {
	callee := l.callee(call)
	if l.effects(cur.Child(call.Fun)).Durable {
		return true
	}
	_, isVariable := callee.(*types.Var)
	if _, hasCode := l.code[callee]; typed.PassesContext(l.info, call) && !hasCode && (callee == nil || isVariable || isAbstract(callee)) {
		return true
	}
	if callee == nil || !slices.ContainsFunc(call.Args, l.varies) {
		return false
	}
	if isVariable { // a callback that is called for its effect, or an iterator's yield
		_, isStatement := cur.Parent().Node().(*ast.ExprStmt)
		return !within(callee, l.stmt) && (isStatement || callee.Name() == "yield")
	}
	if !sequential.MatchString(callee.Name()) {
		return false
	}
	sink := call.Args[0]
	if sel, ok := call.Fun.(*ast.SelectorExpr); ok && l.info.Selections[sel] != nil {
		sink = sel.X
	}
	_, isStatement := cur.Parent().Node().(*ast.ExprStmt)
	return !l.varies(sink) && (isStatement || callee.Name() != "EncodeToString")
}

// isAbstract reports whether obj is a method of an interface.
func isAbstract(obj types.Object) bool {
	fn, ok := obj.(*types.Func)
	return ok && fn.Signature().Recv() != nil && types.IsInterface(fn.Signature().Recv().Type())
}

func (l *mapLoop) assignmentShowsOrder(stmt inspector.Cursor, target ast.Expr, op token.Token, value ast.Expr) bool {
	root := typed.Root(l.info, target)
	if root == nil || root.Name() == "_" || within(root, l.stmt) {
		return false
	}
	index, _ := ast.Unparen(target).(*ast.IndexExpr)
	if op != token.ASSIGN || index != nil {
		l.accumulates = true
	}
	if hasNode(target, func(e *ast.IndexExpr) bool { return l.isKey(e.Index) }) {
		return false // each turn has a place of its own
	}
	if !l.varies(value) {
		return false
	}
	t := l.info.TypeOf(target)
	if op != token.ASSIGN {
		return !isExact(t) || op == token.QUO_ASSIGN || op == token.REM_ASSIGN
	}

	switch e := ast.Unparen(value).(type) {
	case *ast.BinaryExpr:
		if contains(e, target) {
			l.accumulates = true
			return !isExact(t)
		}
	case *ast.CallExpr:
		if callee := l.callee(e); callee != nil && contains(e, target) {
			l.accumulates = true
			switch callee.Name() {
			case "min", "max", "Min", "Max", "Add", "Sub":
				return false
			case "append":
				return !l.sortedAfter(l.cur, target)
			}
		}
	}
	if index != nil {
		if _, ok := underlying(l.info.TypeOf(index.X)).(*types.Map); ok || l.varies(index.Index) {
			return false
		}
		return !l.sortedAfter(l.cur, index.X)
	}
	return !typed.IsError(t) && !l.keepsExtreme(stmt, target, value)
}

// isExact reports whether sums and the like come out the same in any order, which they do not for floats and strings.
func isExact(t types.Type) bool {
	return t != nil && gotype.HasKind(underlying(t), types.IsInteger|types.IsBoolean)
}

// keepsExtreme recognizes "if v > best { best = v }".
func (l *mapLoop) keepsExtreme(stmt inspector.Cursor, target, value ast.Expr) bool {
	for cur := range stmt.Enclosing((*ast.IfStmt)(nil)) {
		if cond := cur.Node().(*ast.IfStmt).Cond; l.cur.Contains(cur) && contains(cond, target) && contains(cond, value) {
			return true
		}
	}
	return false
}

// collectsUnsorted reports whether a call is slices.Collect(maps.Keys(m)) or the like, with no sort to follow.
func (c *checker) collectsUnsorted(cur inspector.Cursor) bool {
	call := cur.Node().(*ast.CallExpr)
	name := typed.Qualified(c.callee(call))
	if name != "slices.Collect" && name != "slices.AppendSeq" || !slices.ContainsFunc(call.Args, c.iteratesMap) || c.isDependency() {
		return false
	}
	return c.orderOfResultShows(cur)
}

// callerSorts reports whether a function's name is in a call whose result is then sorted. That makes up for a helper
// that only collects from a map.
func (c *checker) callerSorts(name inspector.Cursor, fn types.Object) bool {
	for cur := range name.Enclosing((*ast.CallExpr)(nil)) {
		return c.callee(cur.Node().(*ast.CallExpr)) == fn && !c.summaryOf(fn).Durable && !c.orderOfResultShows(cur)
	}
	return false
}

func (c *checker) orderOfResultShows(cur inspector.Cursor) bool {
	if target := assignedTo(cur); target != nil {
		return !c.sortedAfter(cur.Parent(), target)
	}
	if cur.ParentEdgeKind() == edge.CallExpr_Args {
		return !c.isSorted(cur) && !orderBlind.MatchString(typed.Qualified(c.callee(cur.Parent().Node().(*ast.CallExpr))))
	}
	return true
}

var (
	sorts      = regexp.MustCompile(`^sort\.(Strings|Ints|Float64s|Slice|SliceStable|Stable)$|[./][sS]ort\w*$`)
	orderBlind = regexp.MustCompile(`^(len|cap|slices\.(Contains|ContainsFunc|Min|Max))$`)
)

// sortedAfter reports whether a slice that stmt fills is sorted before anything else can see its order. For a map of
// slices, a loop that sorts counts.
func (c *checker) sortedAfter(stmt inspector.Cursor, slice ast.Expr) bool {
	if index, ok := ast.Unparen(slice).(*ast.IndexExpr); ok {
		slice = index.X
	}
	obj := typed.Named(c.info, slice)
	for function := range stmt.Enclosing(functionNodes...) {
		blind := false
		for use := range function.Preorder((*ast.Ident)(nil)) {
			if use.Node().Pos() < stmt.Node().End() || c.info.Uses[use.Node().(*ast.Ident)] != obj {
				continue
			}
			if c.isSorted(use) {
				return true
			}
			if blind = c.ignoresOrder(use); !blind {
				return false
			}
		}
		// A local slice that is only counted or searched needs no sort.
		v, ok := obj.(*types.Var)
		return blind && ok && v.Kind() == types.LocalVar
	}
	return false
}

func (c *checker) isSorted(use inspector.Cursor) bool {
	isSort := func(cur inspector.Cursor) bool {
		return sorts.MatchString(typed.Qualified(c.callee(cur.Node().(*ast.CallExpr))))
	}
	if use.ParentEdgeKind() == edge.RangeStmt_X {
		if _, ok := underlying(c.info.TypeOf(use.Node().(ast.Expr))).(*types.Map); ok {
			return slices.ContainsFunc(slices.Collect(use.Parent().Preorder((*ast.CallExpr)(nil))), isSort)
		}
	}
	return slices.ContainsFunc(slices.Collect(use.Enclosing((*ast.CallExpr)(nil))), isSort)
}

func (c *checker) ignoresOrder(use inspector.Cursor) bool {
	if use.ParentEdgeKind() == edge.SelectorExpr_Sel {
		use = use.Parent()
	}
	switch parent := use.Parent().Node().(type) {
	case *ast.AssignStmt:
		return slices.Contains(parent.Lhs, use.Node().(ast.Expr))
	case *ast.BinaryExpr:
		return true // a comparison with nil
	case *ast.CallExpr:
		name := typed.Qualified(c.callee(parent))
		if name == "append" { // only s = append(s, …) keeps the order to itself
			assign, ok := use.Parent().Parent().Node().(*ast.AssignStmt)
			return ok && contains(assign.Lhs[0], use.Node().(ast.Expr))
		}
		return orderBlind.MatchString(name) || name == "errors.Join"
	}
	return false
}
