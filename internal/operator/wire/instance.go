package wire

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/runtime"
)

// Instance is a runtime.Instance.
type Instance struct {
	Ref
	Workflow          string                     `json:"workflow"`
	Status            runtime.Status             `json:"status"`
	Error             *Error                     `json:"error,omitempty"`
	Rollback          *Rollback                  `json:"rollback,omitempty"`
	Effects           []Effect                   `json:"effects,omitempty"`
	Unsettled         bool                       `json:"unsettled,omitempty"`
	HasEarlierEffects bool                       `json:"has_earlier_effects,omitempty"`
	Skipped           bool                       `json:"skipped,omitempty"`
	Revision          string                     `json:"revision,omitempty"`
	Unresolved        []string                   `json:"unresolved,omitempty"`
	Run               int                        `json:"run,omitempty"`
	Parent            string                     `json:"parent,omitempty"`
	ParentBase64      string                     `json:"parent_base64,omitempty"`
	Metadata          map[string]string          `json:"metadata,omitempty"`
	ConcurrencyKey    string                     `json:"concurrency_key,omitempty"`
	Priority          int                        `json:"priority,omitempty"`
	Version           string                     `json:"version,omitempty"`
	MovingTo          string                     `json:"moving_to,omitempty"`
	Attempts          []QueuedAttempt            `json:"attempts,omitempty"`
	Input             json.RawMessage            `json:"input,omitempty"`
	Output            json.RawMessage            `json:"output,omitempty"`
	Published         map[string]json.RawMessage `json:"published,omitempty"`
	States            []StateVisit               `json:"states,omitempty"`
	Created           time.Time                  `json:"created"`
	Updated           time.Time                  `json:"updated"`
	// Pending is not from the runtime.Instance. It has the orders and events that no worker has taken yet.
	Pending []HistoryEvent `json:"pending,omitempty"`
	// NoWorker says that no live worker can take them.
	NoWorker bool `json:"no_worker,omitempty"`
}

// NewInstance converts an instance.
func NewInstance(i runtime.Instance) Instance {
	return Instance{
		Ref: NewRef(i.ID), Workflow: i.Workflow, Status: i.Status, Error: NewError(i.Err), Rollback: newRollback(i.Rollback),
		Unresolved: i.Unresolved, Run: i.Run, Parent: i.Parent, ParentBase64: exact(i.Parent), Metadata: i.Metadata,
		ConcurrencyKey: i.ConcurrencyKey, Priority: i.Priority, Version: i.Version, MovingTo: i.MovingTo, Attempts: lists.Map(i.Attempts, newQueuedAttempt),
		Input: i.Input, Output: i.Output, Published: i.Published, States: lists.Map(i.States, NewStateVisit),
		Created: i.Created.UTC(), Updated: i.Updated.UTC(), Effects: newEffects(i), Unsettled: i.Unsettled(), Revision: i.Revision,
		HasEarlierEffects: i.HasEarlierEffects,
		Skipped:           slices.ContainsFunc(i.Effects, func(e runtime.Effect) bool { return e.State == runtime.EffectSkipped }),
	}
}

// Rollback is a runtime.RollbackResult.
type Rollback struct {
	Outcome  runtime.Outcome   `json:"outcome"`
	Step     string            `json:"step,omitempty"`
	Error    *Error            `json:"error,omitempty"`
	Failures []RollbackFailure `json:"failures,omitempty"`
	Skipped  []RollbackSkip    `json:"skipped,omitempty"`
}

// RollbackFailure is a runtime.RollbackFailure.
type RollbackFailure struct {
	Step  string `json:"step"`
	Error *Error `json:"error,omitempty"`
}

// RollbackSkip is a runtime.RollbackSkip.
type RollbackSkip struct {
	Step   string `json:"step"`
	Reason string `json:"reason,omitempty"`
}

