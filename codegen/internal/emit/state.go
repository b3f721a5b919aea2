package emit

import (
	"fmt"

	"github.com/dave/jennifer/jen"

	"github.com/sagagen/saga/codegen/internal/scan"
)

// stateMethod returns the instance's method that reads the state.
func (e *workflowEmitter) stateMethod() method {
	state := e.w.Decl.State()
	return method{
		fmt.Sprintf("%s returns what the workflow last gave to [%s], or the zero value before that. It needs no worker.", state.Upper(), state.Publish()),
		jen.Id(state.Upper()).Params(e.local("ctx").Add(e.context("Context"))).Add(e.results(e.w.State)),
		[]jen.Code{jen.Return(e.gen("State").Types(e.typ(e.w.State)).Call(e.local("ctx"), e.local("i").Dot("Instance")))},
	}
}

// publishers declares one function for each state, however many workflows have it.
func (e *emitter) publishers() {
	readers := map[scan.Prefix][]string{}
	for _, w := range e.pkg.Workflows {
		if state := w.Decl.State(); state != "" {
			readers[state] = append(readers[state], fmt.Sprintf("[%s.%s]", w.Decl.Prefix.Instance(), state.Upper()))
		}
	}
	for _, w := range e.pkg.Workflows {
		state := w.Decl.State()
		if readers[state] == nil {
			continue
		}
		value := e.names.newFunc("ctx").derive("v", "")
		e.declare(comment(
			fmt.Sprintf("%s makes %s the state of the workflow that calls it. Clients read it with %s.", state.Publish(), value, enumerate(readers[state])),
		).Func().Id(state.Publish()).Params(e.local("ctx").Add(e.runtime("Context")), jen.Id(value).Add(e.typ(w.State))).Block(
			e.gen("PublishState").Call(e.local("ctx"), jen.Id(value)),
		))
		delete(readers, state)
	}
}
