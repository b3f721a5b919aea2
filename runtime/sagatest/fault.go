package sagatest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sagagen/saga/runtime"
)

// ErrInjected is the error with which Explore fails an attempt or a send. The result of an instance that Explore has
// cancelled matches it too.
var ErrInjected = errors.New("sagatest: injected failure")

// FaultKind is what goes wrong. Later versions may add kinds.
type FaultKind string

// The kinds of fault in a step or a rollback. A step that fails does so for good, unless it has unlimited retries
// and no deadline. A rollback fails once: it is retried by its policy or, if that has no retry left, by Explore acting as the operator.
const (
	// FailsBefore fails the call without running its body.
	FailsBefore FaultKind = "fails before its effect"
	// FailsAfter runs the body, drops its output and fails the call.
	FailsAfter FaultKind = "fails after its effect"
	// RunsTwice runs the body, drops its output and runs it again with the same idempotency key.
	RunsTwice FaultKind = "runs twice"
	// CrashBefore kills the worker once the call is recorded, before its body runs.
	CrashBefore FaultKind = "loses its worker before its effect"
	// CrashAfter kills the worker once the body has run, before its output is recorded.
	CrashAfter FaultKind = "loses its worker after its effect"
)

// The kinds of fault in which an instance is cancelled, as by Client.Cancel. It is the one in which the fault is, or one of
// its ancestors. A step that is called under WithoutCancel goes on.
const (
	// CancelBefore cancels once the step is recorded, so that its body does not run.
	CancelBefore FaultKind = "meets a cancellation before its effect"
	// CancelDuring runs the body with a context that has been cancelled. It also strikes the rollback of a Scope.
	CancelDuring FaultKind = "meets a cancellation while it runs"
	// CancelAfter cancels once the body has run, before its output is recorded.
	CancelAfter FaultKind = "meets a cancellation after its effect"
	// CancelWaiting cancels in a sleep, a wait for an event or a Select.
	CancelWaiting FaultKind = "meets a cancellation while it waits"
)

// The kinds of fault that strike an event or a call that is sent through Env.Client. None of them deceives the sender: what
// it is told has been accepted is in the instance's inbox.
const (
	// SendCrashes kills the worker once the workflow has been given the event, before what it did is recorded.
	SendCrashes FaultKind = "meets a crash of the worker"
	// SendRepeated makes the send twice, as a sender does that has missed the first answer.
	SendRepeated FaultKind = "is repeated"
	// SendUnconfirmed makes the send, and then returns ErrInjected in place of its answer.
	SendUnconfirmed FaultKind = "loses its answer"
	// SendLost returns ErrInjected, and sends nothing.
	SendLost FaultKind = "is lost"
	// SendLate holds the send up until the wait for it has timed out. It then arrives, even if the sender's context has ended.
	SendLate FaultKind = "is late"
)

// stepFaults are the kinds that make a step or a rollback itself go wrong.
var stepFaults = []FaultKind{FailsBefore, FailsAfter, RunsTwice, CrashBefore, CrashAfter}

// Cancellations returns the kinds of fault that cancel an instance.
func Cancellations() []FaultKind {
	return []FaultKind{CancelBefore, CancelDuring, CancelAfter, CancelWaiting}
}

func (k FaultKind) cancels() bool { return slices.Contains(Cancellations(), k) }

// early reports whether the fault comes before the body. The others strike the first attempt that succeeds.
func (k FaultKind) early() bool {
	return k == FailsBefore || k == CrashBefore || k == CancelBefore || k == CancelDuring
}

// Fault is one thing that goes wrong with one call of a step, with its rollback, with a wait or with a send.
type Fault struct {
	Kind FaultKind
	// Instance names the instance by its workflow, since ids differ from case to case: "Trip" is the first instance of
	// Trip, "Trip/Hotel#2" its second child of Hotel, and "Trip@2" its second run. It is empty for a send.
	Instance string
	// Step is the forward step's durable name, and Count says which call of that name it is, from 1. For a wait, Step is
	// "Sleep", "Select" or the like of "WaitForReview", and for a send it is the event's name.
	Step  string
	Count int
	// Rollback says that the fault is in the step's rollback.
	Rollback bool
	// Ancestor, in a cancellation, names the instance that is cancelled if that is not Instance itself.
	Ancestor string
}

// String describes the fault in a sentence, which Only takes.
func (f Fault) String() string {
	if f.Ancestor != "" {
		return fmt.Sprintf("%s %s, sent to %s", f.site(), f.Kind, f.Ancestor)
	}
	return fmt.Sprintf("%s %s", f.site(), f.Kind)
}

// site is a call, a wait or a send that can have a fault, in terms that are the same in every case.
type site struct {
	instance, step string
	count          int
	rollback       bool
}

func (f Fault) site() site { return site{f.Instance, f.Step, f.Count, f.Rollback} }

func (s site) with(kind FaultKind) Fault {
	return Fault{Kind: kind, Instance: s.instance, Step: s.step, Count: s.count, Rollback: s.rollback}
}

func (s site) isSend() bool { return s.instance == "" }

func (s site) String() string {
	switch {
	case s.isSend():
		return "the send of " + numbered(s.step, "#", s.count)
	case s.rollback:
		return fmt.Sprintf("in %s, the rollback of %s", s.instance, numbered(s.step, "#", s.count))
	}
	return fmt.Sprintf("in %s, %s", s.instance, numbered(s.step, "#", s.count))
}

// numbered leaves the first of a name as it is.
func numbered(name, mark string, n int) string {
	if n <= 1 {
		return name
	}
	return fmt.Sprint(name, mark, n)
}

// Counterexample is a case that breaks a saga.
type Counterexample struct {
	// Faults are in the order in which they struck. There are none if the saga is wrong as it is.
	Faults []Fault
	// Err is the invariant's error, or says which instance is stuck, never ends, or could not be rolled back.
	Err error
	// History holds the events of all instances, in the order in which they were stored.
	History []runtime.HistoryEvent

	names map[string]string // of the instances, by id
}

// String returns the error, the faults and the history, on many lines.
func (c *Counterexample) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%v\nfaults:", c.Err)
	if len(c.Faults) == 0 {
		b.WriteString(" none")
	}
	for _, f := range c.Faults {
		fmt.Fprintf(&b, "\n  %s", f)
	}
	b.WriteString("\nhistory:")
	for _, e := range c.History {
		fmt.Fprintf(&b, "\n  %s: %s", c.names[e.InstanceID], e.Kind)
		if e.Step != "" {
			fmt.Fprintf(&b, " %s", numbered(e.Step, "#", e.Count))
		} else if e.Name != "" {
			fmt.Fprintf(&b, " %s", e.Name)
		}
		if len(e.Payload) > 0 && string(e.Payload) != "null" {
			fmt.Fprintf(&b, " %.200s", e.Payload)
		}
		if e.Err != nil {
			fmt.Fprintf(&b, ": %.400v", e.Err)
		}
	}
	return b.String()
}
