package runtime

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
)

// Watch yields the history of an instance's current run, and then each event soon after it is stored, through later
// runs too. It stops when the instance has ended, or with an error. A reader that falls so far behind that retention
// deletes the run it is in gets an error that says so.
func (a *Admin) Watch(ctx context.Context, id string) iter.Seq2[HistoryEvent, error] {
	return func(yield func(HistoryEvent, error) bool) {
		if err := a.watch(ctx, id, func(e HistoryEvent) bool { return yield(e, nil) }); err != nil {
			yield(HistoryEvent{}, about("watch", id, err))
		}
	}
}

func (a *Admin) watch(ctx context.Context, id string, yield func(HistoryEvent) bool) error {
	row, err := a.c.row(ctx, id)
	if err != nil {
		return err
	}
	t := tail{id: id, token: row.Token, next: row.RunStart}
	// Look for more quickly while events come, and less often while none do.
	pauses := backoff.Backoff{First: 10 * time.Millisecond, Max: 250 * time.Millisecond}
	for {
		var appends [][]byte
		if t.next < row.Seq {
			pauses.Reset()
			appends, err = a.c.retrying().History(ctx, id, t.next, row.Seq)
		}
		for i := 0; i < len(appends) && err == nil; i++ {
			if appends[i] == nil {
				if err := a.checkNotExpired(ctx, &t); err != nil {
					return err
				}
			}
			var events []HistoryEvent
			events, err = t.read(appends[i], a.c.codecs)
			for _, e := range events {
				if !yield(e) {
					return nil
				}
			}
		}
		// An operator's action shows in the status before it does in the history, so the inbox must be empty too.
		isOver := row.Status.Ended() && row.InboxSeen == row.InboxSent
		if err != nil || isOver {
			return err
		}
		if err := pauses.Wait(ctx); err != nil {
			return err
		}
		if row, err = a.c.row(ctx, id); err != nil {
			return err
		}
		if row.Token != t.token {
			return ErrNotFound // it was deleted, and another instance has its id
		}
	}
}

// checkNotExpired is for a reader whose next append is missing. That is damage only if it belongs to the current run.
func (a *Admin) checkNotExpired(ctx context.Context, t *tail) error {
	switch row, err := a.c.row(ctx, t.id); {
	case err != nil:
		return err
	case row.Token != t.token:
		return ErrNotFound
	case t.next < row.RunStart:
		return errors.New("earlier runs have expired before all their events were read; watch again to follow the current run")
	}
	return nil
}

// tail is a reader's place in a history.
type tail struct {
	id          string
	token, next int64
	state       *engine.State // nil before the first run's start
}

func (t *tail) read(data []byte, codecs []history.Codec) (out []HistoryEvent, err error) {
	events, err := history.Decode(nil, data, codecs)
	if errors.Is(err, history.ErrSealed) {
		err = nil
	}
	for i := 0; i < len(events) && err == nil; i++ {
		switch {
		case events[i].Kind == history.WorkflowStarted:
			t.state, err = engine.Fold(events[i : i+1])
		case t.state == nil:
			continue
		default:
			err = t.state.Apply(&events[i])
		}
		if err == nil {
			if e, ok := newHistoryEvent(t.id, t.state, &events[i]); ok {
				out = append(out, e)
			}
		}
	}
	if err != nil {
		return out, fmt.Errorf("history row %d cannot be used: %w", t.next, err)
	}
	t.next++
	return out, nil
}
