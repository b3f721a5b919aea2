package jq

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/itchyny/gojq"
)

const (
	// budget is how many instructions one evaluation may take. Lowering it would break the replay of old histories.
	budget = 5_000_000

	meterVariable = "$__meter"
	meterFunction = "__weigh"
	scanFunction  = "__scan"
)

var errBudget = errors.New("the expression is past the limit of 5,000,000 operations: it may never end")

// meter counts an evaluation's work. It is a context because gojq asks for Done before each instruction.
type meter struct {
	context.Context
	left int
	err  error
}

func newMeter() *meter { return &meter{Context: context.Background(), left: budget} }

var closed = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

func (m *meter) Done() <-chan struct{} {
	if m.left--; m.left < 0 && m.err == nil {
		m.err = errBudget
	}
	if m.err != nil {
		return closed
	}
	return nil
}

func (m *meter) Err() error { return m.err }

// weigh charges for a value that one instruction has made. Thirty instructions that each double a string would
// otherwise fill the memory well within the budget.
func (m *meter) weigh(v any) any {
	size := shallowSize(v)
	if m.left -= size / 16; size > 2*maxSize {
		m.err = errTooLarge
	}
	return v
}

// scanning has the builtins that go through a whole array in one instruction, with what they pay for every four items.
var scanning = map[string]int{
	"add": 1, "min": 1, "max": 1, "index": 1, "rindex": 1, "indices": 1, "contains": 1, "flatten": 1, "join": 1, "sort": 16, "unique": 16,
}

// scan charges for the input of such a builtin, whose result may be small.
func (m *meter) scan(v any, price int) any {
	items, _ := v.([]any)
	m.left -= len(items) * price / 4
	return v
}

// meterQuery has the meter weigh the results of q, if it is of a kind that can make a large value.
func meterQuery(q *gojq.Query) {
	switch t := q.Term; {
	case q.Op == gojq.OpUpdateAdd || q.Op == gojq.OpUpdateMul:
		// l += r becomes r as $x | l |= . + $x, where the sum can be reached.
		sum := &gojq.Query{Left: mustParse("."), Op: gojq.OpAdd, Right: mustParse("$__operand")}
		if q.Op == gojq.OpUpdateMul {
			sum.Op = gojq.OpMul
		}
		meterQuery(sum)
		bound := mustParse(". as $__operand | .")
		bound.FuncDefs, bound.Left = q.FuncDefs, q.Right
		bound.Right = &gojq.Query{Left: q.Left, Op: gojq.OpModify, Right: sum}
		*q = *bound
	case q.Op == gojq.OpAdd, q.Op == gojq.OpMul,
		t != nil && (t.Func != nil && t.Func.Name[0] != '$' || t.Format != "" || t.Str != nil && t.Str.Queries != nil):
		inner := *q
		*q = gojq.Query{Left: &inner, Op: gojq.OpPipe, Right: weighCall}
		if t != nil && t.Func != nil && scanning[t.Func.Name] > 0 {
			scan := mustParse(fmt.Sprintf("%s(%s; %d)", scanFunction, meterVariable, scanning[t.Func.Name]))
			q.Left = &gojq.Query{Left: scan, Op: gojq.OpPipe, Right: &inner}
		}
	}
}

var weighCall = mustParse(meterFunction + "(" + meterVariable + ")")

func group(q *gojq.Query) *gojq.Term { return &gojq.Term{Type: gojq.TermTypeQuery, Query: q} }

// visit calls f for every query within q, the inner ones first.
func visit(q *gojq.Query, f func(*gojq.Query)) { visitValue(reflect.ValueOf(q), f) }

func visitValue(v reflect.Value, f func(*gojq.Query)) {
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			return
		}
		visitValue(v.Elem(), f)
		if q, ok := v.Interface().(*gojq.Query); ok {
			f(q)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			visitValue(v.Field(i), f)
		}
	case reflect.Slice:
		for i := range v.Len() {
			visitValue(v.Index(i), f)
		}
	}
}
