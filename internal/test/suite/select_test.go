package suite

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

// noting returns the case of an event that adds the event's text to a list.
func noting(e *rig.Event, list *[]string) runtime.Case {
	return gen.On(&e.Event, func(_ runtime.Context, text string) error {
		*list = append(*list, text)
		return nil
	})
}

func TestSelectTakesTheOldestEventAndLeavesTheOthers(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a, b, other := r.Event("A"), r.Event("B"), r.Event("Other")
		id := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			var got []string
			for len(got) < 4 {
				if err := runtime.Select(ctx, noting(a, &got), runtime.Case{}, noting(b, &got)); err != nil {
					return "", err
				}
			}
			last, err := a.Wait(ctx)
			left, err2 := other.Wait(ctx)
			return strings.Join(append(got, last, left), " "), errors.Join(err, err2)
		}).Start()
		for _, text := range []string{"Other1", "B2", "A3", "B4", "B5", "A6"} {
			r.Must(r.Client().Send(r.Ctx, id, text[:len(text)-1], text))
		}
		r.Worker()
		if got := r.Result(id); got != "B2 A3 B4 B5 A6 Other1" {
			t.Errorf("the workflow has taken %s", got)
		}
	})
}

func TestSelectThatAFutureEndsTakesNoEvent(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate := r.Gate()
		quote, ship, e := r.Plain("Quote"), r.Plain("Ship").WaitsAt(gate), r.Event("E")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			var got []string
			quoted := runtime.Done(runtime.Go(ctx, quote.Run), func(_ runtime.Context, out string, err error) error {
				got = append(got, out)
				return err
			})
			err := runtime.Select(ctx, noting(e, &got), quoted)
			_, err2 := ship.Run(ctx)
			again := runtime.Select(ctx, noting(e, &got), quoted) // a future that has ended goes first
			return strings.Join(got, " "), errors.Join(err, err2, again)
		})
		r.Worker()
		id := wf.Start()
		r.AwaitCall("Ship", 1)
		r.Must(r.Client().Send(r.Ctx, id, "E", "late"))
		r.AwaitEvent(id, "event_received")
		gate.Open()
		if got := r.Result(id); got != "Quote-out Quote-out" || count(rig.Lines(r.History(id)), "event_unread") != 1 {
			t.Errorf("the workflow has had %s, and its history is %q", got, rig.Lines(r.History(id)))
		}
	})
}

func TestSelectRunsItsEarliestTimer(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (fired string, err error) {
			began := runtime.Now(ctx)
			after := func(d time.Duration) runtime.Case {
				return runtime.After(d, func(ctx runtime.Context) error {
					fired += fmt.Sprint(d, "@", runtime.Now(ctx).Sub(began).Round(time.Second), " ")
					return nil
				})
			}
			err = errors.Join(runtime.Select(ctx, after(time.Hour), after(time.Minute)), runtime.Select(ctx, after(-time.Second)))
			return fired, err
		})
		r.Worker()
		if got := r.Result(wf.Start()); got != "1m0s@1m0s -1s@1m0s " {
			t.Errorf("the timers were %s", got)
		}
	})
}

func TestCancelledSelectUndoesOnlyTheEventsThatWereTaken(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		repay := func(_ context.Context, ev *string, _ error) error {
			r.Note("repay %s", *ev)
			return nil
		}
		paid, tipped, ship := r.Event("Paid").UndoneBy(repay), r.Event("Tipped").UndoneBy(repay), r.Step("Ship")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (_ string, err error) {
			// The step starts while the first select is open, so the select's rollback is registered out of order.
			shipped := runtime.Go(ctx, func(ctx runtime.Context) (string, error) {
				if err := runtime.Sleep(ctx, time.Millisecond); err != nil {
					return "", err
				}
				return ship.Run(ctx)
			})
			return "", runtime.Scope(ctx, func(ctx runtime.Context) (err error) {
				for got := []string{}; err == nil; {
					err = runtime.Select(ctx, noting(paid, &got), noting(tipped, &got))
				}
				_, _ = shipped.Get(runtime.WithoutCancel(ctx))
				return err
			})
		})
		r.Worker()
		id := wf.Start()
		r.AwaitEvent(id, "step_completed Ship")
		r.Must(r.Client().Send(r.Ctx, id, "Paid", "5 euros"))
		r.AwaitEvent(id, "wait_completed Paid")
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		r.WantCalls("Ship", "undo Paid", "repay 5 euros", "undo Ship")
	})
}

func TestSelectWithNoCaseMakesTheInstanceStuck(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { return "", runtime.Select(ctx, runtime.Case{}) })
		r.Worker()
		r.WantError(r.AwaitStatus(wf.Start(), runtime.StatusStuck).Err, nil, "select_test.go", "at least one case")
	})
}

type settlement struct {
	Payment int
	Cents   int
}

// settlementEvent declares an event that is keyed by its payment, and must not have a negative amount.
func settlementEvent(r *rig.Rig) *gen.Event {
	e := r.Event("Settled")
	e.Type, e.Key = reflect.TypeFor[settlement](), "Payment"
	e.Validate = gen.NewValidator(func(ev any) error {
		if ev.(settlement).Cents < 0 {
			return errors.New("the amount is negative")
		}
		return nil
	})
	return &e.Event
}

