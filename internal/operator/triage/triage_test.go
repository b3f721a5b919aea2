package triage_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/sagagen/saga/internal/operator/triage"
	"github.com/sagagen/saga/runtime"
)

func TestCountsAreGroupedByKindWorkflowAndStep(t *testing.T) {
	var got []string
	for _, trouble := range triage.Group(runtime.Filter{}, []runtime.Count{
		{Workflow: "W", Status: runtime.StatusStuck, N: 2},
		{Workflow: "W", Status: runtime.StatusErrored, Rollback: runtime.OutcomeFailed, Step: "A", N: 2},
		{Workflow: "W", Status: runtime.StatusCancelled, Rollback: runtime.OutcomeFailed, Step: "A", N: 1000, More: true},
		{Workflow: "W", Status: runtime.StatusTerminated, Rollback: runtime.OutcomeFailed, Step: "A", N: 9},
		{Workflow: "W", Status: runtime.StatusErrored, Rollback: runtime.OutcomeComplete, Step: "A", N: 9},
		{Workflow: "W", Status: runtime.StatusRollingBack, N: 9},
		{Workflow: "W", Status: runtime.StatusRollingBack, Step: "B", N: 1},
	}) {
		got = append(got, fmt.Sprintf("%s %s at %q: %s", trouble.Amount, trouble.Kind, trouble.Filter.Step, trouble.Kind.Remedy().Name))
	}
	want := []string{`1,002+ rollback_failed at "A": retry-rollback`, `2 stuck at "": resume`, `1 rollback_retrying at "B": retry-rollback`}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestErrorsShareACauseUnlessTheirWordsOrStatusesDiffer(t *testing.T) {
	instances := []runtime.Summary{{Workflow: "Alias", StepErr: errors.New("counted under its own name")}}
	for _, message := range []string{"no route", "order o-7: 503", "order o-12: 401", "order o-401: 503"} {
		instances = append(instances, runtime.Summary{Workflow: "W", StepErr: errors.New(message)})
	}
	trouble := triage.Trouble{Kind: triage.RollbackFailed, Filter: runtime.Filter{Workflow: "W"}}
	trouble.Explain(instances)
	causes, others := trouble.Commonest(1)
	if len(trouble.Causes) != 3 || *causes[0] != (triage.Cause{Message: "order o-7: 503", N: 2}) || others != 2 || trouble.Sampled != 4 {
		t.Errorf("%d causes in %d instances: first %+v, and %d others", len(trouble.Causes), trouble.Sampled, causes[0], others)
	}
}
