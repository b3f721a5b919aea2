package sagavet

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"

	"github.com/sagagen/saga/codegen/internal/typed"
)

// checkLoops reports endless loops that gather rollbacks and never forget them.
func (c *checker) checkLoops() {
	for cur := range c.root.Preorder((*ast.ForStmt)(nil)) {
		loop := cur.Node().(*ast.ForStmt)
		if !c.holdsUntilFailure(loop.Cond) {
			continue
		}
		if s := c.effects(cur.Child(loop.Body)); s.Undoable != "" && !s.Commits && !c.canFinish(cur) {
			c.report(loop.Pos(), checkCommit, "this endless loop adds a rollback for %s on every turn, so one failure would undo them all; call runtime.Commit when a turn's work is final", s.Undoable)
		}
	}
}

// effects returns what a part of a function does through the engine, with the local functions that it names.
func (c *checker) effects(part inspector.Cursor) *summary {
	s := new(summary)
	seen := map[types.Object]bool{}
	var add func(inspector.Cursor)
	add = func(code inspector.Cursor) {
		c.addEffects(s, code)
		for cur := range code.Preorder((*ast.Ident)(nil)) {
			v, ok := c.info.Uses[cur.Node().(*ast.Ident)].(*types.Var)
			if !ok || seen[v] || v.Kind() != types.LocalVar {
				continue
			}
			seen[v] = true
			if _, isFunc := v.Type().Underlying().(*types.Signature); isFunc {
				if name, ok := c.root.FindByPos(v.Pos(), v.Pos()+token.Pos(len(v.Name()))); ok {
					add(name.Parent())
				}
			}
		}
	}
	add(part)
	return s
}

// holdsUntilFailure reports whether a loop's condition is absent, true, or ctx.Err() == nil.
func (c *checker) holdsUntilFailure(cond ast.Expr) bool {
	if cond == nil {
		return true
	}
	if value := c.info.Types[cond].Value; value != nil {
		return constant.BoolVal(value)
	}
	x, op := typed.ComparedWithNil(c.info, cond)
	call, ok := x.(*ast.CallExpr)
	return ok && op == token.EQL && typed.Runtime(c.callee(call)) == "Context.Err"
}

// canFinish reports whether there is a way out of a loop other than failing, or continuing as new, which needs a Commit
// just as much.
func (c *checker) canFinish(loop inspector.Cursor) bool {
	finishes := false
	loop.Inspect(nil, func(cur inspector.Cursor) bool {
		switch n := cur.Node().(type) {
		case *ast.FuncLit:
			return false
		case *ast.ReturnStmt:
			finishes = finishes || !typed.Fails(c.info, n, c.underErrorCheck(cur)) && !c.continuesAsNew(n)
		case *ast.BranchStmt:
			finishes = finishes || c.leaves(cur, loop)
		}
		return true
	})
	return finishes
}

func (c *checker) underErrorCheck(stmt inspector.Cursor) bool {
	for cur := range stmt.Enclosing((*ast.BlockStmt)(nil), (*ast.CaseClause)(nil)) {
		if cur.ParentEdgeKind() == edge.IfStmt_Body && typed.FindsError(c.info, cur.Parent().Node().(*ast.IfStmt).Cond) {
			return true
		}
		if clause, ok := cur.Node().(*ast.CaseClause); ok && len(clause.List) == 1 && typed.FindsError(c.info, clause.List[0]) {
			return true
		}
	}
	return false
}

func (c *checker) continuesAsNew(ret *ast.ReturnStmt) bool {
	if len(ret.Results) == 0 {
		return false
	}
	call, ok := ret.Results[len(ret.Results)-1].(*ast.CallExpr)
	return ok && c.operations[c.callee(call)].Continue != nil
}

// leaves reports whether a break, a continue or a goto ends the loop that it is in.
func (c *checker) leaves(branch, loop inspector.Cursor) bool {
	stmt := branch.Node().(*ast.BranchStmt)
	if stmt.Label != nil {
		label := c.info.Uses[stmt.Label]
		own, ok := loop.Parent().Node().(*ast.LabeledStmt)
		if ok && own.Label.Pos() == label.Pos() {
			return stmt.Tok == token.BREAK
		}
		return !within(label, loop.Node())
	}
	if stmt.Tok == token.BREAK {
		for target := range branch.Enclosing((*ast.ForStmt)(nil), (*ast.RangeStmt)(nil), (*ast.SwitchStmt)(nil), (*ast.TypeSwitchStmt)(nil), (*ast.SelectStmt)(nil)) {
			return target == loop
		}
	}
	return false
}

func within(obj types.Object, n ast.Node) bool {
	return obj != nil && n.Pos() <= obj.Pos() && obj.Pos() < n.End()
}
