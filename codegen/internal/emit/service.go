package emit

import (
	"fmt"
	"go/types"

	"github.com/dave/jennifer/jen"

	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/model"
	"github.com/sagagen/saga/codegen/internal/scan"
)

func (e *emitter) service(s *model.Service) {
	// Package-level names are chosen first, so that no parameter hides one.
	for _, step := range s.Steps {
		e.stepVar(s, step)
	}
	for _, event := range s.Undoes {
		e.eventVar(event.Decl)
	}

	if len(s.Steps) > 0 {
		e.stepsInterface(s)
	}
	e.handlersInterface(s)
	e.declareOptional(s.Decl.Prefix.Serve(), func() jen.Code { return e.serve(s) })
	e.bindHandlers(s)
	if s.Decl.Queue != "" {
		e.bindQueue(s)
	}
	if len(s.Steps) > 0 {
		e.stepsImplementation(s)
	}
}

func (e *emitter) stepVar(s *model.Service, step *model.Step) string {
	return e.privateName(step, s.Decl.Prefix.Lower()+scan.Prefix(step.Method.Name).Upper()+"Def")
}

func (e *emitter) stepsType(s *model.Service) string {
	return e.privateName(s, s.Decl.Prefix.Lower()+"StepsImpl")
}

// paramNames names a method's parameters alike wherever the file spells them.
func (e *emitter) paramNames(m *model.Method) []string {
	return e.names.newMethod("args", "ctx", "err", "h", "opts").params(m.Params)
}

// params spells a context and then the method's parameters.
func (e *emitter) params(context jen.Code, m *model.Method) []jen.Code {
	params := []jen.Code{e.local("ctx").Add(context)}
	for i, name := range e.paramNames(m) {
		params = append(params, jen.Id(name).Add(e.typ(m.Params[i].Type())))
	}
	return params
}

func (e *emitter) options(kind string) jen.Code {
	return e.local("opts").Op("...").Add(e.runtime(kind))
}

func (e *emitter) stepSignature(m *model.Method) *jen.Statement {
	params := append(e.params(e.runtime("Context"), m), e.options("StepOption"))
	return jen.Id(m.Name).Params(params...).Add(e.results(m.Output))
}

func (e *emitter) stepsInterface(s *model.Service) {
	var methods []jen.Code
	for _, step := range s.Steps {
		d := step.Decl
		methods = append(methods, comment(
			fmt.Sprintf("%s runs the step %s%s.", d.Method, describeName(d.Name, d.Aliases), describeQueue(s.Decl.Queue)),
			"Policy: "+describePolicy(d.Policy)+".",
			describeRollback(d.Rollback, ""),
		).Add(e.stepSignature(step.Method)))
	}
	name := s.Decl.Prefix.Steps()
	e.declare(comment(
		fmt.Sprintf("%s is how a workflow calls the steps of [%s]. Take it as a parameter of the workflow.", name, s.Decl.Spec.Name),
	).Type().Id(name).Interface(spaced(methods)...))
}

func (e *emitter) handlersInterface(s *model.Service) {
	isStep, undoes := map[*model.Method]bool{}, map[*model.Method][]string{}
	for _, step := range s.Steps {
		isStep[step.Method] = true
		if r := step.Rollback; r != nil {
			undoes[r.Method] = append(undoes[r.Method], step.Method.Name)
		}
	}
	for _, event := range s.Undoes {
		m := event.Rollback.Method
		undoes[m] = append(undoes[m], "the event "+event.Decl.Spec.Name.Name)
	}

	var methods []jen.Code
	for _, m := range s.Methods {
		var roles []string
		if isStep[m] {
			roles = append(roles, "is a step")
		}
		if undone := undoes[m]; undone != nil {
			roles = append(roles, "undoes "+enumerate(undone))
		}
		methods = append(methods, comment(m.Name+" "+enumerate(roles)+".").
			Id(m.Name).Params(e.params(e.context("Context"), m)...).Add(e.results(m.Output)))
	}

	name, implementer := s.Decl.Prefix.Handlers(), s.Decl.Spec.Name.Name
	value := jen.Id(implementer)
	if !types.IsInterface(s.Type) {
		implementer = "*" + implementer
		value = jen.Parens(jen.Id(implementer))
	}
	e.declare(comment(
		fmt.Sprintf("%s is what a worker calls to run steps and rollbacks. [%s] satisfies it, and so does a mock.", name, implementer),
	).Type().Id(name).Interface(spaced(methods)...))
	e.declare(assertion(jen.Id(name), value.Call(jen.Nil())))
}

