// Package option holds the values behind the runtime's options, and the interfaces that seal them. They are plain
// values, not functions, so that a mock can match them by equality.
package option

import (
	"database/sql"
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/worker"
)

// Call is what the options of one call say.
type Call struct {
	ID             *string
	Metadata       map[string]string
	At             time.Time
	Tx             *sql.Tx
	InTx           bool
	Reply          *Reply // nil unless the sender waits for one
	OnAccepted     OnAccepted
	Detached       bool
	ConcurrencyKey *string
	Priority       int
	Force          bool
	From           From
	OrStart        *OrStart
	Queue          *string
	Policy         history.Policy // holds the directive's before the options apply
}

// Start returns the event that starts an instance with these options, less its time, key and input.
func (c *Call) Start(workflow string) history.Event {
	start := history.NewWorkflowStarted(workflow)
	start.Metadata, start.Priority = c.Metadata, c.Priority
	if c.ConcurrencyKey != nil {
		start.ConcurrencyKey = *c.ConcurrencyKey
	}
	return start
}

// SetInputKey gives a start the concurrency key that its workflow takes from the input, unless that is empty. It refuses a
// start whose options have given it another.
func SetInputKey(start *history.Event, key string) error {
	if key == "" {
		return nil
	}
	if given := start.ConcurrencyKey; given != "" && given != key {
		return fmt.Errorf("the workflow %s takes the concurrency key %q from its input, and %q was given; leave that out", start.Name, key, given)
	}
	start.ConcurrencyKey = key
	return nil
}

// CheckStart says what is wrong with the options of a start, the id aside.
func (c *Call) CheckStart() error {
	if c.ConcurrencyKey != nil {
		if err := history.CheckName("the concurrency key", *c.ConcurrencyKey); err != nil {
			return err
		}
	}
	if c.Priority < -math.MaxInt32 || c.Priority > math.MaxInt32 {
		return fmt.Errorf("the priority %d does not fit in 32 bits", c.Priority)
	}
	return history.CheckMetadata(c.Metadata)
}

type call interface{ apply(*Call) }

// The kinds of call that an option can apply to.
type (
	// Start is an option for starting an instance.
	Start interface {
		call
		start()
	}
	// Send is an option for sending an event.
	Send interface {
		call
		send()
	}
	// Step is an option for calling a step.
	Step interface {
		call
		step()
	}
	// Wait is an option for waiting for an event.
	Wait interface {
		call
		wait()
	}
	// Child is an option for running a child workflow.
	Child interface {
		call
		child()
	}
	// Delete is an option for deleting an instance.
	Delete interface {
		call
		delete()
	}
	// Restart is an option for restarting an instance.
	Restart interface {
		call
		restart()
	}
)

// Apply returns c with the options applied in order. A nil option does nothing.
func Apply[O call](c Call, opts []O) Call {
	if len(opts) == 0 {
		return c
	}
	applied := c
	for _, o := range opts {
		if call(o) != nil {
			o.apply(&applied)
		}
	}
	return applied
}

// ID is an instance's id, or the id that deduplicates an event.
type ID string

func (o ID) apply(c *Call) { c.ID = (*string)(&o) }
func (ID) start()          {}
func (ID) send()           {}
func (ID) child()          {}

// Metadata is added to an instance's.
type Metadata map[string]string

func (o Metadata) apply(c *Call) {
	if c.Metadata == nil && len(o) > 0 {
		c.Metadata = map[string]string{}
	}
	maps.Copy(c.Metadata, o)
}
func (Metadata) start() {}
func (Metadata) child() {}

// At is when an instance starts.
type At struct{ Time time.Time }

func (o At) apply(c *Call) { c.At = o.Time }
func (At) start()          {}

// ConcurrencyKey is the key of a concurrency limit.
type ConcurrencyKey string

func (o ConcurrencyKey) apply(c *Call) { c.ConcurrencyKey = (*string)(&o) }
func (ConcurrencyKey) start()          {}

// Priority is a place in line.
type Priority int

