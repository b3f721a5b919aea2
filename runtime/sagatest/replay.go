package sagatest

import (
	"errors"
	"fmt"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/worker"
	"github.com/sagagen/saga/runtime"
)

// Replay checks a history from Admin.Export against today's code. It returns an error if the code does not make the
// recorded calls, if a stored payload no longer fits its type, or if a handler or an event that the run may still need
// is gone.
//
// register is given a worker that never runs. No handler is called, so they can be nil. The arguments of a step on a
// queue are checked only if register also has the worker serve that queue.
func Replay(exported []byte, register func(*runtime.Worker)) error {
	if register == nil {
		return errors.New("sagatest: register is nil; it must register the history's workflow")
	}
	id, events, err := history.Import(exported)
	if err != nil {
		return fmt.Errorf("sagatest: %w", err)
	}
	w := runtime.NewWorker(newHost().store())
	register(w)
	if err := worker.Open((*worker.Worker)(w)).Verify(id, events); err != nil {
		return fmt.Errorf("replay of %q: %w", id, err)
	}
	return nil
}
