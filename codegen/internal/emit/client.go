package emit

import (
	"fmt"

	"github.com/dave/jennifer/jen"

	"github.com/sagagen/saga/codegen/internal/model"
	"github.com/sagagen/saga/internal/lists"
)

func (e *workflowEmitter) client() {
	name, instance := e.prefix.Client(), e.prefix.Instance()
	client := func() jen.Code { return e.local("c").Dot("client") }
	start := func(function string) jen.Code {
		return e.generic(function).Call(e.local("ctx"), client(), jen.Id(e.def), e.inputValue(), e.local("opts"))
	}
	params := e.signature(e.context("Context"), e.options("StartOption"))
	methods := []method{{
		"Start starts an instance, and returns without waiting for it to end.",
		jen.Id("Start").Add(params).Params(jen.Id(instance), jen.Error()),
		[]jen.Code{
			jen.List(e.local("instance"), e.local("err")).Op(":=").Add(start("Start")),
			jen.If(e.local("err").Op("!=").Nil()).Block(jen.Return(jen.Nil(), e.local("err"))),
			jen.Return(jen.Id(e.instanceType).Values(e.local("instance")), jen.Nil()),
		},
	}, {
		"Execute starts an instance and waits for its result.",
		jen.Id("Execute").Add(params, e.results(e.w.Output)),
		e.returnCall(e.w.Output, start("Execute")),
	}, {
		"Get returns the instance that has the given id, without checking that it exists.",
		jen.Id("Get").Params(e.local("id").String()).Id(instance),
		[]jen.Code{jen.Return(jen.Id(e.instanceType).Values(e.generic("Get").Call(client(), e.local("id"))))},
	}}

	e.declareInterface(fmt.Sprintf("%s starts and finds instances of the workflow [%s].", name, e.function), name, methods)
	e.declare(comment(
		fmt.Sprintf("%s returns a [%s] that works through c.", e.prefix.NewClient(), name),
	).Func().Id(e.prefix.NewClient()).Params(e.local("c").Add(e.runtime("Client"))).Id(name).Block(
		jen.Return(jen.Id(e.clientType).Values(e.local("c"))),
	))
	e.declare(jen.Type().Id(e.clientType).Struct(jen.Id("client").Add(e.runtime("Client"))))
	e.declareMethods(e.local("c").Id(e.clientType), methods)
}

func (e *workflowEmitter) instance() {
	ctx := e.local("ctx").Add(e.context("Context"))
	var result []jen.Code
	if e.w.Output == nil {
		result = e.returnCall(nil, e.local("i").Dot("Instance").Dot("Result").Call(e.local("ctx")))
	}
	methods := []method{
		{doc: "ID returns the instance's id.", signature: jen.Id("ID").Params().String()},
		{
			"Result waits for the instance to end, its rollback included, and returns what the workflow returned.",
			jen.Id("Result").Params(ctx).Add(e.results(e.w.Output)),
			result,
		},
		{doc: "Describe returns the instance's present state.", signature: jen.Id("Describe").Params(ctx).Params(e.runtime("Instance"), jen.Error())},
		{doc: "History returns what has happened to the instance so far.", signature: jen.Id("History").Params(ctx).Params(jen.Index().Add(e.runtime("HistoryEvent")), jen.Error())},
		{doc: "Cancel asks the instance to stop and roll back.", signature: jen.Id("Cancel").Params(ctx).Error()},
	}
	if e.w.State != nil {
		methods = append(methods, e.stateMethod())
	}
	methods = append(methods, lists.Map(e.w.Events, e.eventMethod)...)

	name := e.prefix.Instance()
	e.declareInterface(fmt.Sprintf("%s is one instance of the workflow [%s].", name, e.function), name, methods)
	e.declare(jen.Type().Id(e.instanceType).Struct(e.generic("Instance")))
	e.declareMethods(e.local("i").Id(e.instanceType), methods)
}

// eventMethod returns the instance's method that sends an event or makes a call.
func (e *workflowEmitter) eventMethod(event *model.Event) method {
	name := event.Decl.Method()
	doc := fmt.Sprintf("%s sends the instance the event %q, which is kept until the workflow waits for it.", name, event.Decl.Name)
	call := e.local("i").Dot("Send").Call(e.local("ctx"), e.eventDefinition(event), e.local("ev"), e.local("opts"))
	if event.Reply != nil {
		doc = fmt.Sprintf("%s makes the call %q and waits for the workflow's reply. A repeat with the same [%s] gets the same reply, and runs nothing.",
			name, event.Decl.Name, e.names.qualified(runtimePackage, "WithID"))
		call = e.gen("Ask").Types(e.typ(event.Reply)).Call(e.local("ctx"), e.local("i").Dot("Instance"), e.eventDefinition(event), e.local("ev"), e.local("opts"))
	}
	params := []jen.Code{e.local("ctx").Add(e.context("Context")), e.local("ev").Add(e.typ(event.Type)), e.options("SendOption")}
	return method{doc + " " + e.describeValidation(event), jen.Id(name).Params(params...).Add(e.results(event.Reply)), []jen.Code{jen.Return(call)}}
}

func (e *workflowEmitter) orStart() jen.Code {
	name := e.prefix.OrStart()
	var params []jen.Code
	if e.w.Input != nil {
		params = append(params, jen.Id(e.input).Add(e.typ(e.w.Input.Type())))
	}
	return comment(
		fmt.Sprintf("%s returns an option with which a send or a call first starts an instance of [%s], if there is none. Both happen in one commit.", name, e.function),
	).Func().Id(name).Params(params...).Add(e.runtime("SendOption")).Block(
		jen.Return(e.gen("OrStart").Call(jen.Id(e.def), e.inputValue())),
	)
}