func (o Priority) apply(c *Call) { c.Priority = int(o) }
func (Priority) start()          {}

// Tx is the application's transaction.
type Tx struct{ Tx *sql.Tx }

func (o Tx) apply(c *Call) { c.Tx, c.InTx = o.Tx, true }
func (Tx) start()          {}
func (Tx) send()           {}

// Reply has a sender wait for the reply, and says where that goes.
type Reply struct{ Into any }

func (o Reply) apply(c *Call) { c.Reply = &o }
func (Reply) send()           {}

// OnAccepted is called once a call is durable in its instance's inbox, before the wait for its reply.
type OnAccepted func()

func (o OnAccepted) apply(c *Call) { c.OnAccepted = o }
func (OnAccepted) send()           {}

// Detached cuts a child loose.
type Detached struct{}

func (Detached) apply(c *Call) { c.Detached = true }
func (Detached) child()        {}

// Force overrides the guard on a rollback.
type Force struct{}

func (Force) apply(c *Call) { c.Force = true }
func (Force) delete()       {}
func (Force) restart()      {}

// From is the call at which a restart begins.
type From struct {
	Step  string
	Count int
}

func (o From) apply(c *Call) { c.From = o }
func (From) restart()        {}

// Timeout is that of an attempt or of a wait.
type Timeout time.Duration

func (o Timeout) apply(c *Call) { c.Policy.Timeout = max(time.Duration(o), time.Nanosecond) }
func (Timeout) step()           {}
func (Timeout) wait()           {}

// Deadline is that of all attempts together.
type Deadline time.Duration

func (o Deadline) apply(c *Call) { c.Policy.Deadline = max(time.Duration(o), time.Nanosecond) }
func (Deadline) step()           {}

// HeartbeatTimeout is how long an attempt may be silent.
type HeartbeatTimeout time.Duration

func (o HeartbeatTimeout) apply(c *Call) { c.Policy.Heartbeat = max(time.Duration(o), 0) }
func (HeartbeatTimeout) step()           {}

// Queue is where a step's attempts go.
type Queue string

func (o Queue) apply(c *Call) { c.Queue = (*string)(&o) }
func (Queue) step()           {}

// Retries is how many attempts follow the first.
type Retries int

func (o Retries) apply(c *Call) { c.Policy.Retries = max(int(o), -1) }
func (Retries) step()           {}

// Delay is the wait between attempts.
type Delay time.Duration

func (o Delay) apply(c *Call) {
	c.Policy.Delay = max(time.Duration(o), 0)
	c.Policy.MaxDelay = max(c.Policy.MaxDelay, c.Policy.Delay)
}
func (Delay) step() {}

// MaxDelay caps the wait between attempts.
type MaxDelay time.Duration

func (o MaxDelay) apply(c *Call) { c.Policy.MaxDelay = max(time.Duration(o), time.Nanosecond) }
func (MaxDelay) step()           {}

// Worker is an option for a worker.
type Worker interface{ configure(*worker.Config) }

// Client is an option for a client, and so for the worker's own.
type Client interface {
	Worker
	client()
}

// Configure returns the default settings with the options applied in order.
func Configure[O Worker](opts []O) worker.Config {
	cfg := worker.Defaults()
	for _, o := range opts {
		if Worker(o) != nil {
			o.configure(&cfg)
		}
	}
	return cfg
}

// Setting changes a worker's settings. Nothing mocks the making of a worker, so it can be a function.
type Setting func(*worker.Config)

func (o Setting) configure(cfg *worker.Config) { o(cfg) }

// Codecs are applied to payloads, in order.
type Codecs []history.Codec

func (o Codecs) configure(cfg *worker.Config) { cfg.Codecs = append(cfg.Codecs, o...) }
func (Codecs) client()                        {}

// WakeUps has a process wake the workers of others.
type WakeUps struct{}

func (WakeUps) configure(cfg *worker.Config) { cfg.SendsWakeUps = true }
func (WakeUps) client()                      {}
