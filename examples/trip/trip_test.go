package main

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
)

const (
	coolingOff = 24 * time.Hour
	refunded   = "mail: you were refunded"
)

var wholeTrip = []string{"car", "charge $900", "flight from Rome", "flight to Rome", "room at the Plaza", "tickets"}

func Example() {
	main()
	// Output:
	// the Grand is overbooked, so the Plaza is next
	//   booked, at the Plaza
	//   what stands: [car, charge $900, flight from Rome, flight to Rome, room at the Plaza, tickets]
	// the traveller cancels while cooling off
	//   cancelled: saga: cancelled
	//   what stands: [mail: you were refunded]
	// there is no hotel, and the refund fails
	//   errored: no hotel has a room
	//   the rollback of Agency.Charge failed: the merchant account is frozen
	//   what stands: [charge $900]
	// an operator has the account thawed, and retries the rollback
	//   errored: no hotel has a room
	//   what stands: []
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// book starts a trip in a world where each hold and each release takes a second.
func book(t *testing.T, env *sagatest.Env, hotels ...string) (BookInstance, *services) {
	t.Helper()
	world := &services{latency: time.Second}
	RegisterBook(env.Worker(), world)
	trip, err := NewBookClient(env.Client()).Start(t.Context(), Trip{City: "Rome", Hotels: hotels, Cents: 90_000, CoolingOff: coolingOff})
	must(t, err)
	return trip, world
}

// wantEnd returns how the instance's rollback ended.
func wantEnd(t *testing.T, trip BookInstance, cause error, world *services, standing ...string) *runtime.RollbackResult {
	t.Helper()
	if _, err := trip.Result(t.Context()); !errors.Is(err, cause) {
		t.Errorf("got %v, want %v", err, cause)
	}
	if got := world.Standing(); !slices.Equal(got, standing) {
		t.Errorf("what stands is %q, want %q", got, standing)
	}
	end, err := trip.Describe(t.Context())
	must(t, err)
	return end.Rollback
}

func wantInOrder(t *testing.T, world *services, effects ...string) {
	t.Helper()
	got := slices.DeleteFunc(world.Log(), func(e string) bool { return !slices.Contains(effects, e) })
	if !slices.Equal(got, effects) {
		t.Errorf("got %q, want %q", got, effects)
	}
}

func TestFirstHotelIsReleasedBeforeTheSecondIsHeld(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		trip, world := book(t, env, "Grand", "Plaza")
		wantEnd(t, trip, nil, world, wholeTrip...)
		wantInOrder(t, world, "room at the Grand", "undo room at the Grand", "room at the Plaza")
	})
}

func TestTravellerIsToldAfterTheRefund(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		trip, world := book(t, env, "Grand")
		wantEnd(t, trip, ErrNoHotel, world, refunded)
		wantInOrder(t, world, "undo car", "undo charge $900", refunded)
	})
}

func TestCancelUndoesSideBySideWhatWasHeldSideBySide(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		trip, world := book(t, env, "Plaza")
		time.Sleep(time.Hour)
		cancelled := time.Now()
		must(t, trip.Cancel(t.Context()))
		wantEnd(t, trip, runtime.ErrCancelled, world, refunded)
		wantInOrder(t, world, "undo flight from Rome", "undo flight to Rome", "undo charge $900", refunded)
		if took := time.Since(cancelled).Round(time.Second); took != 2*time.Second {
			t.Errorf("four releases took %s of virtual time, want only that of the two flights", took)
		}
	})
}

func TestCancelWhileHoldsAreUnderWayUndoesThemToo(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		trip, world := book(t, env, "Grand", "Plaza")
		time.Sleep(time.Second / 2)
		must(t, trip.Cancel(t.Context()))
		wantEnd(t, trip, runtime.ErrCancelled, world, refunded)
		wantInOrder(t, world, "car", "undo car", "undo charge $900", refunded)
	})
}

func TestCancelPastThePointOfNoReturnUndoesNothing(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		trip, world := book(t, env, "Plaza")
		time.Sleep(2*time.Second + coolingOff + time.Second/2) // the tickets are being issued
		must(t, trip.Cancel(t.Context()))
		if rollback := wantEnd(t, trip, runtime.ErrCancelled, world, wholeTrip...); rollback != nil {
			t.Errorf("there was a rollback: %+v", rollback)
		}
	})
}

// The workflow's function ends with the failed rollback and never runs again, so no mail follows the operator's retry.
func TestOperatorRetriesAFailedRefund(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		trip, world := book(t, env, "Grand")
		world.frozen.Store(true)
		if r := wantEnd(t, trip, ErrNoHotel, world, "charge $900"); r == nil || r.Step != "Agency.Charge" || !errors.Is(r.Err, errFrozen) {
			t.Fatalf("the rollback ended as %+v", r)
		}

		world.frozen.Store(false)
		must(t, env.Admin().RetryRollback(t.Context(), trip.ID()))
		if r := wantEnd(t, trip, ErrNoHotel, world); r == nil || r.Outcome != runtime.OutcomeComplete {
			t.Errorf("the retried rollback ended as %+v", r)
		}
	})
}

func TestTripIsWholeOrLeavesNothingUnderEveryFault(t *testing.T) {
	sagatest.Explore(t, func(t *testing.T, env *sagatest.Env) func() error {
		_, world := book(t, env, "Plaza")
		return func() error {
			standing := slices.DeleteFunc(world.Standing(), func(effect string) bool { return effect == refunded })
			if len(standing) > 0 && !slices.Equal(world.Standing(), wholeTrip) {
				return fmt.Errorf("what stands is %q", world.Standing())
			}
			return nil
		}
	}, sagatest.MaxFaults(1))
}
