package rig

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/saga/runtime"
)

// Until returns once holds does. It looks again after every call, note, log line, observed event and write by a worker.
func (r *Rig) Until(what string, holds func() bool) {
	r.T.Helper()
	timeout := time.NewTimer(r.Patience)
	defer timeout.Stop()
	for {
		r.mu.Lock()
		changed := r.changed
		r.mu.Unlock()
		if holds() {
			return
		}
		select {
		case <-changed:
		case <-timeout.C:
			r.T.Fatalf("gave up waiting for %s", what)
		}
	}
}

// AwaitCall waits until the log of calls has the line n times.
func (r *Rig) AwaitCall(line string, n int) {
	r.T.Helper()
	r.Until("the call "+line, func() bool {
		return len(slices.DeleteFunc(r.Calls(), func(c string) bool { return c != line })) >= n
	})
}

// AwaitEvent waits until an observer has seen an event of the instance, given as in Lines.
func (r *Rig) AwaitEvent(id, line string) {
	r.T.Helper()
	r.Until("the event "+line, func() bool { return slices.Contains(Lines(r.Observed(id)), line) })
}

// AwaitStatus waits until the instance has the status, and returns it.
func (r *Rig) AwaitStatus(id string, status runtime.Status) (instance runtime.Instance) {
	r.T.Helper()
	r.Until("the status "+string(status), func() bool {
		instance, _ = r.Client().Describe(r.Ctx, id)
		return instance.Status == status
	})
	return instance
}

// AwaitParked waits until the instance exists, has been run, and has no owner and nothing in its inbox.
func (r *Rig) AwaitParked(id string) {
	r.T.Helper()
	r.Until("the instance to be parked", func() bool {
		rows, err := r.db.Get(r.Ctx, []string{id})
		return err == nil && len(rows) == 1 && rows[0].Owner == 0 && rows[0].InboxSent == rows[0].InboxSeen &&
			rows[0].Status != "queued" && rows[0].Status != "running"
	})
}

// Must ends the test if err is not nil.
func (r *Rig) Must(err error) {
	r.T.Helper()
	if err != nil {
		r.T.Fatal(err)
	}
}

// Result waits for an instance to complete, and returns its output.
func (r *Rig) Result(id string) (output string) {
	r.T.Helper()
	r.Must(r.Client().Result(r.Ctx, id, &output))
	return output
}

// Failure waits for an instance to end in some other way than by completing.
func (r *Rig) Failure(id string) (failure *runtime.WorkflowError) {
	r.T.Helper()
	if err := r.Client().Result(r.Ctx, id, nil); !errors.As(err, &failure) {
		r.T.Fatalf("the result of %s is %v, want a *WorkflowError", id, err)
	}
	return failure
}

// AwaitFailure is Failure for a test that does not look at the error.
func (r *Rig) AwaitFailure(id string) {
	r.T.Helper()
	_ = r.Failure(id)
}

// Describe returns an instance as it is now.
func (r *Rig) Describe(id string) runtime.Instance {
	r.T.Helper()
	instance, err := r.Client().Describe(r.Ctx, id)
	r.Must(err)
	return instance
}

// History returns an instance's history.
func (r *Rig) History(id string) []runtime.HistoryEvent {
	r.T.Helper()
	events, err := r.Client().History(r.Ctx, id)
	r.Must(err)
	return events
}

// Lines returns each event as its kind, followed by its step if it has one.
func Lines(events []runtime.HistoryEvent) []string {
	lines := make([]string, len(events))
	for i, e := range events {
		lines[i] = strings.TrimSpace(string(e.Kind) + " " + e.Step)
	}
	return lines
}

// WantCalls checks the whole log of calls.
func (r *Rig) WantCalls(want ...string) {
	r.T.Helper()
	if got := r.Calls(); !slices.Equal(got, want) {
		r.T.Errorf("calls:\n got %q\nwant %q", got, want)
	}
}

// WantUndone checks which rollbacks were attempted, in order, by their steps' names.
func (r *Rig) WantUndone(want ...string) {
	r.T.Helper()
	var got []string
	for _, call := range r.Calls() {
		if step, ok := strings.CutPrefix(call, "undo "); ok {
			got = append(got, step)
		}
	}
	if !slices.Equal(got, want) {
		r.T.Errorf("undone:\n got %q\nwant %q", got, want)
	}
}

// WantHistory checks an instance's whole history, given as in Lines.
func (r *Rig) WantHistory(id string, want ...string) {
	r.T.Helper()
	if got := Lines(r.History(id)); !slices.Equal(got, want) {
		r.T.Errorf("history:\n got %q\nwant %q", got, want)
	}
}

// WantError checks that err is target, unless that is nil, and that its message has all the parts.
func (r *Rig) WantError(err, target error, parts ...string) {
	r.T.Helper()
	if err == nil || target != nil && !errors.Is(err, target) {
		r.T.Fatalf("got the error %v, want %v with %q", err, target, parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			r.T.Errorf("the error %q lacks %q", err, part)
		}
	}
}

// Gate is something that bodies wait at until the test opens it. It opens by itself when the test ends.
type Gate struct {
	Opened <-chan struct{}
	Open   func()
}

// Gate returns a closed gate.
func (r *Rig) Gate() Gate {
	ctx, open := context.WithCancel(r.T.Context())
	return Gate{ctx.Done(), open}
}
