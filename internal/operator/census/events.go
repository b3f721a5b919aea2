package census

import "github.com/sagagen/saga/runtime"

// Calls returns the names of a workflow's events that have a reply.
func Calls(w runtime.WorkflowInfo) []string { return eventNames(w, true) }

// PlainEvents returns the names of its other events.
func PlainEvents(w runtime.WorkflowInfo) []string { return eventNames(w, false) }

func eventNames(w runtime.WorkflowInfo, isCall bool) (names []string) {
	for _, e := range w.Events {
		if e.IsCall == isCall {
			names = append(names, e.Name)
		}
	}
	return names
}
