package runtime

import (
	"context"
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/history"
)

// WorkflowInfo is a workflow as the last worker to start with it has published it.
type WorkflowInfo struct {
	Name    string
	Aliases []string
	Timeout time.Duration // zero for none

	// Concurrency is the directive's limit, and StartInterval what its rate leaves between two starts. Zero is no limit.
	Concurrency   int
	StartInterval time.Duration
	// Key names the field of the input that is the concurrency key. It is "." for the input itself, and empty for none.
	Key string
	// Reuse says after which ends an id can begin a new run: "ended", "failed", or empty for none.
	Reuse string

	ParallelRollback, ContinueOnRollbackFailure bool
	// Pinned says that each run stays on workers of the version that began it.
	Pinned bool

	// Steps are all that the workflow can call, whether or not it does.
	Steps []HandlerInfo
	// Compensations are what a Serverless Workflow definition has in place of rollbacks.
	Compensations []Compensation
	// Events are those that any live worker takes.
	Events []EventInfo

	// Clash has the import paths of the packages that live workers have this name from, if there are several. Each runs its
	// own instances, but they share the name's limits, retention and place in lists.
	Clash []string
}

// Compensation names a state of a definition, and the state that undoes it.
type Compensation struct{ State, By string }

// HandlerInfo describes a step or a rollback.
type HandlerInfo struct {
	Name     string
	Policy   Policy
	Rollback *HandlerInfo // nil if there is none
	Queue    string       // from queue=; empty if it runs where its workflow does
}

// EventInfo describes an event that a workflow takes.
type EventInfo struct {
	Name     string
	Rollback *HandlerInfo // nil if there is none
	// IsCall says that it has a reply, for which a sender can wait with WithReply.
	IsCall bool
	// Key names the field by which waits pick it, or is empty.
	Key string
}

// Policy is a directive's policy options.
type Policy struct {
	Retries             int // or Unlimited
	Delay, MaxDelay     time.Duration
	Backoff             string // constant, linear or exponential
	Jitter              float64
	Timeout             time.Duration
	Heartbeat, Deadline time.Duration // zero for none
}

var backoffNames = map[history.Backoff]string{history.Constant: "constant", history.Linear: "linear", history.Exponential: "exponential"}

// Workflows returns every workflow that a worker has ever had, by name.
func (a *Admin) Workflows(ctx context.Context) ([]WorkflowInfo, error) {
	names, err := a.c.store.Workflows(ctx)
	var (
		infos []WorkflowInfo
		alive []int64
	)
	if err == nil {
		alive, err = a.c.store.Alive(ctx)
	}
	for i := 0; i < len(names) && err == nil; i++ {
		var def *definition.Workflow
		if def, err = a.c.directory.Definition(ctx, names[i]); def != nil && def.Name == names[i] {
			infos = append(infos, newWorkflowInfo(def, alive))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("list workflows: %w", err)
	}
	return infos, nil
}

func newWorkflowInfo(def *definition.Workflow, alive []int64) WorkflowInfo {
	info := WorkflowInfo{
		Name: def.Name, Aliases: def.Aliases, Timeout: def.Timeout, ParallelRollback: def.Parallel, ContinueOnRollbackFailure: def.KeepGoing,
		Concurrency: def.Concurrency, StartInterval: def.Pace, Pinned: def.Pinned,
	}
	for _, c := range def.Compensations {
		info.Compensations = append(info.Compensations, Compensation(c))
	}
	rollbacks := map[string]*HandlerInfo{}
	for _, h := range def.Handlers {
		p := h.Policy
		handler := HandlerInfo{Name: h.Name, Queue: h.Queue}
		handler.Policy = Policy{p.Retries, p.Delay, p.MaxDelay, backoffNames[p.Backoff], p.Jitter, p.Timeout, p.Heartbeat, p.Deadline}
		if h.Undoes == "" {
			info.Steps = append(info.Steps, handler)
		} else {
			rollbacks[h.Undoes] = &handler
		}
	}
	for i := range info.Steps {
		info.Steps[i].Rollback = rollbacks[info.Steps[i].Name]
	}
	current := def.AllVariants().Current(alive)
	for _, name := range current.EventNames() {
		info.Events = append(info.Events, EventInfo{name, rollbacks[name], len(current.WithCall(name)) > 0, current.KeyOf(name)})
	}
	if len(current) > 0 {
		rules := current[len(current)-1].StartRules
		info.Key, info.Reuse = rules.Key, string(rules.Reuse)
	}
	if paths := def.Variants.Live(alive).Packages(); len(paths) > 1 {
		info.Clash = paths
	}
	return info
}
