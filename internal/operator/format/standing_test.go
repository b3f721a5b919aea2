package format_test

import (
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/runtime"
)

func TestAStandingSaysNoMoreThanTheEffectsDo(t *testing.T) {
	type states = []runtime.EffectState
	for _, c := range []struct {
		status          runtime.Status
		outcome         runtime.Outcome
		states          states // of Charge, Reserve and so on
		label, sentence string
	}{
		{"errored", "complete", states{"undone", "undone"}, "rolled back", "Every step with a rollback was undone."},
		{"errored", "complete", states{"skipped", "undone"}, "undo skipped", "Skipped by an operator, and not undone here: Charge. Undone: Reserve."},
		{"errored", "complete", states{"committed", "undone"}, "rolled back", "Committed, and stands for good: Charge. Undone: Reserve."},
		{"errored", "", states{"committed"}, "", "Committed, and stands for good: Charge."},
		{"errored", "failed", states{"left", "undo_failed"}, "rollback failed", "Not undone, since the rollback has failed: Reserve. May stand though nobody meant it to: Charge."},
		{"errored", "complete", states{"skipped", "left"}, "unsettled", "May stand though nobody meant it to: Reserve. Skipped by an operator, and not undone here: Charge."},
		{"complete", "", states{"left", "kept"}, "unsettled", "May stand though nobody meant it to: Charge. Kept: Reserve."},
		{"complete", "complete", states{"undone", "kept"}, "steps undone", "Kept: Reserve. Undone: Charge."},
		{"complete", "", states{"kept", "kept", "kept", "kept", "kept"}, "", "Kept: Charge, Reserve, Pack and 2 more."},
		{"rolling_back", "", states{"undoing", "undo_failed"}, "", "Not undone, since the rollback has failed: Reserve. Still to be undone: Charge."},
		{"cancelled", "", nil, "", "No step that has a rollback has begun."},
	} {
		i, s := runtime.Instance{Run: 1, Status: c.status}, runtime.Summary{Status: c.status, Rollback: c.outcome}
		if c.outcome != "" {
			i.Rollback = &runtime.RollbackResult{Outcome: c.outcome}
		}
		for n, state := range c.states {
			i.Effects = append(i.Effects, runtime.Effect{Step: []string{"Charge", "Reserve", "Pack", "Label", "Ship"}[n], Count: 1, State: state})
			s.Unsettled, s.Skipped = s.Unsettled || state.Unsettled(), s.Skipped || state == runtime.EffectSkipped
		}
		whole, listed := format.StandingOfInstance(i), format.StandingOfSummary(s)
		if whole.Label != c.label || whole.Sentence != c.sentence {
			t.Errorf("%s with %v stands as %+v, want %q and %q", c.status, c.states, whole, c.label, c.sentence)
		}
		if listed.Label != whole.Label || listed.Tone != whole.Tone || strings.Contains(listed.Sentence, "Every") {
			t.Errorf("%s with %v is listed as %+v, and described as %+v", c.status, c.states, listed, whole)
		}
	}
}

func TestAnUnreadableHistoryIsNotTakenForAnEmptyOne(t *testing.T) {
	if s := format.StandingOfInstance(runtime.Instance{Status: runtime.StatusErrored}); s.Tone != format.Bad || !strings.Contains(s.Sentence, "unknown") {
		t.Errorf("it stands as %+v", s)
	}
}

func TestEffectsOfAnEarlierRunAreNotHiddenByARollback(t *testing.T) {
	s := format.StandingOfInstance(runtime.Instance{
		Run: 2, Status: runtime.StatusCancelled, Rollback: &runtime.RollbackResult{Outcome: runtime.OutcomeComplete},
		Effects: []runtime.Effect{{Step: "Charge", Count: 1, State: runtime.EffectUndone}}, HasEarlierEffects: true,
	})
	if s.Tone != format.Wary || strings.Contains(s.Sentence, "Every") || !strings.Contains(s.Sentence, "an earlier run") {
		t.Errorf("it stands as %+v", s)
	}
}
