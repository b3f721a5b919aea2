package emit

import (
	"fmt"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/sagagen/saga/codegen/internal/model"
	"github.com/sagagen/saga/codegen/internal/scan"
	"github.com/sagagen/saga/internal/lists"
)

// A workflowEmitter emits all that belongs to one workflow.
type workflowEmitter struct {
	*emitter
	w        *model.Workflow
	prefix   scan.Prefix
	function string
	input    string // the input's name, if there is one

	// Private package-level names.
	def, clientType, instanceType, childType string
}

func (e *emitter) workflow(w *model.Workflow) {
	stem := w.Decl.Prefix.Lower()
	we := &workflowEmitter{
		emitter:      e,
		w:            w,
		prefix:       w.Decl.Prefix,
		function:     w.Decl.Decl.Name.Name,
		def:          e.names.declare(stem + "Def"),
		clientType:   e.names.declare(stem + "ClientImpl"),
		instanceType: e.names.declare(stem + "InstanceImpl"),
		childType:    e.names.declare(stem + "WorkflowImpl"),
	}
	if w.Input != nil {
		we.input = e.names.newMethod("c", "ctx", "err", "instance", "opts", "w").declare(w.Input.Name(), "in")
	}
	definition, optionsDoc := we.definitionFields()
	we.register(optionsDoc)
	e.declare(jen.Var().Id(we.def).Op("=").Add(e.definition("Workflow", definition)))
	we.client()
	we.instance()
	if len(w.Events) > 0 {
		e.declareOptional(we.prefix.OrStart(), we.orStart)
	}
	we.child()
	we.continuation()
	we.schedule()
}

// signature spells a context, the input if there is one, and then the rest.
func (e *workflowEmitter) signature(context jen.Code, rest ...jen.Code) *jen.Statement {
	params := []jen.Code{e.local("ctx").Add(context)}
	if e.w.Input != nil {
		params = append(params, jen.Id(e.input).Add(e.typ(e.w.Input.Type())))
	}
	return jen.Params(append(params, rest...)...)
}

func (e *workflowEmitter) inputValue() jen.Code {
	if e.w.Input == nil {
		return e.gen("None").Values()
	}
	return jen.Id(e.input)
}

func (e *workflowEmitter) register(optionsDoc string) {
	scope := e.names.newFunc("ctx", "w", e.input)
	params := []jen.Code{e.local("w").Op("*").Add(e.runtime("Worker"))}
	var statements, handlers []jen.Code
	steps := map[*model.Dependency]string{}

	names := make([]string, len(e.w.Services))
	for i, dep := range e.w.Services {
		written := ""
		if dep.Param != nil {
			written = dep.Param.Name()
		}
		names[i] = scope.declare(written, dep.Service.Prefix.Lower())
		if dep.Service.Queue == "" {
			params = append(params, jen.Id(names[i]).Add(e.names.qualify(dep.Package, dep.Service.Prefix.Handlers())))
		}
	}
	for i, dep := range e.w.Services {
		stem := strings.TrimSuffix(names[i], "Arg")
		var results []jen.Code
		if dep.Param != nil {
			steps[dep] = scope.derive(stem, "Steps")
			results = append(results, jen.Id(steps[dep]))
		} else if len(dep.Service.Steps) > 0 {
			results = append(results, jen.Id("_"))
		}
		list := jen.Id(scope.derive(stem, "Handlers"))
		handlers = append(handlers, list)
		bind := e.names.qualify(dep.Package, dep.Service.Prefix.BindHandlers()).Call(jen.Id(names[i]))
		if dep.Service.Queue != "" {
			bind = e.names.qualify(dep.Package, dep.Service.Prefix.BindQueue()).Call()
		}
		statements = append(statements, jen.List(append(results, list)...).Op(":=").Add(bind))
	}

	arguments := append([]jen.Code{e.local("w"), jen.Id(e.def), e.adapter(steps)}, handlers...)
	statements = append(statements, e.gen("Register").Call(arguments...))
	e.declare(comment(
		fmt.Sprintf("%s lets w run the workflow [%s], recorded as %s. It panics if w already has that workflow.",
			e.prefix.Register(), e.function, describeName(e.w.Decl.Name, e.w.Decl.Directive.Aliases)),
		optionsDoc,
		e.describePinning(),
		e.describeQueues(),
		e.describeChildren(),
	).Func().Id(e.prefix.Register()).Params(params...).Block(statements...))

	signature := []jen.Code{e.runtime("Context")}
	for _, dep := range e.w.Dependencies {
		signature = append(signature, e.typ(dep.Param.Type()))
	}
	if e.w.Input != nil {
		signature = append(signature, e.typ(e.w.Input.Type()))
	}
	e.declare(assertion(jen.Func().Params(signature...).Add(e.results(e.w.Output)), jen.Id(e.function)))
}

