package model

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/source"
)

// Expr is a jq expression, with the expression functions that it names written out.
type Expr struct {
	Text string          `json:"text"`
	At   source.Position `json:"at"`
	// Written is the text as the file has it.
	Written string `json:"-"`
	// Secret is set if it reads $SECRETS or $SECRET.
	Secret bool `json:"secret,omitempty"`
	jq.Features

	once    sync.Once
	program *jq.Program
	err     error
}

// Program returns the compiled expression.
func (e *Expr) Program() (*jq.Program, error) {
	e.once.Do(func() { e.program, e.err = e.Compile(e.Text) })
	return e.program, e.err
}

// Errorf returns a failure of the expression.
func (e *Expr) Errorf(format string, args ...any) error {
	return &Failure{Code: CodeExpression, Message: fmt.Sprintf("%s: %.200s: %.500s", e.At, e.Text, fmt.Sprintf(format, args...))}
}

// Eval returns the expression's result.
func (e *Expr) Eval(input any, vars jq.Variables) (result any, err error) {
	p, err := e.Program()
	if err == nil {
		result, err = p.Run(input, vars)
	}
	switch {
	case err == nil:
		return result, nil
	case e.Secret: // jq quotes a part of a value, which no redaction would recognise
		return nil, e.Errorf("it failed; jq's message is withheld, since it may quote a secret")
	}
	return nil, e.Errorf("%v", err)
}

// Template is a JSON value that may have expressions in it. At most one of its fields is set.
type Template struct {
	Literal jq.Value             `json:"literal,omitzero"`
	Expr    *Expr                `json:"expr,omitempty"`
	Fields  map[string]*Template `json:"fields,omitempty"`
	Items   []*Template          `json:"items,omitempty"`
}

// Secret reports whether the template, which may be nil, reads a secret.
func (t *Template) Secret() bool { return t.has(func(e *Expr) bool { return e.Secret }) }

// Needed returns those of the locals that the template, which may be nil, reads.
func (t *Template) Needed(all jq.Locals) (needed jq.Locals) {
	if t.has(func(e *Expr) bool { return e.Item != "" }) {
		needed.Item = all.Item
	}
	if t.has(func(e *Expr) bool { return e.Previous }) {
		needed.Previous = all.Previous
	}
	return needed
}

// has reports whether any of the template's expressions passes the test.
func (t *Template) has(test func(*Expr) bool) bool {
	if t == nil {
		return false
	}
	if t.Expr != nil {
		return test(t.Expr)
	}
	members := slices.AppendSeq(slices.Clip(t.Items), maps.Values(t.Fields))
	return slices.ContainsFunc(members, func(member *Template) bool { return member.has(test) })
}

// Eval returns the value. A nil template gives its input.
func (t *Template) Eval(input any, vars jq.Variables) (result any, err error) {
	switch {
	case t == nil:
		return input, nil
	case t.Expr != nil:
		return t.Expr.Eval(input, vars)
	case t.Fields != nil:
		fields := make(map[string]any, len(t.Fields))
		for _, key := range slices.Sorted(maps.Keys(t.Fields)) { // so that replay finds the same error
			if fields[key], err = t.Fields[key].Eval(input, vars); err != nil {
				return nil, err
			}
		}
		return fields, nil
	case t.Items != nil:
		items := make([]any, len(t.Items))
		for i, item := range t.Items {
			if items[i], err = item.Eval(input, vars); err != nil {
				return nil, err
			}
		}
		return items, nil
	}
	return t.Literal.V, nil
}
