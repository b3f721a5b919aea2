package engine

import (
	"time"

	"github.com/sagagen/saga/internal/history"
)

// A step that kills its process takes every other instance on the worker with it, so all of them are lost equally often.
// To tell them apart, each is held back for a random time, and then goes on trial: the history says that it is about to
// go on, and a moment later that the worker has survived that. A loss between the two is a strike. The guilty instance gets
// one every time, and its neighbours only by chance. After two strikes a trial is held alone, which leaves no room for chance.
const (
	// suspectAfter is how many losses in a row make a suspect. One loss is an ordinary crash.
	suspectAfter = 2
	// isolateAfter is how many strikes in a row call for a trial alone.
	isolateAfter = 2
	// A run is guilty after so many strikes in trials alone or, on workers that never fall idle, in any trials.
	guiltyAlone, guiltyInCompany = 2, 8

	// A trial doubles in length whenever the run has outlived one and was lost later. A hold doubles with every loss, and so
	// stays several times as long as a trial.
	firstTrial, longestTrial = 250 * time.Millisecond, 256 * time.Second
	firstHold, longestHold   = 2 * time.Second, time.Hour
	// longestAlone keeps a longer trial in company, since the rest of the worker stands still for one that is held alone.
	longestAlone = 32 * time.Second
	// A guilty run is tried again, since its code may have been mended. Each try costs a crash, so these waits grow fourfold.
	firstRetrial, longestRetrial = time.Minute, 24 * time.Hour
	// forgiveAfter is how long a suspect must have run for its next loss to be an ordinary crash again.
	forgiveAfter = time.Hour
)

// suspicion is what a run's history says about whether it crashes its workers.
type suspicion struct {
	losses    int       // as of the latest WorkersLost
	heldUntil time.Time // the end of that event's hold; an operator's order ends it sooner
	isLifted  bool

	trial *history.Event // the TrialBegan of a trial that has not ended
	tried bool           // a trial has ended since the latest loss

	strikes, strikesAlone int // in a row
	outlived              int // how many trials were followed by a loss
	convictions           int
}

func (s *suspicion) apply(e *history.Event) {
	switch e.Kind {
	case history.WorkersLost:
		s.noteLoss(e.Losses())
		s.heldUntil = e.Due
	case history.TrialBegan:
		s.trial = e
	case history.TrialEnded:
		s.trial, s.tried, s.strikes, s.strikesAlone = nil, true, 0, 0
	case history.WorkflowResumed, history.CancelRequested, history.UndoRequested, history.CodeAbandoned, history.RollbackRetried,
		history.RollbackStepSkipped, history.UndoOrdered:
		s.isLifted = true
	}
}

func (s *suspicion) noteLoss(losses int) {
	switch {
	case losses <= s.losses: // the count has started again, so the run has made progress since
		*s = suspicion{}
	case s.trial != nil:
		s.strikes++
		if s.trial.Flags.Has(history.Alone) {
			s.strikesAlone++
		}
	case s.tried:
		s.outlived++
	}
	if s.isGuilty() {
		s.convictions++
	}
	s.losses, s.trial, s.tried, s.isLifted = losses, nil, false, false
}

func (s *suspicion) isGuilty() bool {
	return s.strikesAlone >= guiltyAlone || s.strikes >= guiltyInCompany
}

func (s *suspicion) isHeld(now time.Time) bool { return !s.isLifted && now.Before(s.heldUntil) }

// isForgiven reports whether a new loss has nothing to do with the earlier ones, because the run has gone on for long between
// them. A step that runs for days would otherwise be suspected of every crash in that time.
func (s *suspicion) isForgiven(losses int, now time.Time) bool {
	return s.tried && losses > s.losses && now.Sub(s.heldUntil) > forgiveAfter
}

func (s *suspicion) trialLength() time.Duration { return doubled(firstTrial, s.outlived, longestTrial) }

func (s *suspicion) callsForIsolation() bool {
	return s.strikes >= isolateAfter && s.trialLength() <= longestAlone
}

// holdAfter returns how long a new loss holds the run back. The run's key makes that differ from its neighbours' holds.
func (s suspicion) holdAfter(losses int, runKey string) time.Duration {
	if s.noteLoss(losses); s.isGuilty() {
		return doubled(firstRetrial, 2*(s.convictions-1), longestRetrial)
	}
	return randomHold(losses, runKey)
}

func randomHold(losses int, key string) time.Duration {
	longest := doubled(firstHold, losses-suspectAfter, longestHold)
	return longest/4 + time.Duration(chance(key, losses)*float64(longest*3/4))
}

// doubled returns d doubled n times, but no more than most.
func doubled(d time.Duration, n int, most time.Duration) time.Duration {
	for ; n > 0 && d < most; n-- {
		d *= 2
	}
	return min(d, most)
}
