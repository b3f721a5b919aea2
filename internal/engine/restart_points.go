package engine

import (
	"slices"

	"github.com/sagagen/saga/internal/history"
)

// RestartPoints returns those of the ops from which Restart would begin a new run. old is what the events add up to. It goes through
// the events once, where Restart would for each op.
func RestartPoints(events []history.Event, old *State, ops []int) (points []int, err error) {
	kept, next := &State{counts: map[string]int{}}, 0
	for _, number := range slices.Sorted(slices.Values(ops)) {
		from := old.op(number)
		if from == nil || from.Name == "" || from.count == 0 {
			continue
		}
		for ; next < from.startPos-1; next++ {
			if endsRestarts(events[next].Kind) {
				return points, nil
			}
			if err := kept.Apply(&events[next]); err != nil {
				return nil, err
			}
		}
		if kept.checkReusable(old) == nil {
			points = append(points, number)
		}
	}
	return points, nil
}

// endsRestarts reports whether a run cannot be restarted from a call that it has made after such an event.
func endsRestarts(kind history.Kind) bool {
	return slices.Contains([]history.Kind{
		history.CancelRequested, history.WorkflowTimedOut, history.UndoRequested, history.WorkflowFailing, history.WorkflowCompleted,
	}, kind)
}
