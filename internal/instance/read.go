package instance

import (
	"context"
	"errors"
	"slices"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// ErrExpired says that a run is no longer in the store, though it was the current one when its row was read. Nothing is
// damaged: the instance has gone on to another run or has been deleted.
var ErrExpired = errors.New("the run has expired")

// Row returns an instance's row, or nil if there is no such instance.
func Row(ctx context.Context, st RowReader, id string) (*storage.Instance, error) {
	rows, err := st.Get(ctx, []string{id})
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	return &rows[0], nil
}

// Run is an instance's current run, as far as it can be read. The functions that return one return an error only if the
// store fails, which is worth another try. What is wrong with the history itself is in Flaw.
type Run struct {
	*storage.Instance
	Events []history.Event
	// State is set only by Read. It is nil if events are missing or make no sense, but not if only payloads are missing.
	State *engine.State
	// Flaw says why events or payloads are missing. It is history.ErrSealed if all that lacks is a codec for the payloads,
	// and ErrExpired if the row is out of date.
	Flaw error
}

func (r *Run) hasAllEvents() bool { return r.Flaw == nil || errors.Is(r.Flaw, history.ErrSealed) }

// Read returns the events of the row's run, and the state that they add up to. With no codecs it leaves out the payloads
// that a codec covers, which the state does not depend on.
func Read(ctx context.Context, st RunReader, row *storage.Instance, codecs []history.Codec) (*Run, error) {
	r, err := ReadEvents(ctx, st, row, codecs)
	if err != nil {
		return nil, err
	}
	if r.hasAllEvents() {
		if r.State, err = engine.Fold(r.Events); err != nil {
			r.Flaw = err
		}
	}
	return r, nil
}

// ReadCurrent is Read for the run that is current now. It returns nil if there is no such instance.
func ReadCurrent(ctx context.Context, st RunReader, id string, codecs []history.Codec) (*Run, error) {
	for {
		row, err := Row(ctx, st, id)
		if row == nil {
			return nil, err
		}
		if r, err := Read(ctx, st, row, codecs); err != nil || !errors.Is(r.Flaw, ErrExpired) {
			return r, err
		}
	}
}

// ReadEvents is Read without the state, for a caller that gives the events to the engine itself.
func ReadEvents(ctx context.Context, st RunReader, row *storage.Instance, codecs []history.Codec) (*Run, error) {
	r, err := readUpTo(ctx, st, row, row.Seq, codecs)
	if err != nil {
		return nil, err
	}
	if r.hasAllEvents() && history.MayHaveUnrecorded(r.Events) {
		if err := r.addUnrecorded(ctx, st, codecs); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// ReadStart is ReadEvents for the run's first append alone, which begins with the event that started it.
func ReadStart(ctx context.Context, st RunReader, row *storage.Instance, codecs []history.Codec) (*Run, error) {
	return readUpTo(ctx, st, row, row.RunStart+1, codecs)
}

func readUpTo(ctx context.Context, st RunReader, row *storage.Instance, to int64, codecs []history.Codec) (*Run, error) {
	appends, err := st.History(ctx, row.ID, row.RunStart, to)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(appends, func(data []byte) bool { return data == nil }) {
		switch now, err := Row(ctx, st, row.ID); {
		case err != nil:
			return nil, err
		case now == nil || now.Token != row.Token || now.RunStart > row.RunStart:
			return &Run{Instance: row, Flaw: ErrExpired}, nil
		}
	}
	events, flaw := history.DecodeRun(appends, row.RunStart, codecs)
	return &Run{Instance: row, Events: events, Flaw: flaw}, nil
}

// Ending returns how the run has ended, or nil if it has not or that cannot be read. It goes by the row first, because an
// operator's action shows there before a worker has added it to the history.
func (r *Run) Ending() *history.Ending {
	switch {
	case r.Status == storage.Terminated:
		ending := &history.Ending{Kind: history.WorkflowTerminated}
		if r.State != nil {
			ending.Err = r.State.Failure()
		}
		return ending
	case !r.Status.Ended() || r.State == nil:
		return nil
	}
	return r.State.Ending()
}

// Effects returns the account of a run that has a State. Like Ending, it goes by the row for a termination.
func (r *Run) Effects() []engine.Effect {
	if r.Status == storage.Terminated {
		return r.State.Effects(history.WorkflowTerminated)
	}
	return r.State.Effects(r.State.EndKind())
}

// ReadOrigin returns the start from which a run stems, given that run's own: the instance's first, or else the latest one that has
// reused its id. It returns nil if that has expired or is damaged. If a codec is lacking, so is its input.
func ReadOrigin(ctx context.Context, st HistoryReader, id string, start *history.Event, codecs []history.Codec) (*history.Event, error) {
	appends, err := st.History(ctx, id, start.Origin, start.Origin+1)
	if err != nil {
		return nil, err
	}
	if events, _ := history.Decode(nil, appends[0], codecs); len(events) > 0 {
		return &events[0], nil
	}
	return nil, nil
}
