package suite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// supervisor keeps one worker running, and starts another a second after a body has killed it.
type supervisor struct {
	kills   chan struct{}
	crashes atomic.Int64
	fixed   atomic.Bool
}

func supervise(r *rig.Rig) (s *supervisor, start func()) {
	s = &supervisor{kills: make(chan struct{})}
	return s, func() {
		var running sync.WaitGroup
		ctx, stop := context.WithCancel(r.Ctx)
		running.Go(func() {
			for {
				w := r.Worker()
				select {
				case <-s.kills:
					w.Crash()
					s.crashes.Add(1)
				case <-ctx.Done():
					return
				}
				if backoff.Sleep(ctx, time.Second) != nil {
					return
				}
			}
		})
		r.T.Cleanup(func() { stop(); running.Wait() })
	}
}

// kill is a body that kills its worker after a while, unless the code has been fixed.
func (s *supervisor) kill(ctx context.Context, after time.Duration) error {
	if err := backoff.Sleep(ctx, after); err != nil || s.fixed.Load() {
		return err
	}
	select {
	case s.kills <- struct{}{}:
	case <-ctx.Done():
	}
	<-ctx.Done()
	return ctx.Err()
}

func working(step *rig.Step, d time.Duration) *rig.Step {
	step.Do = func(ctx context.Context, _ string) (string, error) { return "", backoff.Sleep(ctx, d) }
	return step
}

func TestHandlerThatKillsItsProcessIsFoundAndItsNeighboursFinish(t *testing.T) {
	type culprit = func(*rig.Rig, *supervisor) *rig.Workflow
	step := func(after time.Duration) culprit {
		return func(r *rig.Rig, s *supervisor) *rig.Workflow {
			poison := r.Step("Poison")
			poison.Do = func(ctx context.Context, _ string) (string, error) { return "", s.kill(ctx, after) }
			return sequence(r, "Guilty", poison)
		}
	}
	for name, c := range map[string]struct {
		culprit culprit
		handler string
	}{
		"a step":               {step(time.Millisecond), "Poison"},
		"a step after a while": {step(3 * time.Second), "Poison"},
		"a rollback": {func(r *rig.Rig, s *supervisor) *rig.Workflow {
			poison := r.Step("Poison")
			poison.Undo = func(ctx context.Context, _ string, _ *string, _ error) error { return s.kill(ctx, time.Millisecond) }
			return sequence(r, "Guilty", poison, r.Plain("Fails").Fails(errBoom))
		}, "UndoPoison"},
		"a step beside others that succeed": {func(r *rig.Rig, s *supervisor) *rig.Workflow {
			poison, tick := r.Plain("Poison"), working(r.Plain("Tick"), 20*time.Millisecond)
			poison.Do = func(ctx context.Context, _ string) (string, error) { return "", s.kill(ctx, 100*time.Millisecond) }
			return r.Workflow("Guilty", func(ctx runtime.Context, _ string) (string, error) {
				ticking, stop := runtime.WithCancel(ctx)
				defer stop()
				runtime.Go(ticking, func(ctx runtime.Context) (out string, err error) {
					for err == nil {
						out, err = tick.Run(ctx)
					}
					return out, err
				})
				return poison.Run(ctx)
			})
		}, "Poison"},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				s, start := supervise(r)
				guilty := c.culprit(r, s).Start()
				innocent := sequence(r, "Innocent", r.Step("A"), working(r.Step("B"), 8*time.Second))
				var neighbours []string
				for range 20 {
					neighbours = append(neighbours, innocent.Start())
				}
				start()
				for _, id := range neighbours {
					if r.Result(id); slices.Contains(rig.Lines(r.History(id)), "workflow_stuck") {
						t.Errorf("a neighbour was blamed: %v", r.History(id))
					}
				}
				r.WantError(r.AwaitStatus(guilty, runtime.StatusStuck).Err, nil, c.handler, "seems to kill its process")
				if n := s.crashes.Load(); n > 14 {
					t.Errorf("that took %d crashes", n)
				}

				s.fixed.Store(true)
				r.Must(r.Admin().Resume(r.Ctx, guilty))
				soon, cancel := context.WithTimeout(r.Ctx, 5*time.Second)
				defer cancel()
				if err := r.Client().Result(soon, guilty, nil); err != nil && !errors.Is(err, errBoom) {
					t.Errorf("after it was fixed and resumed: %v", err)
				}
			})
		})
	}
}