// adapter spells the function that the runtime calls, which always has one input and one output.
func (e *workflowEmitter) adapter(steps map[*model.Dependency]string) jen.Code {
	arguments := []jen.Code{e.local("ctx")}
	for _, dep := range e.w.Dependencies {
		if dep.Child != nil {
			arguments = append(arguments, e.names.qualify(dep.Package, dep.Child.Prefix.BindWorkflow()).Call())
		} else {
			arguments = append(arguments, jen.Id(steps[dep]))
		}
	}
	var params *jen.Statement
	if e.w.Input == nil {
		params = e.signature(e.runtime("Context"), jen.Id("_").Add(e.gen("None")))
	} else {
		params = e.signature(e.runtime("Context"))
		arguments = append(arguments, jen.Id(e.input))
	}
	results := []jen.Code{jen.Id(e.function).Call(arguments...)}
	if e.w.Output == nil {
		results = []jen.Code{e.gen("None").Values(), results[0]}
	}
	return jen.Func().Add(params).Params(e.typeOrNone(e.w.Output), jen.Error()).Block(jen.Return(results...))
}

func (e *workflowEmitter) describePinning() string {
	if !e.w.Decl.Directive.Pinned {
		return ""
	}
	return fmt.Sprintf("A run stays on workers of the version that began it, so w needs [%s].", e.names.qualified(runtimePackage, "WithVersion"))
}

func (e *workflowEmitter) describeQueues() string {
	var served []string
	for _, dep := range e.w.Services {
		if queue := dep.Service.Queue; queue != "" {
			served = append(served, fmt.Sprintf("[%s] for the queue %q", e.names.qualified(dep.Package, dep.Service.Prefix.Serve()), queue))
		}
	}
	if served == nil {
		return ""
	}
	return "What runs on a queue is served separately, on this worker or another, with " + enumerate(served) + "."
}

func (e *workflowEmitter) describeChildren() string {
	var children []string
	for _, dep := range e.w.Dependencies {
		if dep.Child != nil && dep.Child != e.w.Decl {
			children = append(children, "["+e.names.qualified(dep.Package, dep.Child.Prefix.Register())+"]")
		}
	}
	if children == nil {
		return ""
	}
	return "Its child workflows are registered separately, on this worker or another, with " + enumerate(children) + "."
}

// definitionFields returns the fields of the workflow's definition, and the paragraph that describes its directive's options.
func (e *workflowEmitter) definitionFields() (f fields, doc string) {
	d := e.w.Decl.Directive
	var options []string
	f.addNames(e.w.Decl.Name, d.Aliases)
	f.add("Package", jen.Lit(e.pkg.Source.Path))
	if d.Timeout > 0 {
		f.add("Timeout", e.duration(d.Timeout))
		options = append(options, "timeout="+describeDuration(d.Timeout))
	}
	if len(e.w.Events) > 0 {
		f.add("Events", jen.Index().Op("*").Add(e.gen("Event")).Values(lists.Map(e.w.Events, e.eventDefinition)...))
	}
	if d.ParallelRollback {
		f.add("ParallelRollback", jen.True())
		options = append(options, "rollback-order=parallel")
	}
	if d.ContinueOnRollbackFailure {
		f.add("ContinueOnRollbackFailure", jen.True())
		options = append(options, "on-rollback-failure=continue")
	}
	if d.Concurrency > 0 {
		f.add("Concurrency", jen.Lit(d.Concurrency))
		options = append(options, fmt.Sprint("concurrency=", d.Concurrency))
	}
	if d.Key != "" {
		key := jen.Lit(d.Key)
		if e.w.IsKeyedByInput {
			key = e.gen("WholeInput")
		}
		f.add("Key", key)
		options = append(options, "key="+d.Key)
	}
	if r := d.Rate; r.Starts > 0 {
		f.add("Rate", jen.Lit(r.Starts))
		f.add("RatePeriod", e.duration(r.Period))
		options = append(options, fmt.Sprintf("rate=%d/%s", r.Starts, strings.TrimPrefix(describeDuration(r.Period), "1")))
	}
	if d.Reuse != "" {
		f.add("Reuse", e.gen("Reuse"+scan.Prefix(d.Reuse).Upper()))
		options = append(options, "reuse="+string(d.Reuse))
	}
	if d.Pinned {
		f.add("Pinned", jen.True())
		options = append(options, "versions=pinned")
	}
	if options == nil {
		return f, ""
	}
	return f, "Options: " + strings.Join(options, " ") + "."
}

