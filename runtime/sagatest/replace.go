package sagatest

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/runtime"
)

// Replace has the worker run f in place of a registered workflow's function, which it names by its durable name. All else
// about the workflow stays, so its generated client starts it, sends it events and calls, and reads its state. Call Replace
// before any instance of the workflow starts.
//
// f has the signature of the workflow's function without its steps and children:
//
//	func(ctx runtime.Context[, input In]) ([Out, ]error)
//
// Usually it calls that function with mocks. It is called once for each run, and never to replay one. If it panics or ends
// its goroutine, as a mock does on a wrong call, the test fails and the worker stops.
func (e *Env) Replace(workflow string, f any) {
	e.t.Helper()
	wf := e.core().Registry.Lookup(workflow)
	if wf == nil {
		e.t.Fatalf("sagatest: Replace: no workflow is registered as %q; register it first, with nil for its handlers", workflow)
	}
	if slices.ContainsFunc(e.host.all(), func(c created) bool { return c.workflow == wf.Name }) {
		e.t.Fatalf("sagatest: Replace: an instance of %s has been started already", workflow)
	}
	code := replacement{wf.Name, reflect.ValueOf(f)}
	if !code.fits(wf.Input) {
		e.t.Fatalf("sagatest: Replace: got a %T for %s, want a function that takes a runtime.Context and the input (%v) if there is one, "+
			"and returns the output if there is one, and an error", f, workflow, wf.Input)
	}
	wf.Run, wf.RunsOnce = code.run, true
	e.replaced.Store(wf.Name, true)
}

// replacement is a test's function that stands for a workflow's.
type replacement struct {
	workflow string
	f        reflect.Value
}

// fits reports whether the function has one of a workflow's signatures, with this input or none.
func (r replacement) fits(input reflect.Type) bool {
	if r.f.Kind() != reflect.Func || r.f.IsNil() {
		return false
	}
	in, out := slices.Collect(r.f.Type().Ins()), slices.Collect(r.f.Type().Outs())
	whole := []reflect.Type{reflect.TypeFor[runtime.Context](), input}
	takes := slices.Equal(in, whole) || slices.Equal(in, whole[:1])
	returns := (len(out) == 1 || len(out) == 2) && out[len(out)-1] == reflect.TypeFor[error]()
	return takes && returns
}

func (r replacement) run(ctx engine.Context, stored payload.Value) (payload.Value, error) {
	args := []reflect.Value{reflect.ValueOf(runtime.Context(ctx))}
	if r.f.Type().NumIn() == 2 {
		input := reflect.New(r.f.Type().In(1))
		engine.Decode(ctx, fmt.Sprint("the input of ", r.workflow), stored, input.Interface())
		args = append(args, input.Elem())
	}
	results := r.f.Call(args)
	if err, failed := reflect.TypeAssert[error](results[len(results)-1]); failed {
		return payload.Value{}, err
	}
	var output any
	if len(results) == 2 {
		output = results[0].Interface()
	}
	return engine.Encode(ctx, fmt.Sprint("the output of ", r.workflow), output)
}
