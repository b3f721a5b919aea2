package sagavet

import (
	"go/ast"

	"github.com/sagagen/saga/codegen/internal/typed"
)

// unnoticed says, for the runtime's functions, what goes unnoticed when their error is dropped.
var unnoticed = map[string]string{
	"Select": "a cancellation or the failure of a case",
	"Await":  "a cancellation, with the condition still false",
	"Race":   "the failure of all its functions",
}

// checkDropped reports statements that throw away a case, or an error without which the workflow would go on as if
// something had happened. Assigning the result to _ says that this is meant.
func (c *checker) checkDropped() {
	for cur := range c.root.Preorder((*ast.ExprStmt)(nil)) {
		call, ok := ast.Unparen(cur.Node().(*ast.ExprStmt).X).(*ast.CallExpr)
		if !ok {
			continue
		}
		callee := c.callee(call)
		consequence := unnoticed[typed.Runtime(callee)]
		if callee != nil && c.summaryOf(callee).IsSend {
			consequence = "an event that was not sent"
		}
		if _, isCase := c.selectCaseOf(call); isCase {
			c.report(call.Pos(), checkDropped, "%s only makes a case, so its function never runs; pass the case to runtime.Select", spellCall(call))
		} else if consequence != "" {
			c.report(call.Pos(), checkDropped, "the error of %s is dropped, so the workflow goes on after %s; handle it, or assign it to _", spellCall(call), consequence)
		}
	}
}
