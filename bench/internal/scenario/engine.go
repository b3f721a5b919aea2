// Package scenario has the measurements that need children, events or a second process. Each is written once, for any
// Engine, and fails unless every step, event and result was as it should be. The package knows no engine.
//
// The worker is in the process that measures. What is to come from another process comes from an outsider.
package scenario

import (
	"context"
	"errors"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
)

// Engine is a system that has each workload.Workflow.
type Engine struct {
	Name string
	// Work starts a worker whose every step calls step, and returns the client that is quickest in its process.
	Work func(ctx context.Context, spec trial.Spec, step Step) (Client, error)
	// Connect returns a client for a process that has no worker.
	Connect func(ctx context.Context, address string) (Client, error)
	// CountStatements makes the server count statements. It is called before anything else connects.
	CountStatements func(ctx context.Context, address string) (Counter, error)
}

// Step is the body of a step.
type Step func(workload.Task) workload.Task

// Counter returns the server's running count of statements, BEGIN and COMMIT included.
type Counter func() (int, error)

// Client starts instances and sends them events.
type Client interface {
	// Start returns when an instance with the id t.Job is durable.
	Start(ctx context.Context, w workload.Workflow, t workload.Task) (Await, error)
	// Send returns when the event with this number is durable.
	Send(ctx context.Context, w workload.Workflow, job string, number int) error
}

// Await waits for an instance's result.
type Await func(context.Context) (workload.Task, error)

// Roles returns the processes that measure e. Each is named after the engine and the case, as in saga-children.
func (e Engine) Roles() map[string]trial.Role {
	return map[string]trial.Role{
		e.Name + "-children": trial.Answer(profiled(e.children)),
		e.Name + "-events":   trial.Answer(profiled(e.events)),
		e.Name + "-mix":      trial.Answer(profiled(e.mix)),
		e.Name + "-wake-ups": trial.Answer(e.wakeUps),
		e.Name + "-idle":     trial.Answer(e.idle),
		e.outsiderRole():     e.serveOutsider,
	}
}

func profiled[T any](f func(context.Context, trial.Spec) (T, error)) func(context.Context, trial.Spec) (T, error) {
	return func(ctx context.Context, spec trial.Spec) (answer T, err error) {
		stop, err := trial.Profile(spec, "")
		if err != nil {
			return answer, err
		}
		answer, err = f(ctx, spec)
		return answer, errors.Join(err, stop())
	}
}

// start starts an instance. finish waits for its result, and checks it.
func start(ctx context.Context, c Client, w workload.Workflow, t workload.Task) (finish func() error, err error) {
	await, err := c.Start(ctx, w, t)
	if err != nil {
		return nil, err
	}
	return func() error {
		out, err := await(ctx)
		if err != nil {
			return err
		}
		return t.CheckResult(w, out)
	}, nil
}

// execute runs an instance to its end, and checks its result.
func execute(ctx context.Context, c Client, w workload.Workflow, t workload.Task) error {
	finish, err := start(ctx, c, w, t)
	if err != nil {
		return err
	}
	return finish()
}

// during returns how many statements the server ran while f did.
func (count Counter) during(f func() error) (int, error) {
	before, err := count()
	if err != nil {
		return 0, err
	}
	if err := f(); err != nil {
		return 0, err
	}
	after, err := count()
	if err == nil && after <= before {
		err = errors.New("the server has counted no statement")
	}
	return after - before, err
}
