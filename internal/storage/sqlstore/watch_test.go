package sqlstore

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/backoff"
)

func TestWatchGivesUpASilentConnectionAndNoOther(t *testing.T) {
	const never = time.Hour
	answer := func(running bool, err error) func(time.Duration) (bool, error) {
		return func(time.Duration) (bool, error) { return running, err }
	}
	waitFor := func(size int) func(*watch) { return func(w *watch) { w.expect(size) } }
	for name, c := range map[string]struct {
		call   func(*watch)
		server func(since time.Duration) (bool, error)
		want   time.Duration
	}{
		"SmallStatement":      {waitFor(100), answer(false, nil), 2500 * time.Millisecond},
		"LargestStatement":    {waitFor(1 << 20), answer(false, nil), 6500 * time.Millisecond},
		"ServerCannotBeAsked": {waitFor(100), answer(false, errNoAnswer), 2500 * time.Millisecond},
		"ServerIsWorking":     {waitFor(100), answer(true, nil), never},
		"CallIsNotWaiting":    {(*watch).rest, answer(false, nil), never},
		"ServerStopsWorking": {
			waitFor(100), func(since time.Duration) (bool, error) { return since < time.Minute, nil }, 61 * time.Second,
		},
		"ServerWasBetweenTwoStatements": {
			waitFor(100), func(since time.Duration) (bool, error) { return since != 2*time.Second, nil }, never,
		},
		"RowsKeepComing": {func(w *watch) {
			for ; w.ctx.Err() == nil; _ = backoff.Sleep(w.ctx, 5*time.Second) {
				w.expect(maxPart)
			}
		}, answer(false, nil), never},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				ctx, cancel := context.WithTimeout(t.Context(), never)
				defer cancel()
				w := newWatch(ctx, defaultPatience, func(context.Context, string) (bool, error) { return c.server(time.Since(began)) })
				c.call(w)
				<-w.ctx.Done()
				if got, silent := time.Since(began).Truncate(watchTick), w.stop(); got != c.want || silent != (c.want != never) {
					t.Errorf("ended after %v, silent %v; want %v", got, silent, c.want)
				}
			})
		})
	}
}

func TestLostConnectionIsTriedAgainWithMoreTimeOnlyIfTimeRanOut(t *testing.T) {
	lost := errors.New("lost")
	for name, c := range map[string]struct {
		lasts   time.Duration
		commits bool
		want    []time.Duration // each try's idle timeout, in seconds
	}{
		"AtOnce":              {want: []time.Duration{1, 1, 1, 1, 1, 1}},
		"AfterTheIdleTimeout": {lasts: time.Minute, want: []time.Duration{1, 2, 4, 8, 8, 8}},
		"AfterACommit":        {commits: true, want: []time.Duration{1}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := Backend{Network: &Network{}, Dialect: Dialect{Classify: func(error) Fault { return Disconnected }}}
				var got []time.Duration
				err := b.reconnecting(t.Context(), time.Second, func(try *try) error {
					got, try.mayHaveCommitted = append(got, try.idleTimeout/time.Second), c.commits
					time.Sleep(c.lasts)
					return lost
				})
				if !errors.Is(err, lost) || !slices.Equal(got, c.want) {
					t.Errorf("got %d and %v, want %d", got, err, c.want)
				}
			})
		})
	}
}
