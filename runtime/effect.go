package runtime

import (
	"slices"

	"github.com/sagagen/saga/internal/engine"
)

// Effect is a step, a wait or a child that has a rollback, or a visit to a state of a definition that has a compensation.
type Effect struct {
	// Step is its durable name. Count says which call of that name it is, from 1.
	Step  string
	Count int
	State EffectState
}

// EffectState is what has become of an effect.
type EffectState string

// The states of an effect. The last two are unsettled.
const (
	EffectKept       EffectState = "kept"        // it stands, as the workflow meant, or the workflow is still running
	EffectCommitted  EffectState = "committed"   // it stands for good
	EffectUndoing    EffectState = "undoing"     // its rollback is to come, or under way
	EffectUndone     EffectState = "undone"      // its rollback has succeeded
	EffectSkipped    EffectState = "skipped"     // an operator has taken it over
	EffectUndoFailed EffectState = "undo_failed" // its rollback has failed
	// EffectLeft may stand though nobody meant it to: its step failed and was never undone, or the instance was terminated, or the
	// rollback stopped before it.
	EffectLeft EffectState = "left"
)

// Unsettled reports whether an effect in this state needs a person.
func (s EffectState) Unsettled() bool { return engine.Fate(s).IsUnsettled() }

// EffectDetail is what else the history says of an effect.
type EffectDetail struct {
	// Call is as in HistoryEvent, and is 0 for a state.
	Call int
	// Rollback names the handler, or the state that compensates. It is empty for a child, whose id is in Child.
	Rollback, Child string
	// Err is the reason for a skip, or else the rollback's latest error, or else the error of the step itself.
	Err error
	// CanUndo, CanRetry and CanSkip say whether the instance's own history allows Admin.UndoStep, RetryStep and SkipStep.
	CanUndo, CanRetry, CanSkip bool
}

// Detail returns more about the effect that has the given index in Effects. It is zero for an Instance that is not from Describe.
func (i Instance) Detail(index int) EffectDetail {
	if index < 0 || index >= len(i.details) {
		return EffectDetail{}
	}
	return i.details[index]
}

// Unsettled reports whether any of the instance's effects needs a person.
func (i Instance) Unsettled() bool {
	return slices.ContainsFunc(i.Effects, func(e Effect) bool { return e.State.Unsettled() })
}

func describeEffects(s *engine.State, account []engine.Effect) (effects []Effect, details []EffectDetail) {
	for i := range account {
		e := &account[i]
		detail := EffectDetail{Call: e.Op, Rollback: e.Undo, Child: e.Child, Err: e.Err.AsError()}
		detail.CanUndo, detail.CanRetry, detail.CanSkip = s.Allows(e)
		effects, details = append(effects, Effect{e.Name, e.Count, EffectState(e.Fate)}), append(details, detail)
	}
	return effects, details
}