func newRollback(r *runtime.RollbackResult) *Rollback {
	if r == nil {
		return nil
	}
	return &Rollback{
		Outcome: r.Outcome, Step: r.Step, Error: NewError(r.Err),
		Failures: lists.Map(r.Failures, func(f runtime.RollbackFailure) RollbackFailure { return RollbackFailure{f.Step, NewError(f.Err)} }),
		Skipped:  lists.Map(r.Skipped, func(s runtime.RollbackSkip) RollbackSkip { return RollbackSkip{s.Step, s.Reason} }),
	}
}

// StateVisit is a runtime.StateVisit.
type StateVisit struct {
	Name    string          `json:"name"`
	Status  runtime.Status  `json:"status"`
	Input   json.RawMessage `json:"input,omitempty"`
	Output  json.RawMessage `json:"output,omitempty"`
	Error   *Error          `json:"error,omitempty"`
	Started time.Time       `json:"started"`
	Ended   time.Time       `json:"ended,omitzero"`
}

// NewStateVisit converts a visit.
func NewStateVisit(v runtime.StateVisit) StateVisit {
	return StateVisit{v.Name, v.Status, v.Input, v.Output, NewError(v.Err), v.Started.UTC(), v.Ended.UTC()}
}

// Summary is a runtime.Summary. A key that Instance has too has the same type there.
type Summary struct {
	Ref
	Workflow     string         `json:"workflow"`
	Status       runtime.Status `json:"status"`
	Error        *Error         `json:"error,omitempty"`
	Rollback     *Rollback      `json:"rollback,omitempty"` // only its outcome
	Unsettled    bool           `json:"unsettled,omitempty"`
	Skipped      bool           `json:"skipped,omitempty"`
	Revision     string         `json:"revision,omitempty"`
	Version      string         `json:"version,omitempty"`
	Step         string         `json:"step,omitempty"`
	StepError    *Error         `json:"step_error,omitempty"`
	Parent       string         `json:"parent,omitempty"`
	ParentBase64 string         `json:"parent_base64,omitempty"`
	Created      time.Time      `json:"created"`
	Updated      time.Time      `json:"updated"`
}

// NewSummary converts a summary.
func NewSummary(s runtime.Summary) Summary {
	return Summary{
		Ref: NewRef(s.ID), Workflow: s.Workflow, Status: s.Status, Error: NewError(s.Err), Rollback: outcome(s.Rollback),
		Version: s.Version, Step: s.Step, StepError: NewError(s.StepErr), Parent: s.Parent, ParentBase64: exact(s.Parent),
		Created: s.Created.UTC(), Updated: s.Updated.UTC(), Unsettled: s.Unsettled, Skipped: s.Skipped, Revision: s.Revision,
	}
}

func outcome(o runtime.Outcome) *Rollback {
	if o == "" {
		return nil
	}
	return &Rollback{Outcome: o}
}

// Page is a runtime.Page.
type Page struct {
	Instances []Summary `json:"instances"`
	Next      string    `json:"next,omitempty"`
}

// NewPage converts a page.
func NewPage(p runtime.Page) Page { return Page{lists.Map(p.Instances, NewSummary), p.Next} }

// Count is a runtime.Count.
type Count struct {
	Workflow string         `json:"workflow"`
	Status   runtime.Status `json:"status"`
	Rollback *Rollback      `json:"rollback,omitempty"` // only its outcome
	Step     string         `json:"step,omitempty"`
	Count    int            `json:"count"`
	More     bool           `json:"more,omitempty"`
	// An instance has these two keys as booleans, so the numbers have names of their own.
	Unsettled int `json:"unsettled_count,omitempty"`
	Skipped   int `json:"skipped_count,omitempty"`
}

// NewCount converts a count.
func NewCount(c runtime.Count) Count {
	return Count{c.Workflow, c.Status, outcome(c.Rollback), c.Step, c.N, c.More, c.Unsettled, c.Skipped}
}

// Counts is the answer to a request for counts.
type Counts struct {
	Counts []Count `json:"counts"`
}

// NewCounts converts counts.
func NewCounts(counts []runtime.Count) Counts { return Counts{lists.Map(counts, NewCount)} }
