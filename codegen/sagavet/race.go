package sagavet

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/inspector"

	"github.com/sagagen/saga/codegen/internal/typed"
)

// The race check has four parts. This file finds the waits that can lose a runtime.First, and reports them.
// race_origins.go says where a future or a context comes from, race_flow.go follows the paths that lead on from a lost
// race, and race_values.go rules out the branches that such a path cannot take.

// A strayWaits is the fact that a function can return while a wait that has lost a race is still open. That does no
// harm if the caller cancels the context or ends the workflow, so it is judged at each call.
type strayWaits struct {
	Waits []strayWait
}

func (*strayWaits) AFact() {}

// A strayWait is one way for a function to return with a losing wait open.
type strayWait struct {
	Event   string
	Where   string  // the file and line of the First
	Results []value // what the function then returns

	cancels []types.Object // a function literal shares these with its caller
}

// A loss is one way for a wait to be left open by a call: of First, or of a function that has a stray wait.
type loss struct {
	strayWait // its Results are the call's

	call    *ast.CallExpr
	holders []types.Object // the variables through which the workflow could still get the event
	winners []ast.Expr     // the futures that may have won, whose Get does not wait
}

// A raceChecker checks the functions of one package, each after those that it calls.
type raceChecker struct {
	*checker
	strays map[ast.Node][]strayWait // for each function that has been checked
}

// checkRaces reports waits that have lost a runtime.First, and can still take an event while the workflow goes on.
func (c *checker) checkRaces() {
	r := &raceChecker{c, map[ast.Node][]strayWait{}}
	for fn := range c.root.Preorder(functionNodes...) {
		waits := r.checkFunction(fn)
		if decl, ok := fn.Node().(*ast.FuncDecl); ok && len(waits) > 0 {
			c.pass.ExportObjectFact(c.info.Defs[decl.Name], &strayWaits{waits})
		}
	}
}

// enclosingFunction returns the innermost function around cur, or nil.
func enclosingFunction(cur inspector.Cursor) ast.Node {
	for fn := range cur.Enclosing(functionNodes...) {
		return fn.Node()
	}
	return nil
}

// checkFunction reports a function's findings, once, and returns its stray waits. Within a recursion it knows none.
func (r *raceChecker) checkFunction(fn inspector.Cursor) []strayWait {
	if waits, checked := r.strays[fn.Node()]; checked {
		return waits
	}
	r.strays[fn.Node()] = nil
	var waits []strayWait
	for cur := range fn.Preorder((*ast.CallExpr)(nil)) {
		if enclosingFunction(cur) == fn.Node() {
			waits = append(waits, r.checkCall(fn, cur.Node().(*ast.CallExpr))...)
		}
	}
	r.strays[fn.Node()] = waits
	return waits
}

// checkCall gives a call at most one finding. If it has none, it returns the waits that outlive the function.
func (r *raceChecker) checkCall(fn inspector.Cursor, call *ast.CallExpr) (waits []strayWait) {
	isFirst := typed.Runtime(r.callee(call)) == "First"
	var losses []loss
	if isFirst {
		losses = r.lossesOfFirst(fn, call)
	} else {
		losses = r.lossesOfHelper(call)
	}
	for _, l := range losses {
		next, returns := r.follow(fn, l)
		if next != nil {
			r.reportLoss(l, isFirst, next)
			return nil
		}
		for _, results := range returns {
			stray := strayWait{l.Event, l.Where, results, l.cancels}
			if !slices.ContainsFunc(waits, func(old strayWait) bool { return slices.Equal(old.Results, results) }) {
				waits = append(waits, stray)
			}
		}
	}
	if len(waits) > 0 && r.waived(call.Pos(), checkRace) {
		return nil
	}
	return waits
}

func (r *raceChecker) reportLoss(l loss, isFirst bool, next *ast.CallExpr) {
	harm := fmt.Sprintf("still take an event, which nothing reads, once the workflow goes on to %s (%s)", spellCall(next), r.where(next.Pos()))
	const orSelect = ", or use runtime.Select, whose other cases take nothing"
	remedy := "start the wait under runtime.WithCancel, and call cancel straight after First" + orSelect
	if !isFirst {
		r.report(l.call.Pos(), checkRace, "%s can return with a wait for %s that has lost a First (%s) and can %s; %s",
			spellCall(l.call), l.Event, l.Where, harm, remedy)
		return
	}
	if len(l.cancels) > 0 {
		remedy = fmt.Sprintf("call %s() straight after First", l.cancels[0].Name()) + orSelect
	}
	r.report(l.call.Pos(), checkRace, "the wait for %s can lose this First and %s; %s", l.Event, harm, remedy)
}

func spellCall(call *ast.CallExpr) string {
	if _, ok := ast.Unparen(call.Fun).(*ast.FuncLit); ok {
		return "a function literal"
	}
	return types.ExprString(call.Fun)
}

