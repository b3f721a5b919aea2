package model

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"github.com/sagagen/saga/codegen/internal/gotype"
)

// A contextType is the first parameter of a handler or of a workflow.
type contextType struct{ path, spelled string }

var (
	stepContext     = contextType{"context", "context.Context"}
	workflowContext = contextType{RuntimePath, "runtime.Context"}
)

func (c contextType) is(t types.Type) bool { return gotype.IsNamed(t, c.path, "Context") }

// typesResolve reports the type errors in a signature, and returns whether there were none.
func (b *builder) typesResolve(subject string, signature ast.Node) bool {
	if signature == nil {
		return true
	}
	found := b.prog.TypeErrors(signature)
	for _, e := range found {
		b.errs.Addf(e.Pos, "%s: %s%s", subject, e.Msg, b.generatedHint(e.Msg))
	}
	return len(found) == 0
}

// split takes a signature apart. It always returns the method that the signature comes closest to, and with it the first
// way in which the signature falls short, if any.
func (b *builder) split(fn *types.Func, want contextType) (m *Method, flaw string) {
	sig := fn.Signature()
	m = &Method{Name: fn.Name(), Params: slices.Collect(sig.Params().Variables())}

	var flaws []string
	switch {
	case len(m.Params) == 0:
		flaws = append(flaws, "it has no parameters, want "+want.spelled+" first")
	case want.is(m.Params[0].Type()):
	case b.show(m.Params[0].Type()) == want.spelled:
		flaws = append(flaws, fmt.Sprintf("parameter 1 is not the %s of package %q", want.spelled, want.path))
	default:
		flaws = append(flaws, fmt.Sprintf("parameter 1 is %s, want %s", b.show(m.Params[0].Type()), want.spelled))
	}
	if i := slices.IndexFunc(m.Params, b.looksLikeContext); i >= 0 {
		m.Params = slices.Delete(m.Params, i, i+1)
	}
	if sig.Variadic() {
		flaws = append(flaws, "it is variadic, want a slice")
	}

	results := slices.Collect(sig.Results().Variables())
	isError := func(v *types.Var) bool { return types.Identical(v.Type(), gotype.Error) }
	switch n := len(results); {
	case n == 0:
		flaws = append(flaws, "it returns nothing, want an error")
	case n > 2:
		flaws = append(flaws, fmt.Sprintf("it has %d results, want at most one and an error (a struct can hold several)", n))
	case !isError(results[n-1]):
		flaws = append(flaws, fmt.Sprintf("its last result is %s, want error", b.show(results[n-1].Type())))
	case n == 2:
		m.Output = results[0].Type()
	}
	if len(flaws) == 0 {
		return m, ""
	}
	if i := slices.IndexFunc(results, func(v *types.Var) bool { return !isError(v) }); i >= 0 {
		m.Output = results[i].Type()
	}
	return m, flaws[0]
}

func (b *builder) looksLikeContext(v *types.Var) bool {
	spelled := strings.TrimPrefix(b.show(v.Type()), "*")
	return stepContext.is(v.Type()) || workflowContext.is(v.Type()) || spelled == stepContext.spelled || spelled == workflowContext.spelled
}

// spell returns the signature that m stands for.
func (b *builder) spell(m *Method, first contextType) string {
	params := []string{"ctx " + first.spelled}
	for _, p := range m.Params {
		params = append(params, cmp.Or(p.Name(), "_")+" "+b.show(p.Type()))
	}
	results := "error"
	if m.Output != nil {
		results = "(" + b.show(m.Output) + ", error)"
	}
	return fmt.Sprintf("%s(%s) %s", m.Name, strings.Join(params, ", "), results)
}

func (b *builder) misfit(fn *types.Func, subject, flaw string, fitting *Method, first contextType) {
	b.errs.Addf(fn.Pos(), "%s: %s; this would fit: %s", subject, flaw, b.spell(fitting, first))
}

// describeParam names the parameter at index i of a Method, counting the context as the user does.
func describeParam(i int, v *types.Var) string {
	if v.Name() == "" || v.Name() == "_" {
		return fmt.Sprintf("parameter %d", i+2)
	}
	return "parameter " + v.Name()
}
