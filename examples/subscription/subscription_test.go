package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
)

const day = 24 * time.Hour

func Example() {
	main()
	// Output:
	// charged 2020-01-31 $9
	// charged 2020-02-29 $9
	// charged 2020-03-31 $9
	// charged 2020-04-30 $9
	// charged 2020-05-31 $9
	// charged 2020-06-30 $9
	// charged 2020-07-31 $9
	// charged 2020-08-31 $9
	// charged 2020-09-30 $9
	// charged 2020-10-31 $9
	// charged 2020-11-30 $9
	// charged 2020-12-31 $9
	// charged 2021-01-31 $9
	// charged 2021-02-28 $9
	// complete after 14 months, in 2 runs
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// month returns the start of the nth month of virtual time, which begins with the year 2000.
func month(n int) time.Time { return time.Date(2000, time.Month(n), 1, 0, 0, 0, 0, time.UTC) }

func subscribe(t *testing.T, env *sagatest.Env, world *services, months int) SubscribeInstance {
	t.Helper()
	RegisterSubscribe(env.Worker(), world)
	s, err := NewSubscribeClient(env.Client()).Start(t.Context(), Subscription{Since: month(1), Months: months, Cents: 900})
	must(t, err)
	return s
}

func wantEnd(t *testing.T, s SubscribeInstance, cause error, world *services, charges ...string) {
	t.Helper()
	if err := s.Result(t.Context()); !errors.Is(err, cause) {
		t.Errorf("got %v, want %v", err, cause)
	}
	if got := world.card.Log(); !slices.Equal(got, charges) {
		t.Errorf("the card saw %q, want %q", got, charges)
	}
}

func TestTenYearsAreBilledMonthByMonth(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		world := &services{}
		s := subscribe(t, env, world, 120)
		var want []string
		for n := 1; n <= 120; n++ {
			time.Sleep(time.Until(month(n).Add(-time.Minute)))
			if got := len(world.card.Log()); n > 1 && got != n-1 {
				t.Fatalf("%d charges just before month %d", got, n)
			}
			want = append(want, month(n).Format(time.DateOnly)+" $9")
		}
		wantEnd(t, s, nil, world, want...)
		end, err := s.Describe(t.Context())
		must(t, err)
		if billed := string(end.Published["billed"]); end.Run != 10 || billed != "120" {
			t.Errorf("it ended in run %d, with %s months billed", end.Run, billed)
		}
	})
}

func TestNewPriceHoldsFromTheNextMonthAndIntoTheNextRun(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		world := &services{}
		s := subscribe(t, env, world, 13)
		time.Sleep(time.Until(month(11).Add(day)))
		must(t, s.SendPriceChange(t.Context(), PriceChange{Cents: 1200}))
		must(t, s.Result(t.Context()))
		if got, want := world.card.Log()[10:], []string{"2000-11-01 $9", "2000-12-01 $12", "2001-01-01 $12"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestCancellingRefundsNoDeliveredMonth(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		world := &services{}
		s := subscribe(t, env, world, 120)
		time.Sleep(45 * day)
		must(t, s.Cancel(t.Context()))
		wantEnd(t, s, runtime.ErrCancelled, world, "2000-01-01 $9", "2000-02-01 $9")
	})
}

func TestOnlyTheMonthThatWasNotDeliveredIsRefunded(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		world := &services{outageForMonth: month(2)}
		wantEnd(t, subscribe(t, env, world, 120), errOutage, world, "2000-01-01 $9", "2000-02-01 $9", "undo 2000-02-01 $9")
	})
}

func TestDeclinedCardGetsThreeDays(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		world := &services{declinedFrom: month(2), declinedUntil: month(2).Add(3*day - time.Hour)}
		wantEnd(t, subscribe(t, env, world, 2), nil, world, "2000-01-01 $9", "2000-02-01 $9")
	})
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		world := &services{declinedFrom: month(2), declinedUntil: month(2).Add(3*day + time.Hour)}
		wantEnd(t, subscribe(t, env, world, 2), errDeclined, world, "2000-01-01 $9")
	})
}

func TestEachBilledMonthIsChargedOnceUnderEveryFault(t *testing.T) {
	sagatest.Explore(t, func(t *testing.T, env *sagatest.Env) func() error {
		world := &services{}
		s := subscribe(t, env, world, 2)
		return func() error {
			end, err := s.Describe(t.Context())
			billed := cmp.Or(string(end.Published["billed"]), "0")
			if charges := world.card.Standing(); strconv.Itoa(len(charges)) != billed {
				return fmt.Errorf("%s months were billed, and the charges are %q", billed, charges)
			}
			return err
		}
	})
}
