package emit

import (
	"fmt"

	"github.com/dave/jennifer/jen"

	"github.com/sagagen/saga/codegen/internal/model"
)

// serve spells the function with which a worker runs a service's handlers for queues. A service with no queue has one too,
// since any call can be sent to a queue with runtime.OnQueue.
func (e *emitter) serve(s *model.Service) jen.Code {
	prefix, scope := s.Decl.Prefix, e.names.newFunc("h", "w")
	queues, handlers := scope.derive("queues", ""), scope.derive("handlers", "")

	doc := fmt.Sprintf("%s lets %s run the steps and rollbacks of [%s] ", prefix.Serve(), e.names.locals["w"], s.Decl.Spec.Name)
	if s.Decl.Queue == "" {
		doc += fmt.Sprintf("that workflows send to the given queues with [%s]. It panics if no queue is given, or if %s already serves them there.",
			e.names.qualified(runtimePackage, "OnQueue"), e.names.locals["w"])
	} else {
		doc += fmt.Sprintf("that are on the queue %q, or on the given queues in its place. It panics if %s already serves them there.",
			s.Decl.Queue, e.names.locals["w"])
	}

	results := []jen.Code{jen.Id(handlers)}
	if len(s.Steps) > 0 {
		results = []jen.Code{jen.Id("_"), results[0]}
	}
	return comment(doc, "The worker needs no workflow for this.").Func().Id(prefix.Serve()).Params(
		e.local("w").Op("*").Add(e.runtime("Worker")), e.local("h").Id(prefix.Handlers()), jen.Id(queues).Op("...").String(),
	).Block(
		jen.List(results...).Op(":=").Id(prefix.BindHandlers()).Call(e.local("h")),
		e.gen("Serve").Call(e.local("w"), jen.Lit(prefix.Upper()), jen.Lit(s.Decl.Queue), jen.Id(queues), jen.Id(handlers)),
	)
}

// bindQueue declares the function from which a workflow gets a service that has a queue, and so needs no handlers.
func (e *emitter) bindQueue(s *model.Service) {
	var parts []jen.Code
	for _, step := range s.Steps {
		parts = append(parts, e.gen("Remote").Call(jen.Id(e.stepVar(s, step))))
	}
	for _, event := range s.Undoes {
		parts = append(parts, e.gen("RemoteUndoEvent").Call(jen.Id(e.eventVar(event.Decl))))
	}
	list := parts[0]
	if len(parts) > 1 {
		list = e.names.qualify(slicesPackage, "Concat").Add(lines("(", ")", parts...))
	}
	e.declareBinding(s, s.Decl.Prefix.BindQueue(), fmt.Sprintf("the handlers that stand for those%s", describeQueue(s.Decl.Queue)), list)
}
