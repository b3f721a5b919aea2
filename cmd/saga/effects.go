package main

import (
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/runtime"
)

const (
	// shownEffects is how many effects the text lists. The JSON has all.
	shownEffects = 40
	// advisedEffects is how many effects get commands of their own.
	advisedEffects = 3
)

var standingTones = map[format.Tone]tone{format.Good: good, format.Wary: wary, format.Bad: bad}

func labelCell(s format.Standing) cell { return cell{s.Label, standingTones[s.Tone]} }

// effects prints how an instance stands, and what has become of each of its effects.
func (p *printer) effects(i runtime.Instance) {
	standing := format.StandingOfInstance(i)
	p.row(nil, cell{word(i.ID), strong}, statusCell(i.Status), labelCell(standing))
	p.line("%s", standing.Sentence)
	if shown := effectsToShow(i.Effects); len(shown) > 0 {
		p.WriteByte('\n')
		p.table([]string{"EFFECT", "STATE", "UNDONE BY", "DETAIL"}, lists.Map(shown, func(index int) []cell {
			return effectRow(i.Effects[index], i.Detail(index))
		}))
		if hidden := len(i.Effects) - len(shown); hidden > 0 {
			p.line("And %s more, which --json lists.", format.Number(hidden))
		}
	}
	p.WriteByte('\n')
}

// effectsToShow returns indexes in order. If not all fit, those that a person must know of are kept.
func effectsToShow(effects []runtime.Effect) []int {
	var unsettled, skipped, others []int
	for index, e := range effects {
		switch {
		case e.State.Unsettled():
			unsettled = append(unsettled, index)
		case e.State == runtime.EffectSkipped:
			skipped = append(skipped, index)
		default:
			others = append(others, index)
		}
	}
	shown := slices.Concat(unsettled, skipped, others)[:min(len(effects), shownEffects)]
	slices.Sort(shown)
	return shown
}

func effectRow(e runtime.Effect, d runtime.EffectDetail) []cell {
	meaning, stateTone := format.EffectMeaning(e.State)
	undoneBy := d.Rollback
	if d.Child != "" {
		undoneBy = "the child " + word(d.Child)
	}
	if d.Err != nil {
		meaning += ": " + clip(d.Err.Error(), 2*errorWidth)
	}
	return []cell{txt(format.Call(e.Step, e.Count)), {string(e.State), standingTones[stateTone]}, txt(undoneBy), txt(meaning)}
}

// adviseOnEffects suggests the commands that the effects allow. Each names its step, so that it is refused if it is pasted after that
// has changed. It reports whether it has suggested any.
func (a *app) adviseOnEffects(i runtime.Instance) bool {
	advised, canUndo := 0, false
	for index, e := range slices.Backward(i.Effects) { // the order of a rollback
		d := i.Detail(index)
		isHeldUp := e.State == runtime.EffectLeft && !d.CanUndo && d.Call > 0 // until a rollback that has failed goes on
		if canUndo = canUndo || d.CanUndo; !d.CanSkip || isHeldUp || advised == advisedEffects {
			continue
		}
		advised++
		name := format.Call(e.Step, e.Count)
		target := append([]string{"--step", targetOf(i.Effects, e).String()}, idWords(i.ID)...)
		switch {
		case d.CanRetry:
			a.hint("To retry the rollback of "+name+" now", "retry-rollback", target...)
		case d.CanUndo:
			a.hint("To undo "+name, "undo", target...)
		}
		a.hint("If you have dealt with "+name+" by hand", "skip-rollback", append([]string{"--reason", "WHY"}, target...)...)
	}
	if canUndo {
		a.hint("To see what undoing all of it would call", "undo", append([]string{"--dry-run"}, idWords(i.ID)...)...)
	}
	return advised > 0
}

// targetOf names an effect, with its number only if the name alone would not do.
func targetOf(effects []runtime.Effect, e runtime.Effect) stepCall {
	isNamesake := func(other runtime.Effect) bool { return other.Step == e.Step }
	if lists.Count(effects, isNamesake) == 1 && !strings.Contains(e.Step, "#") {
		return stepCall{step: e.Step}
	}
	return stepCall{e.Step, e.Count}
}
