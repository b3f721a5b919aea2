package sagavet

import (
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/sagagen/saga/codegen/internal/typed"
)

// A handler is the fact that a method is the body of a step or of a rollback.
type handler struct {
	Steps   string // the generated interface through which workflows call it; empty if it is only a rollback
	Outputs []output
}

func (*handler) AFact() {}

// An output is a rollback's parameter that may be nil.
type output struct {
	Param     int
	NilWhen   string
	Otherwise string // the end of the advice: what to do when it is nil
}

func (h *handler) harm() harm {
	if h.Steps == "" {
		return harm{checkStepBody, "runs a rollback outside the engine", "return an error, from the workflow or inside runtime.Scope, or make it a step"}
	}
	return harm{checkStepBody, "runs a step's body directly, with no record, retry or rollback", "call the step through " + h.Steps}
}

func (c *checker) handlerOf(obj types.Object) *handler {
	if imported := new(handler); c.handlers[obj] == nil && c.importFact(obj, imported) {
		return imported
	}
	return c.handlers[obj]
}

// findHandlers marks the methods of the generated …Handlers interfaces, and then those of every type in the package
// that implements one, from here or from an import. Steps that are declared on an interface have their bodies there.
func (c *checker) findHandlers() {
	c.markGeneratedHandlers()
	contracts := map[*types.Named]bool{}
	methods := slices.Collect(maps.Keys(c.handlers))
	for _, fact := range c.pass.AllObjectFacts() {
		if _, ok := fact.Fact.(*handler); ok {
			methods = append(methods, fact.Object)
		}
	}
	for _, method := range methods {
		named, ok := method.(*types.Func).Signature().Recv().Type().(*types.Named)
		if ok && types.IsInterface(named) && strings.HasSuffix(named.Obj().Name(), "Handlers") {
			contracts[named] = true
		}
	}

	scope := c.pass.Pkg.Scope()
	for _, contract := range slices.SortedFunc(maps.Keys(contracts), func(a, b *types.Named) int { return strings.Compare(a.String(), b.String()) }) {
		for _, name := range scope.Names() {
			if owner, ok := scope.Lookup(name).(*types.TypeName); ok {
				c.markImplementation(owner.Type(), contract.Underlying().(*types.Interface))
			}
		}
	}
	for obj, h := range c.handlers {
		if obj.Pkg() == c.pass.Pkg {
			c.pass.ExportObjectFact(obj, h)
		}
	}
}

func (c *checker) markGeneratedHandlers() {
	pkg := c.pass.Pkg
	for _, service := range c.decls.Services {
		byName := map[string]*handler{}
		for method := range interfaceNamed(pkg, service.Prefix.Handlers()).Methods() {
			c.handlers[method] = new(handler)
			byName[method.Name()] = c.handlers[method]
		}
		for _, step := range service.Steps {
			if h := byName[step.Method]; h != nil {
				h.Steps = service.Prefix.Steps()
			}
			if step.Rollback != nil && byName[step.Rollback.Method] != nil && step.Type.Results.NumFields() == 2 {
				byName[step.Rollback.Method].add(output{step.Type.Params.NumFields(), step.Method + " stored no result",
					", and when it is nil undo by runtime.Step(ctx).Forward.IdempotencyKey"})
			}
		}
		for _, event := range service.Undoes {
			if h := byName[event.Rollback.Method]; h != nil {
				h.add(output{1, "no event came", ""})
			}
		}
	}
}

func (h *handler) add(out output) {
	if !slices.ContainsFunc(h.Outputs, func(old output) bool { return old.Param == out.Param }) {
		h.Outputs = append(h.Outputs, out)
	}
}

func (c *checker) markImplementation(t types.Type, contract *types.Interface) {
	if !types.IsInterface(t) {
		t = types.NewPointer(t)
	}
	if !types.Implements(t, contract) {
		return
	}
	for declared := range contract.Methods() {
		role := c.handlerOf(declared)
		method, _, _ := types.LookupFieldOrMethod(t, true, declared.Pkg(), declared.Name())
		if method = typed.Origin(method); role == nil || method == nil {
			continue
		}
		if c.handlers[method] == nil {
			c.handlers[method] = &handler{Steps: role.Steps}
		}
		for _, out := range role.Outputs {
			c.handlers[method].add(out)
		}
	}
}
