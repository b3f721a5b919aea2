package worker

import (
	"context"
	"errors"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// creation is a start that waits for its instance's first commit.
type creation struct {
	start  history.Event
	answer chan creationAnswer
}

type creationAnswer struct {
	result storage.Result
	err    error
}

// ErrDeclined says that the worker did not create the instance, as far as it knows, and the caller should.
var ErrDeclined = errors.New("the worker cannot take the instance now")

// Start creates an instance that this worker owns from the outset, so that its first commit also starts its first
// step. It declines while older instances wait for room.
func (w *Core) Start(ctx context.Context, id string, token int64, start history.Event) (storage.Result, error) {
	s := w.session.Load()
	wf := w.Lookup(start.Name)
	if s == nil || wf == nil || !wf.IsOf(start.Package) || !s.alive() || s.draining() {
		return storage.Result{}, ErrDeclined
	}
	start.Time = s.now()
	c := &creation{start: start, answer: make(chan creationAnswer, 1)}
	x := s.newExecution(storage.Instance{ID: id, Workflow: start.Name, Token: token, Created: start.Time})
	x.creation = c
	s.mu.Lock()
	if s.closed || s.backlog || len(s.executions)+s.reserved >= s.MaxInstances || s.executions[id] != nil {
		s.mu.Unlock()
		return storage.Result{}, ErrDeclined
	}
	s.spawn(x)
	s.mu.Unlock()
	select {
	case a := <-c.answer:
		return a.result, a.err
	case <-ctx.Done():
		return storage.Result{}, ctx.Err()
	}
}

func (x *execution) answerStart(result storage.Result, err error) {
	if x.creation != nil {
		x.creation.answer <- creationAnswer{result, err}
		x.creation = nil
	}
}
