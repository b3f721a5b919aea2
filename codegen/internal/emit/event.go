package emit

import (
	"fmt"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/sagagen/saga/codegen/internal/model"
	"github.com/sagagen/saga/codegen/internal/scan"
)

func (e *emitter) eventVar(event *scan.Event) string {
	return e.privateName(event, event.Prefix.Lower()+"Def")
}

// eventDefinition refers to the definition of an event of any package.
func (e *emitter) eventDefinition(event *model.Event) jen.Code {
	if event.Package == e.pkg.Source.Types {
		return jen.Id(e.eventVar(event.Decl))
	}
	return e.names.qualify(event.Package, event.Decl.Prefix.BindEvent()).Call()
}

// An eventEmitter emits all that belongs to one event.
type eventEmitter struct {
	*emitter
	ev   *model.Event
	decl *scan.Event
	def  string // the private name of its definition
	key  string // the name of the parameter that picks events by their key
}

func (e *emitter) event(event *model.Event) {
	ee := &eventEmitter{emitter: e, ev: event, decl: event.Decl, def: e.eventVar(event.Decl)}
	ee.key = e.names.newFunc().derive("key", "")
	prefix := event.Decl.Prefix
	if event.Reply == nil {
		e.declare(ee.wait())
	}
	e.declareOptional(prefix.On(), ee.selectCase)
	e.declareOptional(prefix.Send(), ee.send)
	e.declare(comment(
		fmt.Sprintf("%s returns the definition of the event [%s]. %s", prefix.BindEvent(), event.Decl.Spec.Name, forGeneratedCode),
	).Func().Id(prefix.BindEvent()).Params().Op("*").Add(e.gen("Event")).Block(jen.Return(jen.Id(ee.def))))
	e.declare(jen.Var().Id(ee.def).Op("=").Add(e.definition("Event", ee.definitionFields())))
}

func (e *eventEmitter) definitionFields() (f fields) {
	f.addNames(e.decl.Name, nil)
	f.add("Type", e.typeFor(e.ev.Type))
	if e.ev.Reply != nil {
		f.add("Reply", e.typeFor(e.ev.Reply))
	}
	if e.ev.Key != nil {
		f.add("Key", jen.Lit(e.ev.Key.Name()))
	}
	if timeout := e.decl.Directive.Timeout; timeout > 0 {
		f.add("Timeout", e.duration(timeout))
	}
	if e.ev.Validate != nil {
		f.add("Validate", e.gen("NewValidator").Call(e.validation()))
	}
	if e.decl.Rollback != nil {
		f.add("Rollback", e.rollbackDefinition(e.decl.Rollback, e.decl.Service.Queue))
	}
	return f
}

// validation spells the function that calls the event's validate method.
func (e *eventEmitter) validation() jen.Code {
	var statements []jen.Code
	receiver := e.local("ev").Assert(e.typ(e.ev.Type))
	if e.ev.Validate.NeedsAddress {
		variable := e.names.newFunc("ev").derive("event", "")
		statements = append(statements, jen.Id(variable).Op(":=").Add(receiver))
		receiver = jen.Id(variable)
	}
	statements = append(statements, jen.Return(receiver.Dot(e.ev.Validate.Method).Call()))
	return jen.Func().Params(e.local("ev").Add(e.names.emptyInterface())).Error().Block(statements...)
}

// A picker is what a function that takes the event has if the event has a key. It is empty otherwise.
type picker struct {
	params, arguments []jen.Code
	suffix            string // of the name of gen's function
	doc               string // follows the event's name
}

func (e *eventEmitter) picker() picker {
	field := e.ev.Key
	if field == nil {
		return picker{}
	}
	return picker{
		params:    []jen.Code{jen.Id(e.key).Add(e.typ(field.Type()))},
		arguments: []jen.Code{jen.Id(e.key)},
		suffix:    "Key",
		doc:       fmt.Sprintf(" whose %s is %s", field.Name(), e.key),
	}
}

func (e *eventEmitter) describeListing() string {
	return fmt.Sprintf("The workflow must list [%s] in its events option.", e.decl.Spec.Name)
}