func (e *emitter) bindHandlers(s *model.Service) {
	var handlers []jen.Code
	for _, step := range s.Steps {
		def, m := jen.Id(e.stepVar(s, step)), step.Method
		handlers = append(handlers, e.gen("Forward").Call(def, e.body(m, len(m.Params), nil, false)))
		if r := step.Rollback; r != nil {
			var output jen.Code
			if r.TakesOutput && gotype.IsPointer(m.Output) {
				output = e.gen("PointerOutput").Types(e.typ(m.Output))
			} else if r.TakesOutput {
				output = e.gen("Output").Types(e.typ(m.Output))
			}
			handlers = append(handlers, e.gen("Undo").Call(def, e.body(r.Method, len(m.Params), output, r.TakesCause)))
		}
	}
	for _, event := range s.Undoes {
		output := "Output"
		if types.Identical(event.Rollback.Method.Params[0].Type(), event.Type) {
			output = "PointerOutput"
		}
		body := e.body(event.Rollback.Method, noParams, e.gen(output).Types(e.typ(event.Type)), event.Rollback.TakesCause)
		handlers = append(handlers, e.gen("UndoEvent").Call(jen.Id(e.eventVar(event.Decl)), body))
	}

	name := s.Decl.Prefix.BindHandlers()
	e.declareBinding(s, name, "the handlers that call h", e.handlerList().Add(lines("{", "}", handlers...)), e.local("h").Id(s.Decl.Prefix.Handlers()))
}

func (e *emitter) handlerList() *jen.Statement { return jen.Index().Add(e.gen("Handler")) }

// declareBinding declares a function that returns a service's steps, if it has any, and a list of handlers. what describes the list.
func (e *emitter) declareBinding(s *model.Service, name, what string, list jen.Code, params ...jen.Code) {
	results, values := []jen.Code{e.handlerList()}, []jen.Code{list}
	if len(s.Steps) > 0 {
		what = "the steps that a workflow is given and " + what
		results = []jen.Code{jen.Id(s.Decl.Prefix.Steps()), results[0]}
		values = []jen.Code{jen.Id(e.stepsType(s)).Values(), list}
	}
	e.declare(comment(
		fmt.Sprintf("%s returns %s. %s", name, what, forGeneratedCode),
	).Func().Id(name).Params(params...).Params(results...).Block(jen.Return(values...)))
}

// noParams is the number of stored parameters of an event's rollback, which has no list of them at all.
const noParams = -1

// body spells a gen.Body that calls m with its first stored parameters decoded, then what output reads, if that is not
// nil, and then the cause.
func (e *emitter) body(m *model.Method, stored int, output jen.Code, cause bool) jen.Code {
	isOfStep := stored != noParams
	stored = max(stored, 0)
	names := e.paramNames(m)
	var statements, pointers []jen.Code
	arguments := []jen.Code{e.local("ctx")}
	for i, name := range names[:stored] {
		statements = append(statements, jen.Var().Id(name).Add(e.typ(m.Params[i].Type())))
		pointers = append(pointers, jen.Op("&").Id(name))
		arguments = append(arguments, jen.Id(name))
	}
	if isOfStep { // with no parameters, the call checks that none was stored
		statements = append(statements, e.local("args").Dot("Params").Call(pointers...))
	}
	if output != nil {
		statements = append(statements, jen.Id(names[stored]).Op(":=").Add(output).Call(e.local("args")))
		arguments = append(arguments, jen.Id(names[stored]))
	}
	if cause {
		name := names[len(names)-1]
		statements = append(statements, jen.Id(name).Op(":=").Add(e.local("args")).Dot("Cause").Call())
		arguments = append(arguments, jen.Id(name))
	}
	statements = append(statements,
		jen.If(e.local("err").Op(":=").Add(e.local("args")).Dot("Err").Call(), e.local("err").Op("!=").Nil()).Block(jen.Return(jen.Nil(), e.local("err"))))

	call := e.local("h").Dot(m.Name).Call(arguments...)
	if m.Output == nil {
		statements = append(statements, jen.Return(jen.Nil(), call))
	} else {
		statements = append(statements, jen.Return(call))
	}
	return jen.Func().
		Params(e.local("ctx").Add(e.context("Context")), e.local("args").Op("*").Add(e.gen("Args"))).
		Params(e.names.emptyInterface(), jen.Error()).
		Block(statements...)
}

func (e *emitter) stepsImplementation(s *model.Service) {
	receiver := e.stepsType(s)
	e.declare(jen.Type().Id(receiver).Struct())
	for _, step := range s.Steps {
		def, m := e.stepVar(s, step), step.Method
		arguments := []jen.Code{e.local("ctx"), jen.Id(def), e.local("opts")}
		for _, name := range e.paramNames(m) {
			arguments = append(arguments, jen.Id(name))
		}
		call := e.gen("Call").Types(e.typeOrNone(m.Output)).Call(arguments...)
		e.declare(jen.Var().Id(def).Op("=").Add(e.stepDefinition(step.Decl, m.Output, s.Decl.Queue)))
		e.declare(jen.Func().Params(jen.Id(receiver)).Add(e.stepSignature(m)).Block(e.returnCall(m.Output, call)...))
	}
}