// lossesOfFirst returns a loss for each wait among First's futures and each other future that can beat it.
func (r *raceChecker) lossesOfFirst(fn inspector.Cursor, first *ast.CallExpr) (losses []loss) {
	futures, inOrder := first.Args[1:], true
	if first.Ellipsis.IsValid() {
		if elements, ok := r.origins.elements(futures[0], first); ok {
			futures = elements
		} else {
			inOrder = false
		}
	}
	for i, future := range futures {
		for _, start := range r.origins.starts(future) {
			l, ok := r.waitStartedBy(start, fn)
			if !ok {
				continue
			}
			l.call, l.Where = first, r.where(first.Pos())
			if !inOrder {
				// A loop starts several waits, so one loses whatever First returns. Otherwise the index decides.
				l.Results, l.winners = []value{undecided, isNil}, futures
				if r.origins.repeats(start, first) {
					l.Results[0] = unknown
				}
				losses = append(losses, l)
			}
			for j := range futures {
				if j != i {
					l.Results, l.winners = []value{value(fmt.Sprint(j)), isNil}, futures[j:j+1]
					losses = append(losses, l)
				}
			}
		}
	}
	return losses
}

// waitStartedBy describes the wait in the coroutine that a call starts. It returns false if there is none, or if code
// outside the function could read or cancel it.
func (r *raceChecker) waitStartedBy(start *ast.CallExpr, fn inspector.Cursor) (loss, bool) {
	cur, _ := fn.FindNode(start)
	if !cur.Valid() || enclosingFunction(cur) != fn.Node() {
		return loss{}, false
	}
	waits := r.effects(cur).Waits
	if len(waits) == 0 || r.onlyListens(cur) {
		return loss{}, false
	}
	// A function literal need not wait under the context that it is given.
	waiting := start
	for inner := range cur.Preorder((*ast.CallExpr)(nil)) {
		if call := inner.Node().(*ast.CallExpr); typed.PassesContext(r.info, call) && len(r.effects(inner).Waits) > 0 {
			waiting = call
		}
	}
	cancels, known := r.origins.cancels(waiting)
	holders := r.origins.holders(start)
	outside := func(holder types.Object) bool {
		v, ok := holder.(*types.Var)
		return !ok || v.Kind() != types.LocalVar || !within(v, fn.Node())
	}
	if !known || !typed.PassesContext(r.info, waiting) || slices.ContainsFunc(holders, outside) {
		return loss{}, false
	}
	return loss{strayWait: strayWait{Event: waits[0].Name, cancels: cancels}, holders: holders}, true
}

// onlyListens reports whether a coroutine handles events in an endless loop. Its future has no event to deliver.
func (r *raceChecker) onlyListens(start inspector.Cursor) bool {
	code := []inspector.Cursor{start}
	for _, obj := range r.mentions(start) {
		if named, ok := r.code[obj]; ok {
			code = append(code, named)
		}
	}
	for _, part := range code {
		for loop := range part.Preorder((*ast.ForStmt)(nil)) {
			endless := r.holdsUntilFailure(loop.Node().(*ast.ForStmt).Cond) && !r.canFinish(loop)
			if endless && len(r.effects(loop).Waits) > 0 {
				return true
			}
		}
	}
	return false
}

// lossesOfHelper returns a loss for each stray wait of the function that a call runs.
func (r *raceChecker) lossesOfHelper(call *ast.CallExpr) (losses []loss) {
	name, function := typed.Runtime(r.callee(call)), call.Fun
	if name == "Pivot" || name == "Regardless" {
		name = "Scope" // each runs its function in one
	}
	takesFunction := name == "Scope" || name == "Map" || name == "Batch"
	if takesFunction {
		function = call.Args[len(call.Args)-1]
	}
	for _, stray := range r.straysOf(function) {
		switch {
		case name == "Scope" && stray.Results[0] == notNil:
			continue // a scope that fails cancels its coroutines
		case name == "Scope":
			stray.Results = []value{isNil}
		case name == "Map":
			stray.Results = []value{undecided, stray.Results[1]}
		case name == "Batch":
			stray.Results = []value{undecided}
		}
		if cancels, known := r.origins.cancels(call); known {
			stray.cancels = append(cancels, stray.cancels...)
			losses = append(losses, loss{strayWait: stray, call: call})
		}
	}
	return losses
}

// straysOf returns the stray waits of a function literal, of a variable that holds one, or of a named function.
func (r *raceChecker) straysOf(function ast.Expr) []strayWait {
	obj := typed.Named(r.info, function)
	if sets := r.origins.assigned[obj]; len(sets) == 1 {
		function = sets[0].value
	}
	if literal, ok := ast.Unparen(function).(*ast.FuncLit); ok {
		cur, _ := r.root.FindNode(literal)
		return r.checkFunction(cur)
	}
	if _, ok := obj.(*types.Func); !ok {
		return nil
	}
	if code, ok := r.code[obj]; ok {
		return r.checkFunction(code)
	}
	imported := new(strayWaits)
	r.importFact(obj, imported)
	return imported.Waits
}
