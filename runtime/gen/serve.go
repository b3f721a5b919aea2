package gen

import (
	"fmt"
	"slices"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/worker"
	"github.com/sagagen/saga/internal/worker/registry"
	"github.com/sagagen/saga/runtime"
)

// Remote tells a workflow of a step that has a Queue, and of its rollback. It is for Register, and has no bodies.
func Remote(s *Step) []Handler {
	handlers := []Handler{Forward(s, nil)}
	if s.Rollback != nil {
		handlers = append(handlers, Undo(s, nil))
	}
	for i := range handlers {
		handlers[i].h.Body, handlers[i].h.Queue = nil, s.Queue
	}
	return handlers
}

// RemoteUndoEvent is Remote for the rollback of an event, whose Rollback has a Queue.
func RemoteUndoEvent(e *Event) []Handler {
	undo := UndoEvent(e, nil)
	undo.h.Body, undo.h.Queue = nil, e.Rollback.Queue
	return []Handler{undo}
}

// Serve has a worker run the handlers for the attempts on some queues. If there are none it takes the declared one, which is
// that of the type's directive. It panics if that is empty too, or if the worker serves one of the steps on a queue already.
func Serve(w *runtime.Worker, typeName, declared string, queues []string, handlers ...[]Handler) {
	if len(queues) == 0 && declared == "" {
		panic(fmt.Sprintf("saga: Serve%s needs the name of a queue, since %[1]s has no queue= in its directive", typeName))
	}
	if len(queues) == 0 {
		queues = []string{declared}
	}
	served := lists.Map(slices.Concat(handlers...), func(h Handler) registry.Handler { return h.h })
	for _, queue := range slices.Compact(slices.Sorted(slices.Values(queues))) {
		worker.Open((*worker.Worker)(w)).Serve(queue, served)
	}
}
