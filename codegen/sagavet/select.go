package sagavet

import (
	"go/ast"
	"go/types"

	"github.com/sagagen/saga/codegen/internal/typed"
)

// A selectCase is a call that makes a case of a runtime.Select: of a generated On function, of After or of Done.
type selectCase struct {
	function  ast.Expr // what runs if the case is chosen
	signature *types.Signature
}

// isCall reports whether the case's function returns a reply.
func (s selectCase) isCall() bool { return s.signature.Results().Len() == 2 }

// selectCaseOf returns false for any other expression, also for a helper of the user's that returns a case.
func (c *checker) selectCaseOf(expr ast.Expr) (selectCase, bool) {
	call, ok := ast.Unparen(expr).(*ast.CallExpr)
	if !ok || len(call.Args) == 0 || !typed.IsCase(c.info.TypeOf(call)) {
		return selectCase{}, false
	}
	fn, ok := c.callee(call).(*types.Func)
	if !ok || typed.Runtime(fn) == "" && !typed.IsGenerated(c.pass.Fset, fn.Pos()) {
		return selectCase{}, false
	}
	function := call.Args[len(call.Args)-1]
	signature, ok := underlying(c.info.TypeOf(function)).(*types.Signature)
	return selectCase{function, signature}, ok
}
