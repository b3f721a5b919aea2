package sagavet

import (
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"slices"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/cfg"

	"github.com/sagagen/saga/codegen/internal/typed"
)

// maxPathsPerBlock bounds the work for a function with many flags, each of which can double the number of paths.
const maxPathsPerBlock = 64

// A raceFlow follows the paths through a function that lead on from one loss.
type raceFlow struct {
	*raceChecker
	loss
	fn        inspector.Cursor
	signature *types.Signature
	winner    types.Object // the variable that has First's index, or nil
}

// A path is a place in a function, with what is known on one way there.
type path struct {
	block   *cfg.Block
	index   int  // of the block's node
	atStart bool // the node is the one whose call has just lost the race
	values  map[types.Object]value
	holders []types.Object // those of the loss that have not been overwritten
}

func (p path) node() ast.Node { return p.block.Nodes[p.index] }

// A verdict tells a walk what to do after a node.
type verdict int

const (
	keepGoing verdict = iota
	endPath
	endWalk
)

// follow returns a call with which the workflow goes on while the losing wait is open and will not be read. If there is
// none, it returns the results of each return that leaves the wait open.
func (r *raceChecker) follow(fn inspector.Cursor, l loss) (next *ast.CallExpr, returns [][]value) {
	f := &raceFlow{raceChecker: r, loss: l, fn: fn}
	start, ok := f.start()
	handedOver, cancelIsDeferred := f.earlierUses()
	if !ok || handedOver {
		return nil, nil
	}
	f.walk(start, func(p path) verdict {
		if _, deferred := p.node().(*ast.DeferStmt); deferred {
			cancelIsDeferred = cancelIsDeferred || f.uses(p, f.cancels)
			return keepGoing
		}
		if f.uses(p, f.cancels) || f.uses(p, p.holders) {
			return endPath
		}
		if call := f.goesOn(p); call != nil && !f.isReadLater(p) {
			next = call
			return endWalk
		}
		if ret, ok := p.node().(*ast.ReturnStmt); ok && !cancelIsDeferred {
			returns = append(returns, f.results(ret, p))
		}
		return keepGoing
	})
	return next, returns
}

// start returns the path that begins at the loss's call. It returns false if nothing reaches the call.
func (f *raceFlow) start() (path, bool) {
	var body *ast.BlockStmt
	switch fn := f.fn.Node().(type) {
	case *ast.FuncDecl:
		body, f.signature = fn.Body, f.info.Defs[fn.Name].Type().(*types.Signature)
	case *ast.FuncLit:
		body, f.signature = fn.Body, f.info.TypeOf(fn).(*types.Signature)
	}
	graph := cfg.New(body, func(call *ast.CallExpr) bool { return !neverReturns.MatchString(typed.Qualified(f.callee(call))) })
	for _, block := range graph.Blocks {
		for i, n := range block.Nodes {
			if !block.Live || !encloses(n, f.call) {
				continue
			}
			if targets, _ := typed.Assignment(n); len(targets) > 0 && f.winners != nil {
				f.winner = typed.Named(f.info, targets[0])
			}
			return path{block: block, index: i, atStart: true, values: f.initialFlags(), holders: f.holders}, true
		}
	}
	return path{}, false
}

// earlierUses looks at the code before the loss's call. The wait is handed over if other code has been given its
// cancel function, or a function literal can read its future: that code may deal with it at any time.
func (f *raceFlow) earlierUses() (handedOver, cancelIsDeferred bool) {
	for cur := range f.fn.Preorder((*ast.Ident)(nil)) {
		obj := f.info.Uses[cur.Node().(*ast.Ident)]
		kind := cur.ParentEdgeKind()
		if cur.Node().Pos() > f.call.Pos() || kind == edge.AssignStmt_Lhs {
			continue
		}
		inLiteral := enclosingFunction(cur) != f.fn.Node()
		switch {
		case slices.Contains(f.holders, obj):
			handedOver = handedOver || inLiteral && len(f.origins.starts(cur.Node().(*ast.Ident))) > 0
		case !slices.Contains(f.cancels, obj):
		case f.isDeferred(cur):
			cancelIsDeferred = true
		case inLiteral || kind != edge.CallExpr_Fun:
			handedOver = true
		}
	}
	return handedOver, cancelIsDeferred
}

// isDeferred reports whether cur is in a defer statement of the function itself.
func (f *raceFlow) isDeferred(cur inspector.Cursor) bool {
	for stmt := range cur.Enclosing((*ast.DeferStmt)(nil)) {
		if enclosingFunction(stmt) == f.fn.Node() {
			return true
		}
	}
	return false
}

