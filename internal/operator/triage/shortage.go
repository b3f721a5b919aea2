package triage

import (
	"strings"
	"time"

	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/runtime"
)

// ShortageKind says what lacks a worker. Its value is the one in the command line's JSON.
type ShortageKind string

// The kinds of shortage.
const (
	QueueShortage   ShortageKind = "queue"
	VersionShortage ShortageKind = "version"
	// AllClosed is a pinned workflow whose new runs wait, because every live version that has it is closed.
	AllClosed ShortageKind = "closed"
)

// Shortage is work that no live worker can take. Unlike a Trouble, it has not failed, and goes on once there is a worker.
type Shortage struct {
	Kind   ShortageKind
	Amount census.Amount // of attempts for a queue, and otherwise of instances

	// Version is the one that the work is pinned to, if any.
	Version string
	// These are for a queue. Since is when the oldest attempt became due, or zero if none has.
	Queue, Handler string
	IsRollback     bool
	Since          time.Time
	// These are for the other kinds. Example is set if the instances have ended, so that Filter would not select them.
	Workflow, Example string
	Closed            []string // the versions, for AllClosed
}

// Shortages picks the work that has no worker out of what Admin.Queues and Admin.Versions have returned.
func Shortages(queues []runtime.QueueInfo, versions runtime.VersionReport) (shortages []Shortage) {
	for _, q := range queues {
		for _, u := range q.Unserved {
			shortages = append(shortages, Shortage{
				Kind: QueueShortage, Amount: census.Unserved(u), Version: u.Version, Queue: q.Name, Handler: u.Handler, IsRollback: u.IsRollback, Since: u.Since,
			})
		}
	}
	for _, v := range versions.Versions {
		for _, n := range v.Needs {
			if n.Unserved {
				shortages = append(shortages, Shortage{
					Kind: VersionShortage, Amount: census.Amount{N: n.N, More: n.More}, Version: v.Version, Workflow: n.Workflow, Example: n.Example,
				})
			}
		}
	}
	for _, b := range versions.Blocked {
		shortages = append(shortages, Shortage{Kind: AllClosed, Amount: census.Amount{N: b.N, More: b.More}, Workflow: b.Workflow, Closed: b.Versions})
	}
	return shortages
}

// Title says what has no worker.
func (s Shortage) Title() string {
	switch s.Kind {
	case QueueShortage:
		handler := s.Handler
		if s.IsRollback {
			handler = "the rollback " + handler
		}
		return "No worker for " + handler + " on the queue " + s.Queue
	case VersionShortage:
		return "No worker of the version " + s.Version + " has " + s.Workflow
	}
	return "No open version has " + s.Workflow
}

// Advice says what helps.
func (s Shortage) Advice() string {
	switch {
	case s.Kind == AllClosed:
		return "Its live versions are all closed: " + strings.Join(s.Closed, ", ") + ". Open one, or deploy another."
	case s.Kind == VersionShortage:
		return "Start a worker of that version, or move the instances to another."
	case s.Version != "":
		return "Start a worker that serves the queue with this handler, and has the version " + s.Version + " or none."
	}
	return "Start a worker that serves the queue with this handler."
}

// Filter selects the instances of a shortage that is not a queue's and has no Example.
func (s Shortage) Filter() runtime.Filter {
	if s.Kind == AllClosed {
		return runtime.Filter{Workflow: s.Workflow, Statuses: []runtime.Status{runtime.StatusQueued, runtime.StatusRunning}}
	}
	return runtime.Filter{Workflow: s.Workflow, Version: s.Version, Statuses: census.Unfinished()}
}
