package emit

import (
	"fmt"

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

func (e *emitter) event(event *model.Event) {
	d := event.Decl
	def := e.eventVar(d)

	var f fields
	f.addNames(d.Name, nil)
	f.add("Type", e.names.qualify(reflectPackage, "TypeFor").Types(e.typ(event.Type)).Call())
	timeout := "Timeout: none."
	if d.Directive.Timeout > 0 {
		f.add("Timeout", e.duration(d.Directive.Timeout))
		timeout = "Timeout: " + describeDuration(d.Directive.Timeout) + "."
	}
	owner := ""
	if d.Rollback != nil {
		f.add("Rollback", e.rollbackDefinition(d.Rollback))
		owner = d.Service.Spec.Name.Name + "."
	}

	e.declare(comment(
		fmt.Sprintf("%s waits for the next event %q. The workflow must list [%s] in its events option.", d.Prefix.WaitFor(), d.Name, d.Spec.Name),
		timeout,
		describeRollback(d.Rollback, owner),
	).Func().Id(d.Prefix.WaitFor()).Params(e.local("ctx").Add(e.runtime("Context")), e.options("WaitOption")).Add(e.results(event.Type)).Block(
		jen.Return(e.gen("Wait").Types(e.typ(event.Type)).Call(e.local("ctx"), jen.Id(def), e.local("opts"))),
	))
	e.declare(comment(
		fmt.Sprintf("%s returns the definition of the event [%s]. %s", d.Prefix.BindEvent(), d.Spec.Name, forGeneratedCode),
	).Func().Id(d.Prefix.BindEvent()).Params().Op("*").Add(e.gen("Event")).Block(jen.Return(jen.Id(def))))
	e.declare(jen.Var().Id(def).Op("=").Add(e.definition("Event", f)))
}
