package triage_test

import (
	"errors"
	"fmt"
	"reflect"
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
	want := triage.Cause{Message: "order o-7: 503", N: 2, Filter: runtime.Filter{Workflow: "W", Cause: "order o-7: 503"}}
	causes, others := trouble.Commonest(1)
	if len(trouble.Causes) != 3 || !reflect.DeepEqual(*causes[0], want) || others != 2 || trouble.Sampled != 4 {
		t.Errorf("%d causes in %d instances: first %+v, and %d others", len(trouble.Causes), trouble.Sampled, causes[0], others)
	}
}

func TestUnsettledEffectsAreGroupedApartFromFailedRollbacks(t *testing.T) {
	counts := []runtime.Count{
		{Workflow: "W", Status: runtime.StatusComplete, N: 900},
		{Workflow: "W", Status: runtime.StatusComplete, Step: "A", N: 3, Unsettled: 3},
		{Workflow: "W", Status: runtime.StatusComplete, Rollback: runtime.OutcomeFailed, Step: "A", N: 1, Unsettled: 1},
		{Workflow: "W", Status: runtime.StatusTerminated, Step: "A", N: 5, Unsettled: 4},
		{Workflow: "W", Status: runtime.StatusTerminated, Step: "B", N: 9, Unsettled: 9},
	}
	var got []string
	for _, g := range slices.Concat(triage.GroupUnsettled(runtime.Filter{}, counts), triage.Group(runtime.Filter{}, counts)) {
		got = append(got, fmt.Sprintf("%s %s at %s %v: %s", g.Amount, g.Kind, g.Filter.Step, g.Filter.Statuses, g.Kind.Remedy().Name))
	}
	want := []string{"9 unsettled at B [terminated]: undo", "7 unsettled at A [complete terminated]: undo", "1 rollback_failed at A []: retry-rollback"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
