package sagavet

import (
	"go/types"

	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/scan"
	"github.com/sagagen/saga/codegen/internal/typed"
)

// A state is a type that a generated Publish function takes.
type state struct {
	Type string // with the path of its package
	Name string // for a message
}

func stateOf(t types.Type) state {
	held := types.Unalias(gotype.Pointee(t)) // a pointer is stored as what it points to
	return state{types.TypeString(held, nil), types.TypeString(held, (*types.Package).Name)}
}

// stateType returns the type of a workflow's state, or nil if it has none or that has not been generated.
func (c *checker) stateType(w *scan.Workflow) types.Type {
	if w.State() == "" {
		return nil
	}
	if publish := typed.GeneratedFunc(c.pass.Fset, c.pass.Pkg, w.State().Publish()); publish != nil {
		return publish.Signature().Params().At(1).Type()
	}
	return nil
}

// checkStates reports a workflow that publishes another's state. An instance has only one, so clients would read that as
// the workflow's own.
func (c *checker) checkStates() {
	for _, w := range c.decls.Workflows {
		code, ok := c.code[c.info.Defs[w.Decl.Name]]
		if !ok {
			continue
		}
		own := c.stateType(w)
		for pos, obj := range c.mentions(code) {
			for _, s := range c.summaryOf(obj).States {
				if w.State() == "" {
					c.report(pos, checkState, "%s publishes the state %s, and workflow %s has none for clients to read; add state= to its //saga:workflow directive",
						spell(obj), s.Name, w.Decl.Name)
				} else if own != nil && stateOf(own) != s {
					c.report(pos, checkState, "%s publishes the state %s, which clients of workflow %s would read as %s; use %s",
						spell(obj), s.Name, w.Decl.Name, w.Directive.State, w.State().Publish())
				}
			}
		}
	}
}
