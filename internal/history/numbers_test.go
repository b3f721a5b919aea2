package history

import (
	"testing"
	"time"
)

func TestEachNumberIsReadOnlyByItsOwnAccessor(t *testing.T) {
	type numbers struct {
		run, semantics, event, round int
		byCode                       bool
	}
	first := NewWorkflowStarted("W")
	for _, c := range []struct {
		event  Event
		stored int
		want   numbers
	}{
		{first, 1, numbers{run: 1}},
		{first.NextRun("key", time.Time{}), 2, numbers{run: 2}},
		{NewRunBegan(1, Parallel), 1, numbers{semantics: 1}},
		{NewWaitCompleted(7, 3), 3, numbers{event: 3}},
		{NewEventUnread("E", 4, time.Time{}), 4, numbers{event: 4}},
		{NewOpCancelled(7, true), 1, numbers{byCode: true}},
		{NewOpCancelled(7, false), 0, numbers{}},
		{NewUndoRequested(5, nil), 5, numbers{round: 5}},
		{NewChildUndone(6, nil), 6, numbers{round: 6}},
	} {
		e := &c.event
		if got := (numbers{e.Run(), e.Semantics(), e.EventNumber(), e.RetryRound(), e.CancelledByCode()}); got != c.want || e.N != c.stored {
			t.Errorf("%s stores %d and reads as %+v, want %d and %+v", e.Kind, e.N, got, c.stored, c.want)
		}
	}
}
