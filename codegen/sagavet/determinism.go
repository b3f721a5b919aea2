package sagavet

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/inspector"

	"github.com/sagagen/saga/codegen/internal/typed"
)

// A hazard is one instance of a harm.
type hazard struct {
	Harm    harm
	Culprit string   // "time.Now", "a go statement"
	Where   string   // the culprit's file and line; empty in the function that has it
	Via     []string // the functions that lead to it, outermost first
}

func (h hazard) String() string {
	if h.Where == "" {
		return fmt.Sprintf("in workflow code, %s %s; %s", h.Culprit, h.Harm.Does, h.Harm.Fix)
	}
	return fmt.Sprintf("in workflow code, %s leads to %s (%s), which %s; %s", strings.Join(h.Via, " → "), h.Culprit, h.Where, h.Harm.Does, h.Harm.Fix)
}

// checkDeterminism reports the hazards of workflow code, which is any function that takes a runtime.Context. Other
// functions may serve steps too, so theirs are reported where workflow code calls them.
func (c *checker) checkDeterminism() {
	c.root.Inspect(functionNodes, func(cur inspector.Cursor) bool {
		if !c.takesContext(cur.Node()) {
			return true
		}
		c.findHazards(cur, func(pos token.Pos, h hazard, through types.Object) {
			if code, ok := c.code[through]; !ok || !c.takesContext(code.Node()) {
				c.report(pos, h.Harm.Check, "%s", h)
			}
		})
		return false
	})
}

func (c *checker) takesContext(n ast.Node) bool {
	signature, _ := functionParts(n)
	return signature != nil && slices.ContainsFunc(signature.Params.List, func(f *ast.Field) bool { return typed.IsContext(c.info.TypeOf(f.Type)) })
}

// findHazards calls found with each hazard in the code, and with the function or variable, if any, that it came through.
func (c *checker) findHazards(code inspector.Cursor, found func(token.Pos, hazard, types.Object)) {
	inSelect := map[ast.Node]bool{} // one finding covers a select and its cases
	code.Inspect(nil, func(cur inspector.Cursor) bool {
		here := func(h harm, culprit string) {
			if !inSelect[cur.Node()] {
				found(cur.Node().Pos(), hazard{Harm: h, Culprit: culprit}, nil)
			}
		}
		if c.recorded[cur.Node()] {
			return false
		}
		switch n := cur.Node().(type) {
		case *ast.Ident:
			if obj := c.mentioned(cur); obj != nil {
				for _, h := range c.hazardsOf(obj) {
					if h.Harm != mapOrder || !c.callerSorts(cur, obj) {
						found(startOfName(cur), h, obj)
					}
				}
			}
		case *ast.GoStmt:
			here(spawns, "a go statement")
		case *ast.SelectStmt:
			here(selects, "a select")
		case *ast.CommClause:
			if n.Comm != nil {
				for inner := range ast.Preorder(n.Comm) {
					inSelect[inner] = true
				}
			}
		case *ast.SendStmt:
			here(usesChannel, "a send on a channel")
		case *ast.UnaryExpr:
			if n.Op == token.ARROW {
				here(usesChannel, "a receive from a channel")
			}
		case *ast.RangeStmt:
			if _, ok := underlying(c.info.TypeOf(n.X)).(*types.Chan); ok {
				here(usesChannel, "a range over a channel")
			} else if c.orderOfRangeMatters(cur) {
				here(mapOrder, "a range")
			}
		case *ast.CallExpr:
			if c.collectsUnsorted(cur) {
				here(mapOrder, spell(c.callee(n)))
			}
		}
		return true
	})
}

// underlying also sees through a type parameter such as M ~map[K]V.
func underlying(t types.Type) types.Type {
	if t == nil {
		return nil
	}
	iface, ok := t.Underlying().(*types.Interface)
	if !ok || iface.NumEmbeddeds() == 0 {
		return t.Underlying()
	}
	if union, ok := iface.EmbeddedType(0).(*types.Union); ok {
		return union.Term(0).Type().Underlying()
	}
	return underlying(iface.EmbeddedType(0))
}

func (c *checker) hazardsOf(obj types.Object) []hazard {
	if h := libraryHarm(obj); h != (harm{}) {
		return []hazard{{Harm: h, Culprit: spell(obj)}}
	}
	if h := c.handlerOf(obj); h != nil {
		return []hazard{{Harm: h.harm(), Culprit: spell(obj)}} // what the body does is then beside the point
	}
	hazards := slices.Clone(c.summaryOf(obj).Hazards)
	for i, h := range hazards {
		hazards[i].Via = append([]string{spell(obj)}, h.Via...)
		if h.Where == "" {
			hazards[i].Via = nil
		}
	}
	return hazards
}

// findSideEffects notes the functions that are given to runtime.SideEffect, directly or through a variable that has no
// other use.
func (c *checker) findSideEffects() {
	outside := map[types.Object]bool{}
	for cur := range c.root.Preorder((*ast.CallExpr)(nil)) {
		if call := cur.Node().(*ast.CallExpr); typed.Runtime(c.callee(call)) == "SideEffect" && len(call.Args) == 2 {
			switch f := ast.Unparen(call.Args[1]).(type) {
			case *ast.FuncLit, *ast.Ident:
				c.recorded[f] = true
			case *ast.SelectorExpr:
				c.recorded[f.Sel] = true // the receiver is evaluated outside
			}
		}
	}
	if len(c.recorded) == 0 {
		return
	}
	c.root.Inspect(nil, func(cur inspector.Cursor) bool {
		if ident, ok := cur.Node().(*ast.Ident); ok && !c.recorded[ident] {
			outside[c.info.Uses[ident]] = true
		}
		return !c.recorded[cur.Node()]
	})
	for cur := range c.root.Preorder((*ast.FuncLit)(nil)) {
		if v, ok := typed.Named(c.info, assignedTo(cur)).(*types.Var); ok && v.Kind() == types.LocalVar && !outside[v] {
			c.recorded[cur.Node()] = true
		}
	}
}
