package emit

import (
	"fmt"

	"github.com/dave/jennifer/jen"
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
	for _, event := range e.w.Events {
		send := event.Decl.Prefix.Send()
		methods = append(methods, method{
			fmt.Sprintf("%s sends the instance the event %q, which is kept until the workflow waits for it.", send, event.Decl.Name),
			jen.Id(send).Params(ctx, e.local("ev").Add(e.typ(event.Type)), e.options("SendOption")).Error(),
			[]jen.Code{jen.Return(e.local("i").Dot("Send").Call(e.local("ctx"), e.eventDefinition(event), e.local("ev"), e.local("opts")))},
		})
	}

	name := e.prefix.Instance()
	e.declareInterface(fmt.Sprintf("%s is one instance of the workflow [%s].", name, e.function), name, methods)
	e.declare(jen.Type().Id(e.instanceType).Struct(e.generic("Instance")))
	e.declareMethods(e.local("i").Id(e.instanceType), methods)
}
