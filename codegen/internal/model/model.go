// Package model joins a package's directives to its types and checks them: signatures, payloads, durable names and Go
// names. If it reports nothing, the result can be emitted and will compile.
//
// It does not know how packages are found, nor what the generated code looks like.
package model

import (
	"go/ast"
	"go/types"

	"github.com/sagagen/saga/codegen/internal/dataloss"
	"github.com/sagagen/saga/codegen/internal/diag"
	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/load"
	"github.com/sagagen/saga/codegen/internal/scan"
)

// RuntimePath is the import path of the package that workflows run on.
const RuntimePath = "github.com/sagagen/saga/runtime"

// A Package is all that is generated for one package.
type Package struct {
	Source    *load.Package
	Services  []*Service
	Events    []*Event
	Workflows []*Workflow
	Messages  []types.Type    // pointers to the protobuf messages that are whole payloads
	Omitted   map[string]bool // the optional names that are taken, and so are not generated
}

// A Service is a type whose methods are steps or rollbacks.
type Service struct {
	Decl    *scan.Service
	Type    types.Type
	Steps   []*Step
	Undoes  []*Event
	Methods []*Method // those that the worker calls, each once
}

// A Method is a signature without its leading context and its final error.
type Method struct {
	Name   string
	Params []*types.Var
	Output types.Type // nil if it returns only an error
}

// A Step is a method that workflows call.
type Step struct {
	Decl     *scan.Step
	Method   *Method
	Rollback *Rollback // or nil
}

// A Rollback is a method that undoes a step or an event.
type Rollback struct {
	Method      *Method
	TakesOutput bool // the step's output, or the event
	TakesCause  bool
}

// An Event is a type that workflows wait for.
type Event struct {
	Decl    *scan.Event
	Package *types.Package
	Type    types.Type
	Reply   types.Type // nil unless it is a call

	// These are nil if it has none, and in a workflow's list of events.
	Rollback *Rollback
	Key      *types.Var // the field
	Validate *Validator
}

// A Validator is the method that says what is wrong with an event.
type Validator struct {
	Method       string
	NeedsAddress bool // only a pointer to the event has the method
}

// A Workflow is a workflow function.
type Workflow struct {
	Decl           *scan.Workflow
	Dependencies   []*Dependency
	Input          *types.Var // or nil
	Output         types.Type // or nil
	State          types.Type // or nil
	IsKeyedByInput bool       // the concurrency key is the input itself, and not a field of it
	Events         []*Event
	Services       []*Dependency // those whose handlers are registered with it: its own, then those that only undo its events
}

// A Dependency is a service or a child workflow that a workflow needs, from any package.
type Dependency struct {
	Param   *types.Var // nil for a service that only undoes an event
	Package *types.Package
	Service *scan.Service  // either this
	Child   *scan.Workflow // or this
}

// Build returns the model of a root that has directives. The model is complete only if nothing was reported.
func Build(prog *load.Program, source *load.Package, errs *diag.List) *Package {
	b := &builder{prog: prog, source: source, errs: errs}
	pkg := &Package{Source: source}

	events := map[*scan.Event]*Event{}
	for _, decl := range source.Decls.Events {
		if event := b.event(decl); event != nil {
			events[decl] = event
			pkg.Events = append(pkg.Events, event)
		}
	}
	for _, decl := range source.Decls.Services {
		if service := b.service(decl, events); service != nil {
			pkg.Services = append(pkg.Services, service)
		}
	}
	for _, decl := range source.Decls.Workflows {
		if workflow := b.workflow(decl); workflow != nil {
			pkg.Workflows = append(pkg.Workflows, workflow)
		}
	}
	pkg.Messages, pkg.Omitted = b.messages, b.omittedNames()
	b.checkDurableNames(pkg)
	b.checkSharedStates(pkg.Workflows)
	b.checkGoNames()
	return pkg
}

type builder struct {
	prog     *load.Program
	source   *load.Package
	errs     *diag.List
	messages []types.Type
	losses   *dataloss.Finder // remembers the types that have passed the payload check
}

// declared returns the object that a package-level name declares, or reports that another declaration has the name.
func (b *builder) declared(name *ast.Ident) types.Object {
	obj := b.source.Types.Scope().Lookup(name.Name)
	switch {
	case obj == nil:
		b.errs.Addf(name.Pos(), "a declaration named %s cannot have a directive; rename it", name)
	case obj.Pos() == name.Pos():
		return obj
	case obj.Pos().IsValid(): // a clash with a generated name is reported with the others of its kind
		b.errs.Addf(name.Pos(), "%s is declared twice (also at %s); rename one", name, obj.Pos())
	}
	return nil
}

// show spells a type as the user's source would.
func (b *builder) show(t types.Type) string { return gotype.Spell(t, b.source.Types) }
