package sagavet

import (
	"go/ast"
	"go/types"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"

	"github.com/sagagen/saga/codegen/internal/typed"
)

// hasNode reports whether root, or a part of it, is a node of type N that is wanted.
func hasNode[N ast.Node](root ast.Node, wanted func(N) bool) bool {
	for n := range ast.Preorder(root) {
		if n, ok := n.(N); ok && wanted(n) {
			return true
		}
	}
	return false
}

// contains reports whether a part of n is spelt like expr.
func contains(n ast.Node, expr ast.Expr) bool {
	text := types.ExprString(expr)
	return hasNode(n, func(part ast.Expr) bool { return types.ExprString(part) == text })
}

// assignedTo returns what an expression is assigned to, or nil if it is not a value of an assignment or of a declaration.
func assignedTo(value inspector.Cursor) ast.Expr {
	if kind, i := value.ParentEdge(); kind == edge.AssignStmt_Rhs || kind == edge.ValueSpec_Values {
		targets, _ := typed.Assignment(value.Parent().Node())
		return targets[i]
	}
	return nil
}

// functionNodes are the kinds of node that are functions.
var functionNodes = []ast.Node{(*ast.FuncDecl)(nil), (*ast.FuncLit)(nil)}

// functionParts returns the signature and the body of a function's declaration or literal, and nil for any other node.
func functionParts(n ast.Node) (*ast.FuncType, *ast.BlockStmt) {
	switch n := n.(type) {
	case *ast.FuncDecl:
		return n.Type, n.Body
	case *ast.FuncLit:
		return n.Type, n.Body
	}
	return nil, nil
}
