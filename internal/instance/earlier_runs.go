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
		var (
			page     [][]byte
			gathered [][]history.Event // the appends of one run, last first
		)
		for seq := row.Seq - 1; seq >= 0; seq-- {
			if len(page) == 0 {
				var err error
				if page, err = st.History(ctx, row.ID, max(seq+1-appendsPerPage, 0), seq+1); err != nil {
					yield(PastRun{}, err)
					return
				}
			}
			events, err := decodeAppend(page[len(page)-1], seq, codecs)
			if err != nil {
				yield(PastRun{}, err)
				return
			}
			page = page[:len(page)-1]
			// The append that starts a run may also have the end of the one before, or all of it.
			for i, e := range slices.Backward(events) {
				if e.Kind != history.WorkflowStarted {
					continue
				}
				state, err := foldBackwards(append(gathered, events[i:]))
				if !yield(PastRun{state, i == 0 && e.Origin == seq}, err) || err != nil {
					return
				}
				gathered, events = nil, events[:i]
			}
			gathered = append(gathered, events)
		}
	}
}

func decodeAppend(data []byte, seq int64, codecs []history.Codec) ([]history.Event, error) {
	if data == nil {
		return nil, fmt.Errorf("%w: history row %d has expired, or is missing", ErrUnreadable, seq)
	}
	events, err := history.Decode(nil, data, codecs)
	if err != nil {
		return nil, fmt.Errorf("%w: history row %d: %w", ErrUnreadable, seq, err)
	}
	return events, nil
}

// foldBackwards is given the appends of a run, last first.
func foldBackwards(appends [][]history.Event) (*engine.State, error) {
	slices.Reverse(appends)
	state, err := engine.Fold(slices.Concat(appends...))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return state, nil
}
