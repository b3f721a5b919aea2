package model

import (
	"cmp"
	"fmt"
	"go/types"
	"maps"
	"slices"

	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/scan"
	"github.com/sagagen/saga/internal/lists"
)

// serviceBuilder builds one service.
type serviceBuilder struct {
	*builder
	service *Service
	funcs   map[string]*types.Func // its method set
	listed  map[string]*Method     // those in service.Methods
}

func (b *builder) service(decl *scan.Service, events map[*scan.Event]*Event) *Service {
	obj := b.declared(decl.Spec.Name)
	if obj == nil {
		return nil
	}
	receiver := obj.Type()
	if embedsWithoutEnd(receiver) {
		b.errs.Addf(obj.Pos(), "%s: %s", obj.Name(), endless)
		return nil
	}
	if iface, ok := receiver.Underlying().(*types.Interface); !ok {
		receiver = types.NewPointer(receiver)
	} else if !iface.IsMethodSet() {
		b.errs.Addf(obj.Pos(), "%s is a type constraint, so it has no values to run steps on; use an ordinary interface", obj.Name())
		return nil
	}

	s := &serviceBuilder{b, &Service{Decl: decl, Type: obj.Type()}, map[string]*types.Func{}, map[string]*Method{}}
	for selection := range types.NewMethodSet(receiver).Methods() {
		if fn := selection.Obj().(*types.Func); fn.Exported() || fn.Pkg() == b.source.Types {
			s.funcs[fn.Name()] = fn
		}
	}
	for _, step := range decl.Steps {
		s.addStep(step)
	}
	for _, event := range decl.Undoes {
		if events[event] != nil {
			s.addEventRollback(events[event])
		}
	}
	return s.service
}

// list adds a method to those that the worker calls, unless it is there in another role.
func (s *serviceBuilder) list(m *Method) *Method {
	if s.listed[m.Name] == nil {
		s.listed[m.Name] = m
		s.service.Methods = append(s.service.Methods, m)
	}
	return s.listed[m.Name]
}

func (s *serviceBuilder) addStep(decl *scan.Step) {
	subject := "step " + decl.Method
	fn := s.funcs[decl.Method]
	if fn == nil || fn.Pos() != decl.Ident.Pos() {
		s.errs.Addf(decl.Ident.Pos(), "%s does not compile as a method of %s: the name is taken, or the type cannot have methods", subject, s.service.Decl.Spec.Name)
		return
	}
	if !s.typesResolve(subject, decl.Type) {
		s.find(decl.Rollback)
		return
	}
	m, flaw := s.split(fn, stepContext)
	if flaw != "" {
		s.misfit(fn, subject, flaw, m, stepContext)
		s.find(decl.Rollback)
		return
	}
	for i, p := range m.Params {
		s.checkPayload(p.Pos(), subject+": "+describeParam(i, p), p.Type())
	}
	if m.Output != nil {
		s.checkPayload(decl.Type.Results.List[0].Pos(), subject+": the result", m.Output)
	}

	step := &Step{Decl: decl, Method: s.list(m)}
	s.service.Steps = append(s.service.Steps, step)
	if fn := s.find(decl.Rollback); fn != nil {
		step.Rollback = s.stepRollback(fn, m)
	}
}

// find returns a rollback's method. It returns nil if there is no rollback, or, with a report, no such method.
func (s *serviceBuilder) find(rollback *scan.Handler) *types.Func {
	if rollback == nil {
		return nil
	}
	fn := s.funcs[rollback.Method]
	if fn == nil {
		fix := cmp.Or(scan.DidYouMean(rollback.Method, slices.Sorted(maps.Keys(s.funcs))), "; declare it, or name another")
		s.errs.Addf(rollback.Pos, "rollback %s: %s has no such method%s", rollback.Method, s.service.Decl.Spec.Name, fix)
	}
	return fn
}

// A slot is a parameter that a rollback may have.
type slot struct {
	param *types.Var
	why   string
}

func newSlot(name string, t types.Type, why string) slot {
	return slot{types.NewParam(0, nil, name, t), why}
}

var causeSlot = newSlot("cause", gotype.Error, "why the workflow failed")

func (s *serviceBuilder) stepRollback(fn *types.Func, step *Method) *Rollback {
	slots := lists.Map(step.Params, func(p *types.Var) slot { return slot{p, "as in " + step.Name} })
	if out := step.Output; out != nil {
		if !gotype.IsPointer(out) {
			out = types.NewPointer(out)
		}
		slots = append(slots, newSlot("out", out, "nil when "+step.Name+" stored no result"))
	}
	slots = append(slots, causeSlot)

	m := s.fit(fn, slots, len(step.Params), true)
	if m == nil {
		return nil
	}
	return &Rollback{
		Method:      m,
		TakesOutput: step.Output != nil && len(m.Params) > len(step.Params),
		TakesCause:  len(m.Params) == len(slots),
	}
}

func (s *serviceBuilder) addEventRollback(event *Event) {
	fn := s.find(event.Decl.Rollback)
	if fn == nil {
		return
	}
	slots := []slot{eventSlot(event, fn), causeSlot}
	if m := s.fit(fn, slots, 1, false); m != nil {
		event.Rollback = &Rollback{Method: m, TakesOutput: true, TakesCause: len(m.Params) == len(slots)}
		s.service.Undoes = append(s.service.Undoes, event)
	}
}

// fit returns a rollback's method if its parameters are a prefix of slots, at least required long. Otherwise it reports
// the difference and returns nil.
func (s *serviceBuilder) fit(fn *types.Func, slots []slot, required int, mayReturn bool) *Method {
	subject := "rollback " + fn.Name()
	if !s.typesResolve(subject, s.prog.Syntax(fn)) {
		return nil
	}
	m, flaw := s.split(fn, stepContext)
	if flaw == "" {
		flaw = s.compare(m.Params, slots, required)
	}
	if flaw == "" && m.Output != nil && !mayReturn {
		flaw = "it returns " + s.show(m.Output) + ", want only an error"
	}
	if flaw != "" {
		fitting := &Method{Name: m.Name, Params: lists.Map(slots, func(s slot) *types.Var { return s.param })}
		if mayReturn {
			fitting.Output = m.Output
		}
		s.misfit(fn, subject, flaw, fitting, stepContext)
		return nil
	}

	if m.Output != nil {
		s.checkPayload(fn.Pos(), subject+": the result", m.Output)
	}
	if fn.Pkg() != s.source.Types { // promoted from an embedded type
		s.checkNameable(fn.Pos(), subject, fn.Signature())
	}
	return s.list(m)
}

func (s *serviceBuilder) compare(params []*types.Var, slots []slot, required int) (flaw string) {
	for i, slot := range slots {
		want := fmt.Sprintf("want %s (%s)", s.show(slot.param.Type()), slot.why)
		switch {
		case i >= len(params) && i < required:
			return fmt.Sprintf("parameter %d is missing, %s", i+2, want)
		case i < len(params) && !types.Identical(params[i].Type(), slot.param.Type()):
			return fmt.Sprintf("parameter %d is %s, %s", i+2, s.show(params[i].Type()), want)
		}
	}
	if len(params) > len(slots) {
		return fmt.Sprintf("it has %d parameters, want at most %d", len(params)+1, len(slots)+1)
	}
	return ""
}
