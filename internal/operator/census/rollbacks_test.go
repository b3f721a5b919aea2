package census_test

import (
	"fmt"
	"testing"

	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/runtime"
)

func TestOnlyWhatWasWhollyUndoneCountsAsRolledBack(t *testing.T) {
	w := census.Workflow{WorkflowInfo: runtime.WorkflowInfo{Name: "W", Aliases: []string{"Old"}}}
	failed := runtime.Count{Workflow: "W", Status: "errored", Rollback: "failed", N: 4, Unsettled: 4}
	got := w.RollbacksOf([]runtime.Count{
		{Workflow: "W", Status: "errored", Rollback: "complete", N: 10, Skipped: 3, Unsettled: 2},
		{Workflow: "Old", Status: "cancelled", Rollback: "complete", N: 100},
		{Workflow: "W", Status: "complete", Rollback: "complete", N: 20},
		{Workflow: "Other", Status: "errored", Rollback: "complete", N: 1000},
		failed,
	}, []runtime.Count{{Workflow: "W", Status: "errored", Rollback: "complete", N: 2, Skipped: 1, Unsettled: 2}, failed})
	if fmt.Sprint(got) != "{106 4 3 6}" {
		t.Errorf("got %+v", got)
	}
}
