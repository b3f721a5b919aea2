package timeline

import (
	"cmp"

	"github.com/sagagen/saga/runtime"
)

// ShowEffects gives each row the state that the instance's account has for it, and returns the row of each effect, or nil. The
// history says when a rollback ran, and the account has the last word on what has become of the step.
func (t *Timeline) ShowEffects(instance runtime.Instance) []*Row {
	type place struct {
		call, count int
		state       string
	}
	byPlace := map[place]*Row{}
	for _, r := range t.Rows {
		if r.Kind == State {
			byPlace[place{state: r.Name, count: r.Count}] = r
		} else if r.Call > 0 && r.Kind != Answer {
			byPlace[place{call: r.Call}] = r
		}
	}
	rows := make([]*Row, len(instance.Effects))
	for i, e := range instance.Effects {
		detail, at := instance.Detail(i), place{state: e.Step, count: e.Count}
		if detail.Call > 0 {
			at = place{call: detail.Call}
		}
		if rows[i] = byPlace[at]; rows[i] != nil {
			rows[i].Effect, rows[i].Handler = e.State, cmp.Or(detail.Rollback, rows[i].Handler)
		}
	}
	for _, r := range t.Rows {
		isToCome := r.Effect == runtime.EffectUndoing || r.Effect == runtime.EffectLeft
		if r.Undo != nil && r.Undo.Phase == Pending && len(r.Undo.Attempts) == 0 && !isToCome {
			r.Undo = nil
		}
	}
	return rows
}
