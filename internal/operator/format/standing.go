package format

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/sagagen/saga/runtime"
)

// Tone says how much attention something needs. Each front end has its own colours for it.
type Tone string

// The tones.
const (
	Neutral Tone = "neutral"
	Good    Tone = "good"
	Wary    Tone = "wary"
	Bad     Tone = "bad" // it needs a person
)

// Standing says in words what has become of an instance's effects.
type Standing struct {
	// Label goes beside the status, as in "rolled back". It is empty if the status says all. A list and the instance's own page
	// have the same one.
	Label string
	// Sentence is one or more whole sentences. It has steps' names as they are stored, so it is not yet safe to show.
	Sentence string
	Tone     Tone
}

// StandingOfSummary says how an instance in a list stands. A list does not know what was committed, so this never says that every
// step was undone.
func StandingOfSummary(s runtime.Summary) Standing {
	return standing(s.Status, s.Rollback, s.Unsettled, s.Skipped)
}

// StandingOfInstance says how an instance stands, and names its effects by their states.
func StandingOfInstance(i runtime.Instance) Standing {
	var outcome runtime.Outcome
	if i.Rollback != nil {
		outcome = i.Rollback.Outcome
	}
	isSkipped := func(e runtime.Effect) bool { return e.State == runtime.EffectSkipped }
	isNotUndone := func(e runtime.Effect) bool { return e.State != runtime.EffectUndone }
	s := standing(i.Status, outcome, i.Unsettled(), slices.ContainsFunc(i.Effects, isSkipped))
	switch {
	case i.Run == 0:
		return Standing{Sentence: "Its history cannot be read, so what stands is unknown.", Tone: Bad}
	case len(i.Effects) == 0 && outcome == "":
		s.Sentence = "No step that has a rollback has begun."
	case len(i.Effects) == 0:
	case !slices.ContainsFunc(i.Effects, isNotUndone) && !i.HasEarlierEffects:
		s.Sentence = "Every step with a rollback was undone."
	default:
		s.Sentence = account(i.Effects)
	}
	if i.HasEarlierEffects {
		s.Sentence += " A restart has left effects of an earlier run standing, and no rollback reaches them."
		if s.Tone != Bad {
			s.Tone = Wary
		}
	}
	return s
}

// standing is the one place that chooses a label. The worst news comes first.
func standing(status runtime.Status, outcome runtime.Outcome, isUnsettled, hasSkipped bool) Standing {
	switch {
	case status == runtime.StatusRollingBack:
		return Standing{"", "Its rollback is under way.", Wary}
	case !status.Ended():
		return Standing{"", "It has not ended.", Neutral}
	case outcome == runtime.OutcomeFailed:
		return Standing{"rollback failed", "A rollback has failed, so its step may still stand.", Bad}
	case isUnsettled:
		return Standing{"unsettled", "A step may stand though nobody meant it to.", Bad}
	case hasSkipped:
		return Standing{"undo skipped", "An operator has taken a step over, and its rollback has not undone it.", Wary}
	case outcome == runtime.OutcomeComplete && (status == runtime.StatusComplete || status == runtime.StatusTerminated):
		return Standing{"steps undone", "It has had steps undone.", Wary}
	case outcome == runtime.OutcomeComplete:
		return Standing{"rolled back", "Its rollback has succeeded. Whatever it had committed stands.", Good}
	case status == runtime.StatusComplete:
		return Standing{"", "It has completed.", Good}
	}
	return Standing{"", "It has left nothing to undo.", Neutral}
}

// stateWording is how effects in one state are spoken of.
type stateWording struct {
	state runtime.EffectState
	// heading goes before the names of such effects, and meaning beside one of them.
	heading, meaning string
	tone             Tone
}

// stateWordings has the states that matter most first.
var stateWordings = []stateWording{
	{runtime.EffectUndoFailed, "Not undone, since the rollback has failed", "its rollback has failed, so it may still stand", Bad},
	{runtime.EffectLeft, "May stand though nobody meant it to", "it may stand though nobody meant it to", Bad},
	{runtime.EffectSkipped, "Skipped by an operator, and not undone here", "an operator has taken it over", Wary},
	{runtime.EffectUndoing, "Still to be undone", "its rollback is to come, or under way", Wary},
	{runtime.EffectCommitted, "Committed, and stands for good", "it stands for good", Neutral},
	{runtime.EffectKept, "Kept", "it stands", Neutral},
	{runtime.EffectUndone, "Undone", "its rollback has succeeded", Good},
}

// account has a sentence for each state that some of the effects are in.
func account(effects []runtime.Effect) string {
	const shown = 3
	var sentences []string
	for _, w := range stateWordings {
		var names []string
		n := 0
		for _, e := range effects {
			if e.State != w.state {
				continue
			}
			if n++; n <= shown {
				names = append(names, Call(e.Step, e.Count))
			}
		}
		if n > shown {
			names = append(names, Number(n-shown)+" more")
		}
		if n > 0 {
			sentences = append(sentences, w.heading+": "+english.WordSeries(names, "and")+".")
		}
	}
	return strings.Join(sentences, " ")
}

// EffectMeaning says what a state means for one effect, as in "it stands for good".
func EffectMeaning(state runtime.EffectState) (meaning string, tone Tone) {
	for _, w := range stateWordings {
		if w.state == state {
			return w.meaning, w.tone
		}
	}
	return string(state), Neutral
}

// Call names the nth call of a step. The first has no number.
func Call(step string, n int) string {
	if n > 1 {
		return fmt.Sprintf("%s #%d", step, n)
	}
	return step
}