// awaitSettlements returns a function that waits for n payments side by side, and returns their amounts.
func awaitSettlements(settled *gen.Event, n int) func(runtime.Context, string) (string, error) {
	return func(ctx runtime.Context, _ string) (string, error) {
		payments := make([]int, n)
		for i := range payments {
			payments[i] = i + 1
		}
		amounts, err := runtime.Map(ctx, payments, 0, func(ctx runtime.Context, payment int) (int, error) {
			ev, err := gen.WaitKey[settlement](ctx, settled, payment, nil)
			return ev.Cents, err
		})
		return fmt.Sprint(amounts), err
	}
}

func TestKeyedWaitsTakeTheirOwnEventsInAnyOrder(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		id := r.Workflow("W", awaitSettlements(settlementEvent(r), 3)).Start()
		r.Must(r.Client().Send(r.Ctx, id, "Settled", settlement{3, 30}))
		r.Worker()
		for _, ev := range []any{settlement{9, 90}, map[string]int{"Payment": 1, "Cents": 10}, settlement{2, 20}} {
			r.Must(r.Client().Send(r.Ctx, id, "Settled", ev))
		}
		if got := r.Result(id); got != "[10 20 30]" || count(rig.Lines(r.History(id)), "event_unread") != 1 {
			t.Errorf("the amounts are %s, and the history is %q", got, rig.Lines(r.History(id)))
		}
	})
}

func TestInvalidEventNeverReachesTheWorkflow(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		settled := settlementEvent(r)
		id := r.Workflow("W", awaitSettlements(settled, 1)).Start()
		err := gen.Get[string](r.Client(), id).Send(r.Ctx, settled, settlement{1, -1}, nil)
		r.WantError(err, runtime.ErrInvalid, "Settled", "the amount is negative")

		r.Must(r.Client().Send(r.Ctx, id, "Settled", settlement{1, -2})) // this client does not have the code
		r.Worker()
		r.WantError(r.Client().Send(r.Ctx, id, "Settled", settlement{1, -3}), runtime.ErrInvalid, "the amount is negative")
		r.Must(r.Client().Send(r.Ctx, id, "Settled", settlement{1, 3}))
		if got := r.Result(id); got != "[3]" || count(rig.Lines(r.History(id)), "event_rejected") != 1 {
			t.Errorf("the amounts are %s, and the history is %q", got, rig.Lines(r.History(id)))
		}
	})
}

func TestCheckThatADeploymentAddsAppliesToUnreadEvents(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		settled, ready := settlementEvent(r), r.Event("Ready")
		validate := settled.Validate
		settled.Validate = nil
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			if _, err := ready.Wait(ctx); err != nil {
				return "", err
			}
			return awaitSettlements(settled, 1)(ctx, "")
		})
		old := r.Worker()
		id := wf.Start()
		r.Must(r.Client().Send(r.Ctx, id, "Settled", settlement{1, -1}))
		r.AwaitEvent(id, "event_received")
		old.Stop()

		settled.Validate = validate
		r.Worker()
		r.Must(r.Client().Send(r.Ctx, id, "Ready", ""))
		r.Must(r.Client().Send(r.Ctx, id, "Settled", settlement{1, 3}))
		if got := r.Result(id); got != "[3]" {
			t.Errorf("the amounts are %s", got)
		}
	})
}

func TestCheckThatADeploymentAddsLeavesAloneAKeyedEventThatWasTaken(t *testing.T) {
	checks := map[string]func(any) error{"fails": func(any) error { return errors.New("no") }, "panics": func(any) error { panic("no") }}
	for name, check := range checks {
		t.Run(name, func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				settled, ready := settlementEvent(r), r.Event("Ready")
				wf := r.Workflow("W", func(ctx runtime.Context, _ string) (chosen string, err error) {
					payment := func(key int) runtime.Case {
						return gen.OnKey(settled, key, func(ctx runtime.Context, _ settlement) error {
							chosen = fmt.Sprint("payment ", key)
							_, err := ready.Wait(ctx)
							return err
						})
					}
					err = runtime.Select(ctx, payment(1), payment(2))
					return chosen, err
				})
				old := r.Worker()
				id := wf.Start()
				r.Must(r.Client().Send(r.Ctx, id, "Settled", settlement{2, 20}))
				r.AwaitEvent(id, "wait_started Ready")
				old.Stop()

				settled.Validate = gen.NewValidator(check)
				r.Worker()
				r.Must(r.Client().Send(r.Ctx, id, "Ready", ""))
				if got := r.Result(id); got != "payment 2" {
					t.Errorf("the select has chosen %q", got)
				}
			})
		})
	}
}

func TestCheckThatPanicsMakesTheInstanceStuckAndKeepsTheEvent(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		settled := settlementEvent(r)
		settled.Validate = gen.NewValidator(func(any) error { panic("a bug") })
		id := r.Workflow("W", awaitSettlements(settled, 1)).Start()
		r.Must(r.Client().Send(r.Ctx, id, "Settled", settlement{1, 3}))
		broken := r.Worker()
		r.WantError(r.AwaitStatus(id, runtime.StatusStuck).Err, nil, "validates the event Settled", "a bug")
		broken.Stop()

		settled.Validate = nil
		r.Worker()
		if got := r.Result(id); got != "[3]" {
			t.Errorf("the amounts are %s", got)
		}
	})
}
