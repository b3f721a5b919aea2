package instance

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// appendsPerPage is how many appends RunsBackwards reads at once.
const appendsPerPage = 64

// ErrUnreadable says that a run has expired, is damaged, or lacks a codec.
var ErrUnreadable = errors.New("its history cannot be read")

// PastRun is any one run of an instance.
type PastRun struct {
	*engine.State
	// IsOrigin says that a start began the run, which therefore neither continues nor restarts the one before.
	IsOrigin bool
}

// RunsBackwards yields an instance's runs, from the row's current one back to its first. It ends after an error, which is the
// store's or wraps ErrUnreadable.
func RunsBackwards(ctx context.Context, st HistoryReader, row *storage.Instance, codecs []history.Codec) iter.Seq2[PastRun, error] {
	return func(yield func(PastRun, error) bool) {
		for run, err := range storedRunsBackwards(ctx, st, row.ID, row.Seq, codecs) {
			var state *engine.State
			if err == nil && run.sealed != nil {
				err = fmt.Errorf("%w: %w", ErrUnreadable, run.sealed)
			}
			if err == nil {
				state, err = fold(run.events)
			}
			if !yield(PastRun{state, run.isOrigin}, err) || err != nil {
				return
			}
		}
	}
}

// ReadEarlier returns the run with the given number, which is lower than that of the row's current one. Its Instance is a copy of
// the row with that run's status and times. A run that has continued as new counts as complete. As with Read, the lack of a codec
// is only a Flaw. The error wraps ErrExpired if the run is no longer stored.
func ReadEarlier(ctx context.Context, st HistoryReader, row *storage.Instance, number int, codecs []history.Codec) (*Run, error) {
	// The current run's first append may also have the end of the run before it.
	for run, err := range storedRunsBackwards(ctx, st, row.ID, row.RunStart+1, codecs) {
		if err != nil {
			return nil, err
		}
		first, last := &run.events[0], &run.events[len(run.events)-1]
		if first.Run() != number {
			continue
		}
		state, err := fold(run.events)
		if err != nil {
			return nil, err
		}
		then := *row
		then.Status, then.Created, then.Updated = statusAfter(state.EndKind()), first.Time, last.Time
		return &Run{Instance: &then, Events: run.events, State: state, Flaw: run.sealed}, nil
	}
	return nil, ErrExpired
}

func statusAfter(end history.Kind) storage.Status {
	switch end {
	case history.WorkflowCompleted, history.WorkflowContinued:
		return storage.Complete
	case history.WorkflowErrored:
		return storage.Errored
	case history.WorkflowCancelled:
		return storage.Cancelled
	}
	return storage.Terminated
}

// storedRun is the events of one run.
type storedRun struct {
	events   []history.Event
	isOrigin bool
	sealed   error // wraps history.ErrSealed if payloads are missing for lack of a codec
}

// storedRunsBackwards yields the runs that start in the appends before the one numbered end, the latest first.
func storedRunsBackwards(ctx context.Context, st HistoryReader, id string, end int64, codecs []history.Codec) iter.Seq2[storedRun, error] {
	return func(yield func(storedRun, error) bool) {
		var (
			page     [][]byte
			gathered [][]history.Event // the appends of one run, last first
			sealed   error
		)
		for seq := end - 1; seq >= 0; seq-- {
			if len(page) == 0 {
				var err error
				if page, err = st.History(ctx, id, max(seq+1-appendsPerPage, 0), seq+1); err != nil {
					yield(storedRun{}, err)
					return
				}
			}
			events, err := decodeAppend(page[len(page)-1], seq, codecs)
			if errors.Is(err, history.ErrSealed) {
				sealed = err
			} else if err != nil {
				yield(storedRun{}, fmt.Errorf("%w: %w", ErrUnreadable, err))
				return
			}
			page = page[:len(page)-1]
			// The append that starts a run may also have the end of the one before, or all of it.
			for i, e := range slices.Backward(events) {
				if e.Kind != history.WorkflowStarted {
					continue
				}
				gathered = append(gathered, events[i:])
				slices.Reverse(gathered)
				if !yield(storedRun{slices.Concat(gathered...), i == 0 && e.Origin == seq, sealed}, nil) {
					return
				}
				if gathered, events, sealed = nil, events[:i], nil; i > 0 {
					sealed = err
				}
			}
			gathered = append(gathered, events)
		}
	}
}

func decodeAppend(data []byte, seq int64, codecs []history.Codec) ([]history.Event, error) {
	if data == nil {
		return nil, fmt.Errorf("history row %d is missing, or %w", seq, ErrExpired)
	}
	events, err := history.Decode(nil, data, codecs)
	if err != nil {
		err = fmt.Errorf("history row %d: %w", seq, err)
	}
	return events, err
}

func fold(events []history.Event) (*engine.State, error) {
	state, err := engine.Fold(events)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return state, nil
}
