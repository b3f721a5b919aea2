package gen

import (
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/shape"
	"github.com/sagagen/saga/runtime"
)

// Call runs a step from workflow code.
func Call[Out any](ctx runtime.Context, s *Step, opts []runtime.StepOption, params ...any) (Out, error) {
	call := engine.StepCall{Name: s.Name, Aliases: s.Aliases, Params: params, Declared: shape.Params{Names: s.Params, Dropped: s.Dropped}}
	o := option.Apply(option.Call{Policy: s.Policy.stored()}, opts)
	if call.Policy, call.Queue = o.Policy, o.Queue; o.Queue == nil && s.Queue != "" {
		call.Queue = &s.Queue
	}
	call.Undo, call.UndoPolicy = s.Rollback.registration()
	var out Out
	err := engine.Step(engine.Context(ctx), call, target(&out))
	return out, err
}

// Child runs a child workflow from workflow code.
func Child[Out any](ctx runtime.Context, wf *Workflow, in any, opts []runtime.ChildOption) (Out, error) {
	o := option.Apply(option.Call{}, opts)
	call := engine.ChildCall{
		Name: wf.Name, Aliases: wf.Aliases, Package: wf.packageDigest(), Input: storable(in), ID: o.ID, Metadata: o.Metadata, Detached: o.Detached,
		Reuse: wf.startRules().Reuse,
	}
	if wf.Key != "" {
		call.ConcurrencyKey = func() (string, error) { return wf.startRules().KeyOf(wf.Name, in) }
	}
	var out Out
	err := engine.Child(engine.Context(ctx), call, target(&out))
	return out, err
}

// Continue returns the error with which workflow code goes on as a new run.
func Continue(ctx runtime.Context, wf *Workflow, in any) error {
	if _, err := wf.startRules().KeyOf(wf.Name, in); err != nil {
		return err
	}
	return engine.Continue(engine.Context(ctx), wf.Name, wf.packageDigest(), storable(in))
}
