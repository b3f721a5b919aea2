package sagavet

import (
	"go/ast"
	"go/constant"

	"github.com/sagagen/saga/codegen/internal/typed"
	"github.com/sagagen/saga/internal/history"
)

// checkQueues reports a constant that the runtime refuses as the name of a queue. The call would otherwise fail when an instance
// gets to it, and the steps before it would be undone.
func (c *checker) checkQueues() {
	for cur := range c.root.Preorder((*ast.CallExpr)(nil)) {
		call := cur.Node().(*ast.CallExpr)
		if len(call.Args) != 1 || typed.Runtime(c.callee(call)) != "OnQueue" {
			continue
		}
		name := c.info.Types[call.Args[0]].Value
		if name == nil || name.Kind() != constant.String {
			continue
		}
		if err := history.CheckLabel("the name of the queue", constant.StringVal(name)); err != nil {
			c.report(call.Args[0].Pos(), checkQueue, "the step that is given this option always fails: %v", err)
		}
	}
}
