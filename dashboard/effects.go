package dashboard

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/sagagen/saga/dashboard/internal/timeline"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/runtime"
)

const (
	// firstEffects is how many effects an instance's page opens with. A page of effects alone has effectsLength.
	firstEffects  = 12
	effectsLength = 100
)

// effectView is one line in the account of an instance's effects.
type effectView struct {
	runtime.Effect
	runtime.EffectDetail
	Place   int // among the instance's effects, from 1
	Buttons []button

	row *timeline.Row // nil if the history has none
}

func (e effectView) Title() string { return format.Call(e.Step, e.Count) }

func (e effectView) Meaning() string {
	meaning, _ := format.EffectMeaning(e.State)
	if e.State == runtime.EffectLeft && e.undo().Phase == timeline.Pending {
		return "the rollback has stopped before it, so it may still stand"
	}
	return meaning
}

// undo returns the attempts at its rollback, which may be none.
func (e effectView) undo() *timeline.Lane {
	if e.row == nil || e.row.Undo == nil {
		return &timeline.Lane{}
	}
	return e.row.Undo
}

// ErrLabel says whose error Err is.
func (e effectView) ErrLabel() string {
	switch {
	case e.State == runtime.EffectSkipped && e.undo().By != "":
		return "Skipped by " + e.undo().By
	case e.State == runtime.EffectSkipped:
		return "The reason"
	case e.State == runtime.EffectUndoFailed:
		return "The rollback's error"
	case e.undo().Err() != nil:
		return "The rollback's latest error"
	}
	return "The step's error"
}

// NextAttempt returns when its rollback is due to be tried again, or nil.
func (e effectView) NextAttempt() *time.Time {
	if e.undo().Phase != timeline.Retrying {
		return nil
	}
	return &e.undo().Due
}

// IsHeld reports whether a pause keeps its rollback from being tried.
func (e effectView) IsHeld() bool { return e.undo().Phase == timeline.Held }

func (v *instanceView) viewEffect(index int) effectView {
	e := effectView{Effect: v.Effects[index], EffectDetail: v.Detail(index), Place: index + 1, row: v.effectRows[index]}
	e.Buttons = v.effectButtons(e)
	return e
}

// urgencies rank the states in which an effect is the first to get one of the few lines.
var urgencies = map[runtime.EffectState]int{runtime.EffectUndoFailed: 4, runtime.EffectLeft: 3, runtime.EffectSkipped: 2, runtime.EffectUndoing: 1}

// ShownEffects returns, in the order of their starts, a page of the effects or else those that most need a person.
func (v *instanceView) ShownEffects() []effectView {
	indexes := make([]int, len(v.Effects))
	for i := range indexes {
		indexes[i] = i
	}
	if v.Tab == "effects" {
		return lists.Map(indexes[v.Pager.start:v.Pager.end], v.viewEffect)
	}
	urgency := func(i int) int {
		if v.Detail(i).CanRetry {
			return len(urgencies) + 1
		}
		return urgencies[v.Effects[i].State]
	}
	slices.SortStableFunc(indexes, func(a, b int) int { return cmp.Compare(urgency(b), urgency(a)) })
	indexes = indexes[:min(len(indexes), firstEffects)]
	slices.Sort(indexes)
	return lists.Map(indexes, v.viewEffect)
}

// HasMoreEffects reports whether the page opens with only some of them.
func (v *instanceView) HasMoreEffects() bool { return len(v.Effects) > firstEffects }

// effectsPage lists all the effects of an instance that has many.
func (s *server) effectsPage(w http.ResponseWriter, r *http.Request) error {
	v, err := s.readInstance(r, "effects")
	if err != nil {
		return err
	}
	if v.Pager, err = newPager("effects", v.Query, len(v.Effects), effectsLength); err != nil {
		return err
	}
	return s.render(w, http.StatusOK, page{Template: "effects", Title: v.ID, Section: "instances", Live: !v.IsEarlier, View: v})
}
