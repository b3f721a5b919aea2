package scenario

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
)

// stepPatience is how long a step that is due may take to begin before the measurement fails.
const stepPatience = 2 * time.Minute

// rig is a worker in this process, and an outsider.
type rig struct {
	own     Client
	outside outsider
	journal workload.Journal
	watched sync.Map // of a chan time.Time for each stepID that someone waits for
}

type stepID struct {
	job   string
	stage int
}

func (e Engine) newRig(ctx context.Context, spec trial.Spec) (r *rig, err error) {
	r = new(rig)
	if r.own, err = e.Work(ctx, spec, r.step); err != nil {
		return nil, err
	}
	r.outside, err = e.startOutsider(ctx, spec)
	return r, err
}

func (r *rig) step(t workload.Task) workload.Task {
	if began, ok := r.watched.LoadAndDelete(stepID{t.Job, t.Stage}); ok {
		began.(chan time.Time) <- time.Now()
	}
	return r.journal.Do(t)
}

// stepWatch waits until the body of a step has begun, and says when that was. It asks nothing of the engine.
type stepWatch func() (time.Time, error)

// watch must be called before the step can begin. Steps are numbered from 0.
func (r *rig) watch(t workload.Task, stage int) stepWatch {
	began := make(chan time.Time, 1)
	r.watched.Store(stepID{t.Job, stage}, began)
	return func() (time.Time, error) {
		select {
		case at := <-began:
			return at, nil
		case <-time.After(stepPatience):
			return time.Time{}, fmt.Errorf("step %d of %s has not begun after %v", stage, t.Job, stepPatience)
		}
	}
}

// listener is an instance of Listen that has reached its first step.
type listener struct {
	events   Delivery  // what it waits for
	lastStep stepWatch // which follows its last event
	finish   func() error
}

// listenerSteps is how many steps a listener runs.
const listenerSteps = 2

func (r *rig) startListeners(ctx context.Context, n, events int) ([]listener, error) {
	listeners := make([]listener, n)
	err := workload.ForEach(n, workload.Starters, func(i int) error {
		t := workload.NewTask()
		t.Events = events
		firstStep := r.watch(t, 0)
		finish, err := start(ctx, r.own, workload.Listen, t)
		if err != nil {
			return err
		}
		listeners[i] = listener{Delivery{workload.Listen, t.Job, events}, r.watch(t, 1), finish}
		_, err = firstStep()
		return err
	})
	return listeners, err
}

// deliver sends a listener its events from the outsider. It returns the time from the first send to the step that
// follows the last.
func (r *rig) deliver(l listener) (time.Duration, error) {
	sent, err := r.outside.send(l.events)
	if err != nil {
		return 0, err
	}
	began, err := l.lastStep()
	return began.Sub(sent.Began), err
}

func finishAll(listeners []listener) error {
	return workload.ForEach(len(listeners), workload.Starters, func(i int) error { return listeners[i].finish() })
}
