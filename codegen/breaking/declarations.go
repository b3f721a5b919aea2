package breaking

import (
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/sagagen/saga/codegen/internal/load"
	"github.com/sagagen/saga/codegen/internal/scan"
	"github.com/sagagen/saga/codegen/internal/typed"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/shape"
)

// A workflow is a workflow function, with all that its registration makes a worker answer for.
type workflow struct {
	*scan.Workflow
	home          *source
	fn            *types.Func
	input, output *types.Var // each may be nil
	state         types.Type // or nil
	takes         []*service // its …Steps parameters
	children      []*workflow
	events        []*event
}

// A service is a type whose methods are steps or rollbacks.
type service struct {
	*scan.Service
	home     *source
	typ      types.Type
	handlers []*handler
}

// A handler is a method in one of its roles: as a step, or as the rollback of one step or one event.
type handler struct {
	*scan.Handler
	service *service
	fn      *types.Func

	step   *handler // the step itself, or the one that it undoes; nil for the rollback of an event
	event  *event   // the event that it undoes, or nil
	params shape.Params
}

// An event is a type that workflows wait for.
type event struct {
	*scan.Event
	home     *source
	obj      types.Object
	reply    types.Type // nil unless it is a call
	rollback *handler   // or nil
}

func (w *workflow) answersTo(name string) bool {
	return w.Name == name || slices.Contains(w.Directive.Aliases, name)
}

// services returns those whose handlers are registered with the workflow.
func (w *workflow) services() []*service {
	all := slices.Clone(w.takes)
	for _, e := range w.events {
		if e.rollback != nil && !slices.Contains(all, e.rollback.service) {
			all = append(all, e.rollback.service)
		}
	}
	return all
}

func (h *handler) answersTo(name string) bool {
	return h.Name == name || slices.Contains(h.Aliases, name)
}

func (h *handler) isRollback() bool { return h.step != h }

func (h *handler) String() string {
	if h.isRollback() {
		return "the rollback " + h.Name
	}
	return "the step " + h.Name
}

// undone returns the durable name of what a rollback undoes.
func (h *handler) undone() string {
	if h.event != nil {
		return h.event.Name
	}
	return h.step.Name
}

// undoes reports whether a rollback is for the step or the event that a history has under this name.
func (h *handler) undoes(name string) bool {
	return h.undone() == name || h.step != nil && h.step.answersTo(name)
}

// parameters returns a function's parameters after the context.
func parameters(fn *types.Func) []*types.Var {
	all := slices.Collect(fn.Signature().Params().Variables())
	return all[min(1, len(all)):]
}

// result returns a function's result other than its error, or nil.
func result(fn *types.Func) *types.Var {
	if results := fn.Signature().Results(); results.Len() == 2 {
		return results.At(0)
	}
	return nil
}

// declare adds what a package declares to the program, and with it the services, events and workflows that its workflows
// take from other packages.
func (p *program) declare(s *source) {
	if s.declared {
		return
	}
	s.declared = true
	scope := p.check(s).Scope()
	for _, decl := range s.decls.Events {
		if obj := scope.Lookup(decl.Spec.Name.Name); obj != nil {
			p.events = append(p.events, &event{Event: decl, home: s, obj: obj, reply: p.optionType(s, decl.File, decl.Pos, decl.Directive.Reply)})
		}
	}
	for _, decl := range s.decls.Services {
		p.declareService(s, decl)
	}
	// A workflow may take another of its package as a child, so all are declared before any is filled in.
	var own []*workflow
	for _, decl := range s.decls.Workflows {
		if fn, ok := scope.Lookup(decl.Decl.Name.Name).(*types.Func); ok {
			own = append(own, &workflow{Workflow: decl, home: s, fn: fn, output: result(fn)})
		}
	}
	p.workflows = append(p.workflows, own...)
	for _, w := range own {
		w.state = p.optionType(s, w.File, w.Pos, w.Directive.State)
		for _, param := range parameters(w.fn) {
			p.addParameter(w, param)
		}
		for _, name := range w.Directive.Events {
			p.addEvent(w, name)
		}
	}
}

func (p *program) declareService(s *source, decl *scan.Service) {
	owner := decl.Spec.Name.Name
	declared := &service{Service: decl, home: s, typ: s.types.Scope().Lookup(owner).Type()}
	p.services = append(p.services, declared)
	add := func(h *handler) *handler {
		h.service = declared
		if h.fn, _ = typed.Method(s.types, owner, h.Method).(*types.Func); h.fn != nil {
			declared.handlers = append(declared.handlers, h)
		} else {
			p.failAt(h.Pos, "%s has no method %s", owner, h.Method)
		}
		return h
	}
	for _, d := range decl.Steps {
		step := add(&handler{Handler: &d.Handler, params: shape.Params{Names: d.ParamNames(), Dropped: d.Dropped, Moved: d.Moved}})
		step.step = step
		if d.Rollback != nil {
			add(&handler{Handler: d.Rollback, step: step})
		}
	}
	for _, e := range p.events {
		if e.Service == decl {
			e.rollback = add(&handler{Handler: e.Rollback, event: e})
		}
	}
}

// addParameter gives a workflow a dependency or its input.
func (p *program) addParameter(w *workflow, param *types.Var) {
	if isInvalid(param.Type()) {
		p.err = errors.Join(p.err, errors.New(p.whyInvalid(param.Pos())))
		return
	}
	named, ok := types.Unalias(param.Type()).(*types.Named)
	if !ok || !types.IsInterface(named) || p.sourceOf(named.Obj()) == nil {
		w.input = param
		return
	}
	home, name := p.sourceOf(named.Obj()), named.Obj().Name()
	p.declare(home)
	if s, ok := lists.Find(p.services, func(s *service) bool { return s.home == home && s.Prefix.Steps() == name }); ok {
		w.takes = append(w.takes, s)
	} else if child, ok := lists.Find(p.workflows, func(w *workflow) bool { return w.home == home && w.Prefix.Workflow() == name }); ok {
		w.children = append(w.children, child)
	} else {
		w.input = param
	}
}

// addEvent gives a workflow the event that it lists as Name or as qualifier.Name.
func (p *program) addEvent(w *workflow, listed string) {
	qualifier, name := load.SplitName(listed)
	for _, home := range p.homes(w.home, w.File, qualifier) {
		p.declare(home)
		if e, ok := lists.Find(p.events, func(e *event) bool { return e.home == home && e.obj.Name() == name }); ok {
			w.events = append(w.events, e)
			return
		}
	}
	p.failAt(w.Pos, "the event %s cannot be found", listed)
}

// homes returns the packages in which a directive in a file of s may find a name that has the qualifier.
func (p *program) homes(s *source, file *ast.File, qualifier string) (homes []*source) {
	if qualifier == "" {
		homes, qualifier = []*source{s}, "."
	}
	for _, spec := range file.Imports {
		if local, imported := s.imported(spec); imported != nil && local == qualifier {
			homes = append(homes, p.parse(imported))
		}
	}
	return homes
}

func (p *program) failAt(pos token.Pos, format string, args ...any) {
	p.err = errors.Join(p.err, fmt.Errorf("%s: %s", p.fset.PositionFor(pos, false), fmt.Sprintf(format, args...)))
}

// prefer returns the items that are wanted, or all of them if none is.
func prefer[T any](items []T, wanted func(T) bool) []T {
	if some := lists.Filter(items, wanted); len(some) > 0 {
		return some
	}
	return items
}
