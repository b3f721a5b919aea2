package sagavet

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"iter"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/inspector"

	"github.com/sagagen/saga/codegen/internal/scan"
	"github.com/sagagen/saga/codegen/internal/typed"
)

// A summary is the fact of what a function does, with all that it calls. A package-level variable has that of its
// initial value.
type summary struct {
	Hazards  []hazard // at most one for each harm
	Waits    []event
	Cases    []event // those for which it makes a case of a Select
	States   []state // those that it publishes
	Undoable string  // a step or an event with a rollback that it starts
	Commits  bool
	Durable  bool // it adds to the history, or waits
	IsSend   bool // it is itself a generated function that sends an event
}

func (*summary) AFact() {}

// size grows whenever a summary gains something.
func (s *summary) size() int {
	n := len(s.Hazards) + len(s.Waits) + len(s.Cases) + len(s.States) + len(s.Undoable)
	for _, flag := range []bool{s.Commits, s.Durable} {
		if flag {
			n++
		}
	}
	return n
}

// An event is a type with an event directive.
type event struct{ Path, Package, Name string }

// summaryOf never returns nil.
func (c *checker) summaryOf(obj types.Object) *summary {
	s := c.summaries[obj]
	if s == nil {
		s = new(summary)
		c.importFact(obj, s)
		c.summaries[obj] = s
	}
	return s
}

// summarize works out and exports the summaries of the package. They only grow, so the rounds end, recursion or not.
func (c *checker) summarize() {
	c.summarizeGenerated()
	for grown := true; grown; {
		grown = false
		for _, obj := range c.defined {
			s := c.summaryOf(obj)
			before := s.size()
			c.addEffects(s, c.code[obj])
			c.addHazards(s, c.code[obj])
			grown = grown || s.size() > before
		}
	}
	for obj, s := range c.summaries {
		if s.size() > 0 && obj.Pkg() == c.pass.Pkg {
			c.pass.ExportObjectFact(obj, s)
		}
	}
}

func (c *checker) summarizeGenerated() {
	pkg := c.pass.Pkg
	for obj, op := range c.operations {
		s := c.summaryOf(obj)
		s.Durable, s.IsSend = op.Case == nil && op.Publish == nil, op.Send != nil
		taking := func(e *scan.Event) []event {
			if e.Rollback != nil {
				s.Undoable = "event " + e.Name
			}
			return []event{{pkg.Path(), pkg.Name(), e.Spec.Name.Name}}
		}
		switch {
		case op.Step != nil && op.Step.Rollback != nil:
			s.Undoable = "step " + op.Step.Name
		case op.Wait != nil:
			s.Waits = taking(op.Wait)
		case op.Case != nil:
			s.Cases = taking(op.Case)
		case op.Publish != nil:
			s.States = []state{stateOf(c.stateType(op.Publish))}
		}
	}
	for _, w := range c.decls.Workflows {
		for _, name := range []string{w.Prefix.Client(), w.Prefix.Instance()} {
			for method := range interfaceNamed(pkg, name).Methods() {
				if h := clientHarm(method); h != (harm{}) {
					c.summaryOf(method).Hazards = []hazard{{Harm: h, Culprit: spell(method)}}
				}
			}
		}
	}
}

// clientHarm returns the harm of a method of a generated client or instance, which is the zero value if it has none.
func clientHarm(method *types.Func) harm {
	switch name := method.Name(); {
	case name == "Get" || name == "ID":
		return harm{}
	case strings.HasPrefix(name, "Send") && method.Signature().Variadic():
		return sendsByClient
	}
	return usesClient
}

// interfaceNamed returns an empty interface if the package has none of that name.
func interfaceNamed(pkg *types.Package, name string) *types.Interface {
	if obj := pkg.Scope().Lookup(name); obj != nil {
		if iface, ok := obj.Type().Underlying().(*types.Interface); ok {
			return iface
		}
	}
	return types.NewInterfaceType(nil, nil)
}

// addEffects adds what the code does through the engine.
func (c *checker) addEffects(s *summary, code inspector.Cursor) {
	for pos, obj := range c.mentions(code) {
		other := c.summaryOf(obj)
		s.Waits = addUnlessWaived(c, pos, checkEvent, s.Waits, other.Waits)
		s.Cases = addUnlessWaived(c, pos, checkEvent, s.Cases, other.Cases)
		s.States = addUnlessWaived(c, pos, checkState, s.States, other.States)
		name := typed.Runtime(obj)
		s.Undoable = cmp.Or(s.Undoable, other.Undoable)
		s.Commits = s.Commits || other.Commits || slices.Contains(committingCalls, name)
		s.Durable = s.Durable || other.Durable || slices.Contains(durableCalls, name)
	}
}

var committingCalls = []string{"Commit", "Pivot", "Regardless", "Batch"}

var durableCalls = []string{
	"Go", "Map", "All", "First", "Future.Get", "Select", "Race", "Await",
	"Sleep", "SleepUntil", "SideEffect", "Patched", "RetirePatch", "Scope", "Commit", "Pivot", "Regardless", "Batch",
}

// addUnlessWaived adds to a list of a summary the items that it lacks, unless the mention at pos has a waiver for them.
func addUnlessWaived[T comparable](c *checker, pos token.Pos, waivable check, list, items []T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) && !c.waived(pos, waivable) {
			list = append(list, item)
		}
	}
	return list
}

func (c *checker) addHazards(s *summary, code inspector.Cursor) {
	c.findHazards(code, func(pos token.Pos, h hazard, _ types.Object) {
		if c.waived(pos, h.Harm.Check) || slices.ContainsFunc(s.Hazards, func(old hazard) bool { return old.Harm == h.Harm }) {
			return
		}
		h.Where = cmp.Or(h.Where, c.where(pos))
		s.Hazards = append(s.Hazards, h)
	})
}

// mentions yields the functions, methods and package-level variables that code names. Naming a function counts as
// calling it, which covers callbacks and method values without tracking where they go.
func (c *checker) mentions(code inspector.Cursor) iter.Seq2[token.Pos, types.Object] {
	return func(yield func(token.Pos, types.Object) bool) {
		for cur := range code.Preorder((*ast.Ident)(nil)) {
			if obj := c.mentioned(cur); obj != nil && !yield(startOfName(cur), obj) {
				return
			}
		}
	}
}

func (c *checker) mentioned(ident inspector.Cursor) types.Object {
	switch obj := c.info.Uses[ident.Node().(*ast.Ident)].(type) {
	case *types.Func:
		return obj.Origin()
	case *types.Builtin:
		return obj
	case *types.Var:
		if isPackageLevelValue(obj) {
			return obj
		}
	}
	return nil
}

// startOfName returns the position of x for the f of x.f.
func startOfName(ident inspector.Cursor) token.Pos {
	if sel, ok := ident.Parent().Node().(*ast.SelectorExpr); ok {
		if x, ok := sel.X.(*ast.Ident); ok {
			return x.Pos()
		}
	}
	return ident.Node().Pos()
}
