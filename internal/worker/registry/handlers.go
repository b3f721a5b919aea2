package registry

import (
	"slices"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/shape"
)

// Handler is the body of a step or of a rollback.
type Handler struct {
	Names  []string // the durable name, then its aliases
	Undoes []string // for a rollback: the names of its step
	Policy history.Policy
	// A handler that the workflow leaves to other workers has a Queue, and no Body.
	Body  attempt.Body
	Queue string
	// Output is the shape of a step's result. It is nil if the code does not say.
	Output *shape.Shape
}

type handlerName struct {
	name string
	undo bool
}

// handlerSet has handlers under each of their names. A method that undoes several steps has a handler for each.
type handlerSet map[handlerName][]Handler

func (set handlerSet) add(h Handler) {
	for _, name := range h.Names {
		key := handlerName{name, h.Undoes != nil}
		set[key] = append(set[key], h)
	}
}

// find returns an attempt's handler.
func (set handlerSet) find(a *engine.Attempt) (_ Handler, isFound bool) {
	handlers := set[handlerName{a.Handler, a.Undo}]
	undoesTheStep := func(h Handler) bool { return slices.Contains(h.Undoes, a.Forward.Name) }
	switch own := slices.IndexFunc(handlers, undoesTheStep); {
	case own >= 0:
		return handlers[own], true
	case len(handlers) == 0:
		return Handler{}, false
	case len(handlers) == 1:
		return handlers[0], true
	}
	// The step has chosen another rollback since, and the method's other steps may differ in their parameters.
	fits := func(h Handler) bool { return attempt.Probe(h.Body, a, nil) == nil }
	return handlers[max(0, slices.IndexFunc(handlers, fits))], true
}
