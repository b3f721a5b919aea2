package wire

import (
	"encoding/json"
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/runtime"
)

// WorkflowInfo is a runtime.WorkflowInfo, in the words of the directives.
type WorkflowInfo struct {
	Name                 string        `json:"name"`
	Aliases              []string      `json:"aliases,omitempty"`
	TimeoutSeconds       float64       `json:"timeout_seconds,omitempty"`
	Concurrency          int           `json:"concurrency,omitempty"`
	StartIntervalSeconds float64       `json:"start_interval_seconds,omitempty"`
	Key                  string        `json:"key,omitempty"`       // a field of the input, or "." for the input itself
	Reuse                string        `json:"reuse,omitempty"`     // ended or failed
	RollbackOrder        string        `json:"rollback_order"`      // sequential or parallel
	OnRollbackFailure    string        `json:"on_rollback_failure"` // stop or continue
	Pinned               bool          `json:"pinned,omitempty"`
	Steps                []HandlerInfo `json:"steps,omitempty"`
	Events               []EventInfo   `json:"events,omitempty"`
	Clash                []string      `json:"clash,omitempty"`
	// Compensations are what a Serverless Workflow definition has in place of rollbacks.
	Compensations []Compensation `json:"compensations,omitempty"`
	// ExampleInput and the events' examples are only in an answer about one workflow.
	ExampleInput json.RawMessage `json:"example_input,omitempty"`
}

// Compensation is a runtime.Compensation.
type Compensation struct {
	State string `json:"state"`
	By    string `json:"by"`
}

// NewWorkflowInfo converts a workflow.
func NewWorkflowInfo(w runtime.WorkflowInfo) WorkflowInfo {
	out := WorkflowInfo{
		Name: w.Name, Aliases: w.Aliases, TimeoutSeconds: w.Timeout.Seconds(), RollbackOrder: "sequential", OnRollbackFailure: "stop",
		Concurrency: w.Concurrency, StartIntervalSeconds: w.StartInterval.Seconds(), Key: w.Key, Reuse: w.Reuse, Clash: w.Clash, Pinned: w.Pinned,
		Steps:  lists.Map(w.Steps, func(h runtime.HandlerInfo) HandlerInfo { return *newHandlerInfo(&h) }),
		Events: lists.Map(w.Events, newEventInfo),
	}
	out.Compensations = lists.Map(w.Compensations, func(c runtime.Compensation) Compensation { return Compensation(c) })
	if w.ParallelRollback {
		out.RollbackOrder = "parallel"
	}
	if w.ContinueOnRollbackFailure {
		out.OnRollbackFailure = "continue"
	}
	return out
}

// HandlerInfo is a runtime.HandlerInfo.
type HandlerInfo struct {
	Name     string       `json:"name"`
	Policy   Policy       `json:"policy"`
	Rollback *HandlerInfo `json:"rollback,omitempty"`
	Queue    string       `json:"queue,omitempty"`
}

func newHandlerInfo(h *runtime.HandlerInfo) *HandlerInfo {
	if h == nil {
		return nil
	}
	p := h.Policy
	policy := Policy{
		p.Retries, p.Delay.Seconds(), p.MaxDelay.Seconds(), p.Backoff, p.Jitter, p.Timeout.Seconds(), p.Heartbeat.Seconds(), p.Deadline.Seconds(),
	}
	return &HandlerInfo{h.Name, policy, newHandlerInfo(h.Rollback), h.Queue}
}

// Policy is a runtime.Policy.
type Policy struct {
	Retries          int     `json:"retries"` // -1 for unlimited
	DelaySeconds     float64 `json:"delay_seconds"`
	MaxDelaySeconds  float64 `json:"max_delay_seconds"`
	Backoff          string  `json:"backoff"`
	Jitter           float64 `json:"jitter"`
	TimeoutSeconds   float64 `json:"timeout_seconds"`
	HeartbeatSeconds float64 `json:"heartbeat_seconds,omitempty"`
	DeadlineSeconds  float64 `json:"deadline_seconds,omitempty"`
}

// EventInfo is a runtime.EventInfo.
type EventInfo struct {
	Name     string          `json:"name"`
	Rollback *HandlerInfo    `json:"rollback,omitempty"`
	IsCall   bool            `json:"is_call,omitempty"`
	Key      string          `json:"key,omitempty"`
	Example  json.RawMessage `json:"example,omitempty"`
}

func newEventInfo(e runtime.EventInfo) EventInfo {
	return EventInfo{Name: e.Name, Rollback: newHandlerInfo(e.Rollback), IsCall: e.IsCall, Key: e.Key}
}

// Workflows is the answer to a request for the workflows.
type Workflows struct {
	Workflows []WorkflowInfo `json:"workflows"`
}

// NewWorkflows converts workflows.
func NewWorkflows(workflows []runtime.WorkflowInfo) Workflows {
	return Workflows{lists.Map(workflows, NewWorkflowInfo)}
}

// WorkerInfo is a runtime.WorkerInfo.
type WorkerInfo struct {
	ID        string    `json:"id"`
	Host      string    `json:"host,omitempty"`
	PID       int       `json:"pid,omitempty"`
	Started   time.Time `json:"started,omitzero"`
	Workflows []string  `json:"workflows,omitempty"`
	Instances int       `json:"instances"`
	Version   string    `json:"version,omitempty"`
	// Queues has an empty list for a queue from which it takes any handler.
	Queues map[string][]string `json:"queues,omitempty"`
}

// NewWorkerInfo converts a worker.
func NewWorkerInfo(w runtime.WorkerInfo) WorkerInfo {
	queues := map[string][]string{}
	for name, handlers := range w.Queues {
		queues[name] = append([]string{}, handlers...)
	}
	return WorkerInfo{w.ID, w.Host, w.PID, w.Started.UTC(), w.Workflows, w.Instances, w.Version, queues}
}

// Workers is the answer to a request for the live workers.
type Workers struct {
	Workers []WorkerInfo `json:"workers"`
}

// NewWorkers converts workers.
func NewWorkers(workers []runtime.WorkerInfo) Workers {
	return Workers{lists.Map(workers, NewWorkerInfo)}
}
