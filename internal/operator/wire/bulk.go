package wire

import (
	"github.com/sagagen/saga/internal/operator/bulk"

	"github.com/sagagen/saga/internal/lists"
)

// BulkResult is the answer to an action on many instances.
type BulkResult struct {
	Action   string        `json:"action"`
	DryRun   bool          `json:"dry_run,omitempty"`
	Selected int           `json:"selected"`
	Done     int           `json:"done"`
	Skipped  int           `json:"skipped"`
	Failed   int           `json:"failed"`
	Failures []BulkFailure `json:"failures,omitempty"`
	// Pending counts the moves that are stored and have no answer yet.
	Pending          int   `json:"pending,omitempty"`
	PendingInstances []Ref `json:"pending_instances,omitempty"`
	// Instances are those that a dry run has selected.
	Instances []Ref `json:"instances,omitempty"`
	// Job says what has become of the instances, where the counts above are only about their orders.
	Job *Job `json:"job,omitempty"`
	// Preview is that of a dry run of an undo.
	Preview *UndoPreview `json:"preview,omitempty"`
}

// BulkFailure is an instance on which the action failed.
type BulkFailure struct {
	Ref
	Error *Error `json:"error"`
}

// NewBulkResult converts the result of a run.
func NewBulkResult(s *bulk.Selection, r bulk.Result) BulkResult {
	return BulkResult{
		Action: CommandOf(s.Action), Selected: r.Selected, Done: r.Done, Skipped: r.Skipped, Failed: r.Failed,
		Pending: r.Pending, PendingInstances: lists.Map(r.PendingIDs, NewRef),
		Failures: lists.Map(r.Failures, func(f bulk.Failure) BulkFailure { return BulkFailure{NewRef(f.ID), NewError(f.Err)} }),
	}
}

// NewDryRun converts a selection that is not run.
func NewDryRun(s *bulk.Selection) BulkResult {
	return BulkResult{Action: CommandOf(s.Action), DryRun: true, Selected: len(s.Targets), Instances: lists.Map(s.IDs(), NewRef)}
}
