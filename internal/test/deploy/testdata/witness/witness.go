// Package witness records what handlers are given, and makes them fail as each instance's scenario says.
package witness

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync"

	"github.com/sagagen/saga/runtime"
)

// The scenarios. An instance's id ends in one, which says what it is doing when the edit is deployed.
const (
	Waits         = "waits"           // for its approval, and then completes
	WaitsAndFails = "waits-and-fails" // for its approval, and is then rolled back
	RetriesAStep  = "retries"         // its debit, and is later rolled back
	RetriesAnUndo = "rolls-back"      // its refund
)

// Values are what a handler was given, by name.
type Values map[string]string

func (v Values) With(name string, value any) Values {
	v[name] = fmt.Sprint(value)
	return v
}

// An Attempt is one call of a handler.
type Attempt struct {
	Handler   string
	Values    Values
	Succeeded bool
}

var (
	mu       sync.Mutex
	attempts = map[string][]Attempt{} // by instance
	held     = map[string]bool{}
	released bool
)

// Call records an attempt, and returns its error. Until Release, the handler that a scenario retries fails once, and then
// blocks until its worker stops.
func Call(ctx context.Context, handler string, values Values) (err error) {
	step := runtime.Step(ctx)
	scenario := path.Base(step.InstanceID)
	isRetried := scenario == RetriesAStep && handler == "debit" || scenario == RetriesAnUndo && handler == "refund"

	mu.Lock()
	switch {
	case isRetried && !released:
		err = errors.New("the bank is down")
	case handler == "settle" && scenario != Waits:
		err = runtime.NonRetryable(errors.New("the desk refuses"))
	}
	blocks := isRetried && !released && step.Attempt > 1
	held[step.InstanceID] = blocks
	attempts[step.InstanceID] = append(attempts[step.InstanceID], Attempt{handler, values, err == nil})
	mu.Unlock()

	if blocks {
		<-ctx.Done()
		return ctx.Err()
	}
	return err
}

// IsHeld reports whether an instance is blocked in its retry.
func IsHeld(id string) bool {
	mu.Lock()
	defer mu.Unlock()
	return held[id]
}

// Release lets the retries succeed.
func Release() {
	mu.Lock()
	defer mu.Unlock()
	released = true
}

// Attempts returns an instance's attempts so far.
func Attempts(id string) []Attempt {
	mu.Lock()
	defer mu.Unlock()
	return attempts[id]
}
