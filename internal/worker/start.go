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

// Creation returns the write that creates an instance with no owner from its first events.
func Creation(id string, token int64, events []history.Event, codecs []history.Codec) (storage.Write, error) {
	start := &events[0]
	w := storage.Write{
		ID: id, Token: token, Create: true, Workflow: start.Name, Parent: start.Instance, Labels: storage.LabelsOf(start.Metadata),
		Status: storage.Queued, Hold: storage.Enqueue,
	}
	if events[len(events)-1].Kind == history.WorkflowCancelled {
		w.Status, w.Hold = storage.Cancelled, storage.Retire
	} else if start.Due.After(start.Time) { // a time in the past neither jumps the queue nor loses its place
		w.Hold, w.Wake = storage.ParkUntil, start.Due
	} else if start.Lane != "" || start.Priority != 0 {
		// Its place must be fixed now: workers would race for it.
		w.Gate, w.Priority = storage.GateOf(start.Name, start.Lane), start.Priority
	}
	var err error
	w.Data, err = history.Encode(events, codecs)
	return w, err
}
