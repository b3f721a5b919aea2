// Package annotations owns the grammar of //saga: directives: their options, their defaults, and which other comments
// are mistaken attempts at one.
//
// It reads one comment at a time. It knows nothing of the declaration that a comment stands on, of what a name refers to,
// or of the runtime, and it imports only the standard library.
package annotations

import "time"

// A Directive is a parsed directive: a [*Step], [*Rollback], [*Steps], [*Workflow] or [*Event].
type Directive interface {
	// Verb returns the word that follows "//saga:".
	Verb() string
}

// Step is //saga:step, which makes a method a step.
type Step struct {
	Name    string   // the durable name; empty for the default
	Aliases []string // former durable names
	Policy  Policy

	Dropped []string // former parameters, whose stored values are discarded
	Moved   []string // parameters that have changed places, and take their stored values by name
}

// Rollback is //saga:rollback=Method on a step, or //saga:rollback=Type.Method on an event.
type Rollback struct {
	Type    string // empty in the first form
	Method  string
	Name    string   // the durable name; empty for the default
	Aliases []string // former durable names
	Policy  Policy
}

// Steps is //saga:steps, which configures the type that steps are methods of.
type Steps struct {
	Prefix string // the stem of the generated Go names; empty for the type's name
	Queue  string // where its steps and rollbacks run; empty for the workflow's own worker
}

// Workflow is //saga:workflow, which makes a function a workflow.
type Workflow struct {
	Name    string        // the durable name; empty for the default
	Aliases []string      // former durable names
	Prefix  string        // the stem of the generated Go names; empty for the function's name
	Timeout time.Duration // zero for none
	Events  []string      // type names, each "Type" or "pkg.Type"

	ParallelRollback          bool // rollback-order=parallel
	ContinueOnRollbackFailure bool // on-rollback-failure=continue

	Concurrency int    // the most instances that have started and not ended; zero for no limit
	Key         string // the input's field, or the input itself, for each value of which that limit holds; empty for none
	Rate        Rate   // of starts; zero for no limit

	State Type  // what it publishes; empty for nothing
	Reuse Reuse // empty for never

	Pinned bool // versions=pinned
}

// Reuse says when a start may take the id of an instance that has ended.
type Reuse string

// The values of reuse=.
const (
	ReuseEnded  Reuse = "ended"  // however it ended
	ReuseFailed Reuse = "failed" // unless it completed
)

// Rate is the value of rate=N/s, rate=N/m or rate=N/h.
type Rate struct {
	Starts int
	Period time.Duration // a second, a minute or an hour
}

// Event is //saga:event, which makes a type an event that workflows can wait for.
type Event struct {
	Name    string        // the durable name; empty for the default
	Prefix  string        // the stem of the generated Go names; empty for the type's name
	Timeout time.Duration // zero for none

	Reply    Type   // makes the event a call; empty for a plain event
	Validate string // the method that says what is wrong with an event; empty for none
	Key      string // the field by whose value waits pick their events; empty for none
}

// Verb returns "step".
func (*Step) Verb() string { return "step" }

// Verb returns "rollback".
func (*Rollback) Verb() string { return "rollback" }

// Verb returns "steps".
func (*Steps) Verb() string { return "steps" }

// Verb returns "workflow".
func (*Workflow) Verb() string { return "workflow" }

// Verb returns "event".
func (*Event) Verb() string { return "event" }

// Policy says how a step or a rollback is retried. [Parse] fills in every default.
type Policy struct {
	Retries  int           // attempts after the first, or Unlimited
	Delay    time.Duration // the wait after the first failed attempt
	Backoff  Backoff       // how the wait grows
	MaxDelay time.Duration // the cap on the wait
	Jitter   float64       // up to this fraction of the wait is added at random
	Timeout  time.Duration // for each attempt

	Heartbeat time.Duration // how long an attempt may be silent; zero for no limit
	Deadline  time.Duration // for all attempts together; zero for none
}

// Unlimited is the [Policy.Retries] of retries=unlimited.
const Unlimited = -1

// Backoff is how the wait between attempts grows.
type Backoff string

// The wait after failed attempt n, for a delay of d.
const (
	Constant    Backoff = "constant"    // d
	Linear      Backoff = "linear"      // d·n
	Exponential Backoff = "exponential" // d·2^(n−1)
)

// MaxNameLength is the most bytes that a durable name may have.
const MaxNameLength = 255

const (
	defaultStepRetries     = 5
	defaultRollbackRetries = 35 // with the other defaults, about a day
	defaultMaxDelay        = time.Hour
)

// DefaultStep returns what //saga:step means with no options. A method with only a rollback directive is such a step.
func DefaultStep() *Step {
	return &Step{Policy: defaultPolicy(defaultStepRetries)}
}

func defaultPolicy(retries int) Policy {
	return Policy{
		Retries:  retries,
		Delay:    time.Second,
		Backoff:  Exponential,
		MaxDelay: defaultMaxDelay,
		Jitter:   0.1,
		Timeout:  10 * time.Minute,
	}
}
