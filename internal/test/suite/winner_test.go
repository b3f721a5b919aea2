package suite

import (
	"errors"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// thenWait returns a function that runs a step, commits it, and then waits for an event.
func thenWait(s *rig.Step, e *rig.Event) func(runtime.Context) (string, error) {
	return func(ctx runtime.Context) (string, error) {
		if _, err := s.Run(ctx); err != nil {
			return "", err
		}
		runtime.Commit(ctx)
		return e.Wait(ctx)
	}
}

func TestRaceUndoesAChildThatLosesBeforeItReturns(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		book, ship, never, offer := r.Step("Book"), r.Plain("Ship"), r.Event("Never"), r.Event("Offer")
		child := r.Workflow("Child", func(ctx runtime.Context, _ string) (string, error) {
			if _, err := book.Run(ctx); err != nil {
				return "", err
			}
			return never.Wait(ctx)
		})
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			won, err := runtime.Race(ctx,
				func(ctx runtime.Context) (string, error) { return child.Child(ctx, "in") },
				func(ctx runtime.Context) (string, error) { return offer.Wait(ctx) },
			)
			_, err2 := ship.Run(ctx)
			return won, errors.Join(err, err2)
		})
		r.Worker()
		id := wf.Start()
		r.AwaitCall("Book", 1)
		r.Must(r.Client().Send(r.Ctx, id, "Offer", "cheaper"))
		if got := r.Result(id); got != "cheaper" {
			t.Errorf("the winner is %s", got)
		}
		r.WantCalls("Book", "undo Book", "Ship")
	})
}

func TestRaceUndoesAFunctionThatSucceedsSecond(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		quick, slow := working(r.Step("Quick"), time.Second), working(r.Step("Slow"), time.Minute)
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			return runtime.Race(ctx, func(ctx runtime.Context) (string, error) {
				final := runtime.WithoutCancel(ctx)
				defer runtime.Commit(final)
				return slow.Run(final)
			}, quick.Run)
		})
		r.Worker()
		id := wf.Start()
		r.Result(id)
		r.WantUndone("Slow")
		if unresolved := r.Describe(id).Unresolved; unresolved != nil {
			t.Errorf("%s is unresolved", unresolved)
		}
	})
}

func TestCancelledRaceUndoesEveryFunctionThoughItHadCommitted(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a, b, doneA, doneB := r.Step("A"), r.Step("B"), r.Event("DoneA"), r.Event("DoneB")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			return runtime.Race(ctx, thenWait(a, doneA), thenWait(b, doneB))
		})
		r.Worker()
		id := wf.Start()
		r.AwaitEvent(id, "wait_started DoneA")
		r.AwaitEvent(id, "wait_started DoneB")
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		if calls := r.Calls(); count(calls, "undo A") != 1 || count(calls, "undo B") != 1 {
			t.Errorf("the calls were %q", calls)
		}
	})
}

func TestCommitInAnInnerRaceOrScopeCountsOnlyIfTheOuterFunctionWins(t *testing.T) {
	for winner, undone := range map[string][]string{"Inner": nil, "Outer": {"B", "A"}} {
		t.Run(winner, func(t *testing.T) {
			rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
				a, b, next, inner, outer := r.Step("A"), r.Step("B"), r.Event("Next"), r.Event("Inner"), r.Event("Outer")
				errLate := errors.New("a later failure")
				nested := func(ctx runtime.Context) (string, error) {
					_, _ = runtime.Race(ctx, thenWait(a, next))
					_ = runtime.Scope(ctx, func(ctx runtime.Context) error {
						_, _ = thenWait(b, next)(ctx)
						return errLate
					})
					return inner.Wait(ctx)
				}
				id := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
					_, _ = runtime.Race(ctx, nested, func(ctx runtime.Context) (string, error) { return outer.Wait(ctx) })
					return "", errLate
				}).Start()
				r.Worker()
				r.Must(r.Client().Send(r.Ctx, id, "Next", ""))
				r.Must(r.Client().Send(r.Ctx, id, "Next", ""))
				r.AwaitEvent(id, "wait_started Inner")
				r.WantUndone()
				r.Must(r.Client().Send(r.Ctx, id, winner, ""))
				r.WantError(r.Failure(id), errLate)
				r.WantUndone(undone...)
			})
		})
	}
}

func TestCommitAfterARaceReachesTheWinnersSteps(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		errDeclined := errors.New("declined")
		first, second := r.Step("First").Fails(errDeclined), working(r.Step("Second"), time.Second)
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			if _, err := runtime.Race(ctx, first.Run, second.Run); err != nil {
				return "", err
			}
			runtime.Commit(ctx)
			return runtime.Race(ctx, first.Run)
		})
		r.Worker()
		r.WantError(r.Failure(wf.Start()), errDeclined)
		r.WantUndone("First", "First")
	})
}