// walk visits the nodes on each path that leads on from start, and reports whether visit ended the walk.
func (f *raceFlow) walk(start path, visit func(path) verdict) bool {
	seen := map[*cfg.Block][]string{}
	for work := []path{start}; len(work) > 0; work = work[1:] {
		p := work[0]
		next := f.successors(p)
		if p.index < len(p.block.Nodes) {
			switch visit(p) {
			case endWalk:
				return true
			case endPath:
				continue
			}
		}
		for _, q := range next {
			if q.index == 0 {
				state := fmt.Sprint(q.values, q.holders)
				if slices.Contains(seen[q.block], state) || len(seen[q.block]) == maxPathsPerBlock {
					continue
				}
				seen[q.block] = append(seen[q.block], state)
			}
			work = append(work, q)
		}
	}
	return false
}

// successors returns the paths that are one node longer than p.
func (f *raceFlow) successors(p path) (next []path) {
	q := path{block: p.block, index: p.index + 1, values: maps.Clone(p.values), holders: p.holders}
	blocks := p.block.Succs
	if p.index < len(p.block.Nodes) {
		f.assign(p, &q)
		if q.index < len(p.block.Nodes) {
			return []path{q}
		}
		if cond, ok := p.node().(ast.Expr); ok && len(blocks) == 2 {
			switch f.condition(cond, p) {
			case isTrue:
				blocks = blocks[:1]
			case isFalse:
				blocks = blocks[1:]
			case undecided:
				return nil // either branch may be the one on which the wait has won
			}
		}
	}
	for _, block := range blocks {
		q.block, q.index = block, 0
		next = append(next, q)
	}
	return next
}

// isReadLater reports whether some path from p reads the losing future, so that an event which it takes is not lost.
func (f *raceFlow) isReadLater(p path) bool {
	return f.walk(p, func(q path) verdict {
		if f.uses(q, q.holders) {
			return endWalk
		}
		return keepGoing
	})
}

// uses reports whether the path's node uses one of the variables. Assigning to one is no use of it, and neither is
// picking the winner out of a slice.
func (f *raceFlow) uses(p path, variables []types.Object) bool {
	targets, _ := typed.Assignment(p.node())
	found := false
	ast.Inspect(p.node(), func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.CallExpr:
			return !p.atStart || n != f.call
		case *ast.IndexExpr:
			return f.winner == nil || typed.Named(f.info, n.Index) != f.winner
		case *ast.Ident:
			found = found || slices.Contains(variables, f.info.Uses[n]) && !slices.Contains(targets, ast.Expr(n))
		}
		return true
	})
	return found
}

// goesOn returns a call in the path's node that waits or adds to the history, or nil.
func (f *raceFlow) goesOn(p path) (found *ast.CallExpr) {
	ast.Inspect(p.node(), func(n ast.Node) bool {
		call, isCall := n.(*ast.CallExpr)
		if isCall && found == nil && (!p.atStart || call.End() > f.call.End()) && f.isDurable(call) {
			found = call
		}
		_, isLiteral := n.(*ast.FuncLit)
		return !isLiteral
	})
	return found
}

func (f *raceFlow) isDurable(call *ast.CallExpr) bool {
	callee := f.callee(call)
	if f.operations[callee].Continue != nil {
		return false // it only makes the error that ends the run
	}
	if get, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && typed.Runtime(callee) == "Future.Get" {
		return !f.mayHaveWon(get.X)
	}
	if isIndirect(callee) && typed.PassesContext(f.info, call) {
		return true
	}
	if callee != nil && len(f.origins.assigned[callee]) == 0 {
		return f.summaryOf(callee).Durable || slices.Contains(durableCalls, typed.Runtime(callee))
	}
	function, _ := f.fn.FindNode(call.Fun)
	return f.effects(function).Durable
}

// isIndirect reports whether a callee is an interface's method, a field or a parameter, whose code cannot be seen.
func isIndirect(callee types.Object) bool {
	if v, ok := callee.(*types.Var); ok {
		return v.IsField() || v.Kind() == types.ParamVar
	}
	return isAbstract(callee)
}

// mayHaveWon reports whether a future can be the one that won the race.
func (f *raceFlow) mayHaveWon(future ast.Expr) bool {
	variable, starts := typed.Root(f.info, future), f.origins.starts(future)
	return slices.ContainsFunc(f.winners, func(winner ast.Expr) bool {
		sameStart := slices.ContainsFunc(f.origins.starts(winner), func(start *ast.CallExpr) bool { return slices.Contains(starts, start) })
		return sameStart || variable != nil && variable == typed.Root(f.info, winner)
	})
}
