package script

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// use takes a seat as a Pool does, and reports whether it had to start an interpreter.
func use(t *testing.T, s *seats, script byte, work time.Duration) (started bool) {
	k := key{script}
	taken, err := s.take(t.Context(), k)
	if err != nil {
		t.Error(err)
		return false
	}
	defer s.release(taken)
	if started = taken.isEmpty() || taken.interpreter.key != k; started {
		s.fill(taken, &interpreter{process: &process{}, key: k})
		time.Sleep(70 * time.Millisecond)
	}
	time.Sleep(work)
	return started
}

func TestABusyWorkerWithSeveralScriptsRarelyStartsAnInterpreter(t *testing.T) {
	for _, c := range []struct{ seats, scripts, mostStarts int }{{4, 3, 60}, {8, 8, 120}, {2, 5, 600}} {
		synctest.Test(t, func(t *testing.T) {
			s := newSeats(c.seats, time.Hour)
			var starts atomic.Int64
			var instances sync.WaitGroup
			for range 200 {
				instances.Go(func() {
					for step := range 30 {
						if use(t, s, byte(step%c.scripts), time.Millisecond) {
							starts.Add(1)
						}
					}
				})
			}
			instances.Wait()
			if int(starts.Load()) > c.mostStarts || len(s.all) != c.seats {
				t.Errorf("%+v: 6,000 calls had %d starts on %d seats", c, starts.Load(), len(s.all))
			}
		})
	}
}

func TestAScriptIsNotStarvedByABusierOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := newSeats(2, time.Hour), time.Now()
		var busy sync.WaitGroup
		for range 10 {
			busy.Go(func() {
				for time.Since(began) < 3*time.Second {
					use(t, s, 'a', 10*time.Millisecond)
				}
			})
		}
		time.Sleep(time.Second)
		use(t, s, 'b', 0)
		if waited := time.Since(began) - time.Second; waited > 3*patience {
			t.Errorf("the call took %s", waited)
		}
		busy.Wait()
	})
}

func TestACallThatGivesUpWaitingHoldsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSeats(1, time.Hour)
		only, err := s.take(t.Context(), key{})
		must(t, err)
		for range 2 * maxWaiting {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			if _, err := s.take(ctx, key{}); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("a second seat was given, with %v", err)
			}
			cancel()
		}
		s.release(only)
		use(t, s, 'a', 0)
	})
}
