package backoff

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func timeWait(t *testing.T, b *Backoff) time.Duration {
	t.Helper()
	began := time.Now()
	if err := b.Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	return time.Since(began)
}

func TestPausesDoubleUpToTheCapUntilReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Backoff{First: time.Second, Max: 5 * time.Second}
		for range 2 {
			for _, seconds := range []time.Duration{1, 2, 4, 5, 5} {
				if got := timeWait(t, &b); got != seconds*time.Second {
					t.Errorf("paused for %s, want %s", got, seconds*time.Second)
				}
			}
			b.Reset()
		}
	})
}

func TestJitterOnlyShortensAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Backoff{First: time.Second, Max: time.Second, Jitter: 0.5}
		for range 100 {
			if got := timeWait(t, &b); got < time.Second/2 || got > time.Second {
				t.Fatalf("paused for %s", got)
			}
		}
	})
}

func TestRetryStopsAtSuccessAFinalErrorTheFourthTryOrCancellation(t *testing.T) {
	lost, final := errors.New("lost"), errors.New("final")
	for name, c := range map[string]struct {
		answers   []error
		cancelled bool
	}{
		"success":   {answers: []error{lost, nil}},
		"final":     {answers: []error{lost, final}},
		"fourth":    {answers: []error{lost, lost, lost, lost}},
		"cancelled": {answers: []error{lost}, cancelled: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if c.cancelled {
				cancel()
			}
			calls := 0
			got, err := Retry(ctx, func(err error) bool { return errors.Is(err, final) }, func() (int, error) {
				calls++
				return calls, c.answers[calls-1]
			})
			if got != len(c.answers) || !errors.Is(err, c.answers[got-1]) {
				t.Errorf("%s: call %d was the last, with %v", name, got, err)
			}
		})
	}
}
