package sagatest

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sagagen/saga/runtime"
)

// ErrInjected is the error with which Explore fails an attempt.
var ErrInjected = errors.New("sagatest: injected failure")

// FaultKind is what goes wrong. Later versions may add kinds.
type FaultKind string

// The kinds of fault. A step that fails does so for good, unless its retries are unlimited. A rollback fails once: it is
// retried by its policy or, if that has no retry left, by Explore acting as the operator.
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

var faultKinds = [...]FaultKind{FailsBefore, FailsAfter, RunsTwice, CrashBefore, CrashAfter}

// early reports whether the fault comes before the body. The others strike the first attempt that succeeds.
func (k FaultKind) early() bool { return k == FailsBefore || k == CrashBefore }

// Fault is one thing that goes wrong with one call of a step, or with its rollback.
type Fault struct {
	Kind FaultKind
	// Instance names the instance by its workflow, since ids differ from case to case: "Trip" is the first instance of
	// Trip, "Trip/Hotel#2" its second child of Hotel, and "Trip@2" its second run.
	Instance string
	// Step is the forward step's durable name, and Count says which call of that name it is, from 1.
	Step  string
	Count int
	// Rollback says that the fault is in the step's rollback.
	Rollback bool
}

// String describes the fault in a sentence.
func (f Fault) String() string { return fmt.Sprintf("%s %s", f.site(), f.Kind) }

// site is a call that can have a fault, in terms that are the same in every case.
type site struct {
	instance, step string
	count          int
	rollback       bool
}

func (f Fault) site() site { return site{f.Instance, f.Step, f.Count, f.Rollback} }

func (s site) with(kind FaultKind) Fault { return Fault{kind, s.instance, s.step, s.count, s.rollback} }

func (s site) String() string {
	if s.rollback {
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