// A method belongs to a generated interface and to its implementation.
type method struct {
	doc       string
	signature jen.Code
	body      []jen.Code // nil if the implementation inherits it
}

func (e *emitter) declareInterface(doc, name string, methods []method) {
	specs := lists.Map(methods, func(m method) jen.Code { return comment(m.doc).Add(m.signature) })
	e.declare(comment(doc).Type().Id(name).Interface(spaced(specs)...))
}

func (e *emitter) declareMethods(receiver jen.Code, methods []method) {
	for _, m := range methods {
		if m.body != nil {
			e.declare(jen.Func().Params(receiver).Add(m.signature).Block(m.body...))
		}
	}
}

// generic spells a function or type of gen for the workflow's output.
func (e *workflowEmitter) generic(name string) *jen.Statement {
	return e.gen(name).Types(e.typeOrNone(e.w.Output))
}

func (e *workflowEmitter) child() {
	name, bind := e.prefix.Workflow(), e.prefix.BindWorkflow()
	methods := []method{{
		"Execute starts a child instance and waits for its result.",
		jen.Id("Execute").Add(e.signature(e.runtime("Context"), e.options("ChildOption")), e.results(e.w.Output)),
		e.returnCall(e.w.Output, e.generic("Child").Call(e.local("ctx"), jen.Id(e.def), e.inputValue(), e.local("opts"))),
	}}
	e.declareInterface(fmt.Sprintf("%s runs [%s] as a child of another workflow. Take it as a parameter of that workflow.", name, e.function), name, methods)
	e.declare(comment(
		fmt.Sprintf("%s returns the [%s] that a parent workflow is given. %s", bind, name, forGeneratedCode),
	).Func().Id(bind).Params().Id(name).Block(jen.Return(jen.Id(e.childType).Values())))
	e.declare(jen.Type().Id(e.childType).Struct())
	e.declareMethods(jen.Id(e.childType), methods)
}

func (e *workflowEmitter) continuation() {
	name := e.prefix.Continue()
	e.declare(comment(
		fmt.Sprintf("%s returns an error that, when [%s] returns it, makes the instance go on as a new run with an empty history.", name, e.function),
	).Func().Id(name).Add(e.signature(e.runtime("Context"))).Error().Block(
		jen.Return(e.gen("Continue").Call(e.local("ctx"), jen.Id(e.def), e.inputValue())),
	))
}

func (e *workflowEmitter) schedule() {
	name, schedule := e.prefix.Schedule(), e.names.newFunc("opts", "w", e.input).derive("s", "")
	params := []jen.Code{e.local("w").Op("*").Add(e.runtime("Worker")), jen.Id(schedule).Add(e.runtime("Schedule"))}
	if e.w.Input != nil {
		params = append(params, jen.Id(e.input).Add(e.typ(e.w.Input.Type())))
	}
	e.declare(comment(
		fmt.Sprintf("%s has w start an instance of [%s] at each firing of %s, or says what is wrong with the schedule.", name, e.function, schedule),
	).Func().Id(name).Params(append(params, e.options("StartOption"))...).Error().Block(
		jen.Return(e.gen("Schedule").Call(e.local("w"), jen.Id(e.def), jen.Id(schedule), e.inputValue(), e.local("opts"))),
	))
}
