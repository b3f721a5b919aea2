package sagavet

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"

	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/typed"
)

// receiver stands for a method's receiver among the indexes of its parameters.
const receiver = -1

// A nilUse is the fact of how a function treats its pointer parameters, by index.
type nilUse struct {
	Needs []int // it dereferences them with no check
	Tests []int // it compares them with nil, and its result can tell the caller
}

func (*nilUse) AFact() {}

// checkRollbacks reports where a rollback would panic on a nil output.
func (c *checker) checkRollbacks() {
	for _, obj := range c.defined {
		if use := c.nilUseOf(obj); len(use.Needs)+len(use.Tests) > 0 {
			c.pass.ExportObjectFact(obj, use)
		}
	}
	for _, method := range slices.SortedFunc(maps.Keys(c.handlers), func(a, b types.Object) int { return cmp.Compare(a.Pos(), b.Pos()) }) {
		params := method.(*types.Func).Signature().Params()
		for _, out := range c.handlers[method].Outputs {
			if out.Param >= params.Len() {
				continue
			}
			param := params.At(out.Param)
			if code, ok := c.code[method]; ok {
				for _, pos := range c.uncheckedUses(code.Node().(*ast.FuncDecl).Body, param) {
					c.report(pos, checkNilOut, "rollback %s uses %s, which is nil when %s; check %[2]s != nil first%[4]s",
						method.Name(), param.Name(), out.NilWhen, out.Otherwise)
				}
			} else if slices.Contains(c.nilUseOf(method).Needs, out.Param) {
				c.reportPromoted(method, param, out)
			}
		}
	}
}

// reportPromoted reports a rollback that comes from an embedded type of another package, which does not know its role.
func (c *checker) reportPromoted(method types.Object, param *types.Var, out output) {
	if c.pass.ImportObjectFact(method, new(handler)) {
		return
	}
	for cur := range c.root.Preorder((*ast.TypeSpec)(nil)) {
		name := cur.Node().(*ast.TypeSpec).Name
		if typed.Method(c.pass.Pkg, name.Name, method.Name()) == method {
			c.report(name.Pos(), checkNilOut, "%s has the rollback %s, which uses %s though it is nil when %s; check %[3]s != nil there first",
				name, spell(method), param.Name(), out.NilWhen)
		}
	}
}

// nilUseOf never returns nil. Within a recursion it knows only what it has found so far.
func (c *checker) nilUseOf(obj types.Object) *nilUse {
	if use := c.nilUses[obj]; use != nil {
		return use
	}
	use := new(nilUse)
	c.nilUses[obj] = use
	fn, ok := obj.(*types.Func)
	if !ok || fn.Pkg() == nil {
		return use
	}
	code, ok := c.code[fn]
	if !ok {
		if fn.Pkg() != c.pass.Pkg && !c.pass.ImportObjectFact(fn, use) && typed.Opaque(fn.Pkg().Path(), false) {
			use.Needs = []int{receiver} // as nearly all of the standard library's methods do
		}
		return use
	}

	body, signature := code.Node().(*ast.FuncDecl).Body, fn.Signature()
	for i := receiver; i < signature.Params().Len(); i++ {
		param := signature.Recv()
		if i != receiver {
			param = signature.Params().At(i)
		}
		if param == nil || !gotype.IsPointer(param.Type()) {
			continue
		}
		if slices.ContainsFunc(c.uncheckedUses(body, param), func(pos token.Pos) bool { return !c.waived(pos, checkNilOut) }) {
			use.Needs = append(use.Needs, i)
		} else if givesVerdict(signature) && c.comparesWithNil(body, param) {
			use.Tests = append(use.Tests, i)
		}
	}
	return use
}

func givesVerdict(signature *types.Signature) bool {
	results := signature.Results()
	if results.Len() == 0 {
		return false
	}
	last := results.At(results.Len() - 1).Type()
	return typed.IsError(last) || types.Identical(last, types.Typ[types.Bool])
}

func (c *checker) comparesWithNil(body *ast.BlockStmt, v *types.Var) bool {
	return hasNode(body, func(e *ast.BinaryExpr) bool {
		x, _ := typed.ComparedWithNil(c.info, e)
		return typed.Named(c.info, x) == v
	})
}