func TestGuiltyInstanceIsTriedEverMoreRarelyAndCanBeCancelled(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		s, start := supervise(r)
		poison := r.Step("Poison")
		poison.Do = func(ctx context.Context, _ string) (string, error) { return "", s.kill(ctx, time.Millisecond) }
		wf := r.Sequence(r.Step("A"), poison)
		wf.Timeout = 20 * time.Second
		id := wf.Start()
		start()
		time.Sleep(30 * time.Minute)
		// Six crashes convict it, and it is tried again after 1, 4 and 16 minutes.
		if n, status := s.crashes.Load(), r.Describe(id).Status; n != 9 || status != runtime.StatusStuck {
			t.Errorf("after %d crashes it is %s", n, status)
		}
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		r.WantUndone("Poison", "A")
		if n := s.crashes.Load(); n != 9 {
			t.Errorf("the cancellation took %d more crashes", n-9)
		}
	})
}

func TestGuiltyRollbackOfAScopeCanBeSkippedAsItsReasonSays(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		s, start := supervise(r)
		poison := r.Step("Poison")
		poison.Undo = func(ctx context.Context, _ string, _ *string, _ error) error { return s.kill(ctx, time.Millisecond) }
		id := r.Workflow("Guilty", func(ctx runtime.Context, _ string) (string, error) {
			_ = runtime.Scope(ctx, func(ctx runtime.Context) error {
				_, err := poison.Run(ctx)
				return errors.Join(err, errBoom)
			})
			return "", nil
		}).Start()
		start()
		r.WantError(r.AwaitStatus(id, runtime.StatusStuck).Err, nil, "UndoPoison, or the workflow code after it,", "skip its rollback")
		r.Must(r.Admin().SkipRollback(r.Ctx, id, "undone by hand"))
		r.Result(id)
	})
}

func TestTimeThatAChildIsHeldBackDoesNotCountTowardsItsAncestorsTimeouts(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		gate := r.Gate()
		child := sequence(r, "Child", r.Step("A").WaitsAt(gate))
		parent := r.Workflow("Parent", func(ctx runtime.Context, in string) (string, error) { return child.Child(ctx, in) })
		top := r.Workflow("Top", func(ctx runtime.Context, in string) (string, error) { return parent.Child(ctx, in) })
		// The child runs for 3s before each crash, and its holds add up to 15s at least.
		parent.Timeout, top.Timeout = 22*time.Second, 22*time.Second
		id := top.Start()
		for n := 1; n <= 6; n++ {
			w := r.Worker()
			r.AwaitCall("A", n)
			time.Sleep(3 * time.Second)
			w.Crash()
		}
		gate.Open()
		r.Worker()
		r.Result(id)
		r.WantUndone()
	})
}

func TestInstanceThatOutlivesItsTrialsIsNeverBlamed(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		gate := r.Gate()
		id := r.Sequence(r.Step("Long").WaitsAt(gate)).Start()
		for n := 1; n <= 9; n++ {
			w := r.Worker()
			r.AwaitCall("Long", n)
			time.Sleep(time.Minute)
			w.Crash()
		}
		gate.Open()
		r.Worker()
		r.Result(id)
		if lines := fmt.Sprint(rig.Lines(r.History(id))); lines != "[workflow_started step_started Long step_completed Long workflow_completed]" {
			t.Errorf("the history is %s", lines)
		}
	})
}

func TestInstanceIsHeldBackAndTriedAfterTwoLostWorkers(t *testing.T) {
	rig.Stored(t, func(t *testing.T, r *rig.Rig) {
		gate := r.Gate()
		id := r.Sequence(r.Step("A").WaitsAt(gate)).Start()
		for n := 1; n <= 2; n++ {
			w := r.Worker()
			r.AwaitCall("A", n)
			w.Crash()
		}
		gate.Open()
		r.Worker()
		r.Result(id)
		rows, err := r.DB().Get(r.Ctx, []string{id})
		if r.Must(err); rows[0].Losses != 0 || !strings.Contains(r.Logs(), "is held back") {
			t.Errorf("the row has %d losses, and the log is %s", rows[0].Losses, r.Logs())
		}
	})
}
