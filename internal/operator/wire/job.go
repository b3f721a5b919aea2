package wire

import (
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/format"
)

// Job is a bulk.Job.
type Job struct {
	ID        string  `json:"id"`
	Action    string  `json:"action"`
	Step      string  `json:"step,omitempty"`
	Count     int     `json:"count,omitempty"`
	Unsettled bool    `json:"unsettled,omitempty"`
	Force     bool    `json:"force,omitempty"`
	Version   string  `json:"version,omitempty"`
	Filter    string  `json:"filter,omitempty"`
	Rate      float64 `json:"rate,omitempty"`

	By         string `json:"by,omitempty"`
	Reason     string `json:"reason,omitempty"`
	StoppedBy  string `json:"stopped_by,omitempty"`
	FinishedBy string `json:"finished_by,omitempty"`

	State bulk.State `json:"state"`
	// IsOver says that it gives no more orders, and that none of its rollbacks is under way.
	IsOver   bool              `json:"is_over,omitempty"`
	Began    time.Time         `json:"began"`
	Ended    time.Time         `json:"ended,omitzero"`
	Selected int               `json:"selected"`
	Outcomes map[bulk.Fate]int `json:"outcomes,omitempty"`
	// Instances are some of its instances. A list of jobs has none.
	Instances []JobEntry `json:"instances,omitempty"`
}

// JobEntry is a bulk.Entry.
type JobEntry struct {
	Ref
	Outcome bulk.Fate `json:"outcome"`
	Message string    `json:"message,omitempty"`
}

// NewJob converts a job and some of its entries.
func NewJob(j bulk.Job, entries []bulk.Entry) Job {
	out := Job{
		ID: j.ID, Action: CommandOf(bulk.Action{Name: j.Action}), Step: j.Args.Step, Count: j.Args.Count, Unsettled: j.Args.Unsettled,
		Force: j.Args.Force, Version: j.Args.To, Rate: j.Rate, By: j.By, Reason: j.Reason, StoppedBy: j.StoppedBy, FinishedBy: j.FinishedBy,
		State: j.State, IsOver: j.IsOver(), Began: j.Began.UTC(), Ended: j.Ended.UTC(), Selected: j.Selected, Outcomes: j.Counts,
		Instances: lists.Map(entries, func(e bulk.Entry) JobEntry { return JobEntry{NewRef(e.ID), e.Fate, e.Message} }),
	}
	if j.Filter != nil {
		out.Filter = format.Filter(*j.Filter).Encode()
	}
	return out
}

// Jobs is the answer to a request for the jobs.
type Jobs struct {
	Jobs []Job `json:"jobs"`
}

// NewJobs converts a list of jobs.
func NewJobs(jobs []bulk.Job) Jobs {
	return Jobs{lists.Map(jobs, func(j bulk.Job) Job { return NewJob(j, nil) })}
}

// Target is a bulk.Target.
type Target struct {
	Ref
	Revision string `json:"revision"`
	Step     string `json:"step,omitempty"`
}

// Selection is the instances that a job would act on.
type Selection struct {
	Instances []Target `json:"instances"`
	// More says that further instances match, which are left for another job.
	More bool `json:"more,omitempty"`
	// Unsuited counts those that match, and that the action does not suit.
	Unsuited int          `json:"unsuited,omitempty"`
	Preview  *UndoPreview `json:"preview,omitempty"`
}

// NewSelection converts a selection.
func NewSelection(s *bulk.Selection, more bool, preview *UndoPreview) Selection {
	targets := lists.Map(s.Targets, func(t bulk.Target) Target { return Target{NewRef(t.ID), t.Revision, t.Step} })
	return Selection{targets, more, s.Unsuited, preview}
}
