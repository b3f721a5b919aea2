package wire

import (
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/triage"
	"github.com/sagagen/saga/runtime"
)

// QueuedAttempt is a runtime.QueuedAttempt.
type QueuedAttempt struct {
	Call       int                  `json:"call"`
	Step       string               `json:"step"`
	Handler    string               `json:"handler"`
	IsRollback bool                 `json:"is_rollback,omitempty"`
	Attempt    int                  `json:"attempt"`
	Queue      string               `json:"queue"`
	Version    string               `json:"version,omitempty"`
	State      runtime.AttemptState `json:"state"`
	Since      time.Time            `json:"since"`
	Worker     string               `json:"worker,omitempty"`
}

func newQueuedAttempt(a runtime.QueuedAttempt) QueuedAttempt {
	a.Since = a.Since.UTC()
	return QueuedAttempt(a)
}

// QueueLoad is a runtime.QueueLoad.
type QueueLoad struct {
	Waiting int       `json:"waiting"`
	Delayed int       `json:"delayed"`
	Running int       `json:"running"`
	More    bool      `json:"more,omitempty"`
	Since   time.Time `json:"since,omitzero"`
}

func newQueueLoad(l runtime.QueueLoad) QueueLoad {
	l.Since = l.Since.UTC()
	return QueueLoad(l)
}

// QueueInfo is a runtime.QueueInfo.
type QueueInfo struct {
	Name    string `json:"name"`
	Workers int    `json:"workers"`
	QueueLoad
	Unserved []UnservedAttempts `json:"unserved,omitempty"`
}

// UnservedAttempts is a runtime.UnservedAttempts.
type UnservedAttempts struct {
	Handler    string `json:"handler"`
	IsRollback bool   `json:"is_rollback,omitempty"`
	Version    string `json:"version,omitempty"`
	QueueLoad
}

// Queues is the answer to a request for the queues.
type Queues struct {
	Queues []QueueInfo `json:"queues"`
}

// NewQueues converts queues.
func NewQueues(queues []runtime.QueueInfo) Queues {
	return Queues{lists.Map(queues, func(q runtime.QueueInfo) QueueInfo {
		return QueueInfo{q.Name, q.Workers, newQueueLoad(q.QueueLoad), lists.Map(q.Unserved, func(u runtime.UnservedAttempts) UnservedAttempts {
			return UnservedAttempts{u.Handler, u.IsRollback, u.Version, newQueueLoad(u.QueueLoad)}
		})}
	})}
}

// Shortage is work that no live worker can take.
type Shortage struct {
	Kind       triage.ShortageKind `json:"kind"` // queue, version or closed
	Queue      string              `json:"queue,omitempty"`
	Handler    string              `json:"handler,omitempty"`
	IsRollback bool                `json:"is_rollback,omitempty"`
	Workflow   string              `json:"workflow,omitempty"`
	Version    string              `json:"version,omitempty"`
	Count      int                 `json:"count"`
	More       bool                `json:"more,omitempty"`
	Since      time.Time           `json:"since,omitzero"`
}

// NewShortage converts a shortage.
func NewShortage(s triage.Shortage) Shortage {
	return Shortage{s.Kind, s.Queue, s.Handler, s.IsRollback, s.Workflow, s.Version, s.Amount.N, s.Amount.More, s.Since.UTC()}
}
