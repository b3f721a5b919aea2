package workload

import (
	"cmp"
	"fmt"
	"sync"
	"time"
)

// Journal is the body of every step that takes a Task, and checks that each runs once and in its turn. The zero value
// is ready for use.
type Journal struct {
	mu    sync.Mutex
	due   map[string]int // by job: the stage of its next step
	steps int
	fault error
}

// Do performs a step. Faults are kept for Verify, where no system can swallow them.
func (j *Journal) Do(t Task) Task {
	j.record(t)
	time.Sleep(t.Pause)
	t.Stage++
	return t
}

func (j *Journal) record(t Task) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.due == nil {
		j.due = map[string]int{}
	}
	if due := j.due[t.Job]; t.Stage != due {
		j.fault = cmp.Or(j.fault, fmt.Errorf("%s ran step %d when %d was due", t.Job, t.Stage, due))
	}
	j.due[t.Job]++
	j.steps++
}

// Verify returns a fault if there was one, or if any other number of steps has run.
func (j *Journal) Verify(steps int) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.fault == nil && j.steps != steps {
		return fmt.Errorf("%d steps ran, want %d", j.steps, steps)
	}
	return j.fault
}
