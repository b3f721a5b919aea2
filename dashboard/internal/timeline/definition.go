package timeline

import (
	"encoding/json"
	"slices"

	"github.com/sagagen/saga/runtime"
)

// These are the steps that the interpreter of Serverless Workflow definitions takes for itself. Histories store their names.
const (
	subscribeStep = "serverless.subscribe"
	produceStep   = "serverless.produce"
)

// isDefinition reports whether the run is that of a Serverless Workflow definition.
func isDefinition(events []runtime.HistoryEvent) bool {
	return slices.ContainsFunc(events, func(e runtime.HistoryEvent) bool { return e.Kind == runtime.StateEntered })
}

// interpreterMarks are its own records: the definition that the run has begun with, and how it keeps a subflow's effects.
var interpreterMarks = []runtime.EventKind{runtime.SideEffectRecorded, runtime.PatchRecorded, runtime.Committed}

// hideInterpreter leaves what the definition's author has written. Its subscriptions are shown only if they are in trouble.
func (b *builder) hideInterpreter() {
	b.Rows = slices.DeleteFunc(b.Rows, func(r *Row) bool { return r.Kind == Step && r.Name == subscribeStep && r.Do.Err() == nil })
	for _, r := range b.Rows {
		var params []json.RawMessage
		if r.Kind == Step && json.Unmarshal(r.Input.JSON, &params) == nil && len(params) > 0 {
			r.Input.JSON = params[0] // the function's data; the rest tells an attempt how to call it
		}
	}
}
