package workload

import (
	"fmt"
	"time"
)

// Workflow names one of the workflows that take a Task. Each engine has its own code for them.
type Workflow string

const (
	// Errand runs one step.
	Errand Workflow = "Errand"
	// Fan runs Task.Children errands as children, all at once.
	Fan Workflow = "Fan"
	// Listen runs a step, waits for Task.Events events in turn, and runs another step.
	Listen Workflow = "Listen"
	// Fulfil runs a step, waits for one event, runs an errand as a child, and runs another step.
	Fulfil Workflow = "Fulfil"
)

// Task is the input and the output of a Workflow and of each of its steps.
type Task struct {
	Job      string        `json:"job"`   // the instance's id, unless it is a child
	Stage    int           `json:"stage"` // how many steps it has been through
	Note     string        `json:"note"`
	Pause    time.Duration `json:"pause,omitempty"` // how long each step takes
	Children int           `json:"children,omitempty"`
	Joined   int           `json:"joined,omitempty"` // how many of the Children have given their results
	Events   int           `json:"events,omitempty"`
	Heard    int           `json:"heard,omitempty"` // how many events it has received
}

// NewTask returns a task for a new instance.
func NewTask() Task { return Task{Job: NewID(time.Now()), Note: note} }

// Child returns the input of the ith child of a Fan.
func (t Task) Child(i int) Task { return Task{Job: fmt.Sprint(t.Job, "/", i), Note: t.Note} }

// Join returns the task after the results of a Fan's children, or says which is wrong.
func (t Task) Join(results []Task) (Task, error) {
	for i, out := range results {
		if err := t.Child(i).CheckResult(Errand, out); err != nil {
			return t, err
		}
		t.Joined++
	}
	return t, nil
}

// Hear returns the task after an event, or an error if the event is out of turn. Events are numbered from 0.
func (t Task) Hear(number int) (Task, error) {
	if number != t.Heard {
		return t, fmt.Errorf("%s received event %d when %d was due", t.Job, number, t.Heard)
	}
	t.Heard++
	return t, nil
}

// CheckResult says what is wrong with out as the result of the workflow whose input was t.
func (t Task) CheckResult(w Workflow, out Task) error {
	want := t
	switch w {
	case Errand:
		want.Stage++
	case Fan:
		want.Joined = t.Children
	case Listen:
		want.Stage, want.Heard = 2, t.Events
	case Fulfil:
		want.Stage, want.Heard = 3, 1
	}
	if out != want {
		return fmt.Errorf("%s %s returned %+v, want %+v", w, t.Job, out, want)
	}
	return nil
}