func (e *eventEmitter) describeRollback() string {
	if e.decl.Rollback == nil {
		return describeRollback(nil, "")
	}
	doc := describeRollback(e.decl.Rollback, e.decl.Service.Spec.Name.Name+".")
	if queue := e.decl.Service.Queue; queue != "" {
		doc += fmt.Sprintf(" It runs%s.", describeQueue(queue))
	}
	return doc
}

func (e *eventEmitter) wait() jen.Code {
	name, pick := e.decl.Prefix.WaitFor(), e.picker()
	timeout := "none"
	if d := e.decl.Directive.Timeout; d > 0 {
		timeout = describeDuration(d)
	}
	params := slices.Concat([]jen.Code{e.local("ctx").Add(e.runtime("Context"))}, pick.params, []jen.Code{e.options("WaitOption")})
	arguments := slices.Concat([]jen.Code{e.local("ctx"), jen.Id(e.def)}, pick.arguments, []jen.Code{e.local("opts")})
	return comment(
		fmt.Sprintf("%s waits for the next event %q%s. %s", name, e.decl.Name, pick.doc, e.describeListing()),
		"Timeout: "+timeout+".",
		e.describeRollback(),
	).Func().Id(name).Params(params...).Add(e.results(e.ev.Type)).Block(
		jen.Return(e.gen("Wait" + pick.suffix).Types(e.typ(e.ev.Type)).Call(arguments...)),
	)
}

func (e *eventEmitter) selectCase() jen.Code {
	name, pick, f := e.decl.Prefix.On(), e.picker(), e.names.newFunc().derive("f", "")
	opening := fmt.Sprintf("%s returns the case of a [%s] that", name, e.names.qualified(runtimePackage, "Select"))
	var function string
	var doc []string
	if e.ev.Reply != nil {
		function, doc = "OnCall", []string{
			fmt.Sprintf("%s answers the next call %q%s with what %s returns. %s", opening, e.decl.Name, pick.doc, f, e.describeListing()),
			fmt.Sprintf("If %s fails, its steps are undone, the caller gets its error, and the workflow goes on.", f),
		}
	} else {
		function, doc = "On", []string{fmt.Sprintf("%s gives %s the next event %q%s. %s", opening, f, e.decl.Name, pick.doc, e.describeListing())}
		if e.decl.Directive.Timeout > 0 {
			doc = append(doc, fmt.Sprintf("The event's timeout does not apply to a case. Use [%s] beside it.", e.names.qualified(runtimePackage, "After")))
		}
		if e.decl.Rollback != nil {
			doc = append(doc, e.describeRollback())
		}
	}
	handler := jen.Id(f).Func().Params(e.runtime("Context"), e.typ(e.ev.Type)).Add(e.results(e.ev.Reply))
	arguments := slices.Concat([]jen.Code{jen.Id(e.def)}, pick.arguments, []jen.Code{jen.Id(f)})
	return comment(doc...).Func().Id(name).Params(append(pick.params, handler)...).Add(e.runtime("Case")).Block(
		jen.Return(e.gen(function + pick.suffix).Call(arguments...)),
	)
}

func (e *eventEmitter) send() jen.Code {
	name := e.decl.Prefix.Send()
	doc := fmt.Sprintf("%s sends the event %q from a workflow to the instance that has the given id.", name, e.decl.Name)
	if e.ev.Reply != nil {
		doc += " It does not wait for the reply, which is dropped."
	}
	params := []jen.Code{e.local("ctx").Add(e.runtime("Context")), e.local("id").String(), e.local("ev").Add(e.typ(e.ev.Type))}
	return comment(doc, e.describeValidation(e.ev)).Func().Id(name).Params(params...).Error().Block(
		jen.Return(e.gen("Send").Call(e.local("ctx"), jen.Id(e.def), e.local("id"), e.local("ev"))),
	)
}

// describeValidation tells a sender of the event's validate method, if it has one.
func (e *emitter) describeValidation(event *model.Event) string {
	method := event.Decl.Directive.Validate
	if method == "" {
		return ""
	}
	return fmt.Sprintf("If %s.%s fails, nothing is sent, and the error wraps [%s].", e.names.locals["ev"], method, e.names.qualified(runtimePackage, "ErrInvalid"))
}
