package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
)

const day = 24 * time.Hour

func Example() {
	main()
	// Output:
	// order of strap
	//   shipped as TO-OSLO
	//   what stands: book a pickup, buy a label, charge $20, reserve strap
	// order of camera and lens
	//   shipped as TO-OSLO
	//   what stands: ask for a review, book a pickup, buy a label, charge $2400, reserve camera, reserve lens
	// order of camera and lens
	//   the order was rejected by dana; rollback complete
	//   what stands: ask for a review
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, env *sagatest.Env, world *services, o Order) CheckoutInstance {
	t.Helper()
	world.register(env.Worker())
	order, err := NewCheckoutClient(env.Client()).Start(t.Context(), o, runtime.WithID("order-1"))
	must(t, err)
	return order
}

func wantFailure(t *testing.T, order CheckoutInstance, cause error, world *services, standing ...string) {
	t.Helper()
	if _, err := order.Result(t.Context()); !errors.Is(err, cause) {
		t.Errorf("got %v, want %v", err, cause)
	}
	if got := world.Standing(); !slices.Equal(got, standing) {
		t.Errorf("what stands is %q, want %q", got, standing)
	}
}

func TestOrderApprovedAfterTwoDaysIsShipped(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		order := start(t, env, &services{}, dear)

		time.Sleep(2 * day)
		now, err := order.Describe(t.Context())
		must(t, err)
		if stage := string(now.Published["stage"]); now.Status != runtime.StatusWaiting || stage != `"in review"` {
			t.Fatalf("the order is %s, at the stage %s", now.Status, stage)
		}

		must(t, order.SendReview(t.Context(), Review{Approved: true, By: "dana"}))
		if tracking, err := order.Result(t.Context()); err != nil || tracking != "TO-OSLO" {
			t.Errorf("got %q, %v", tracking, err)
		}
	})
}

func TestOrderThatNobodyReviewsIsUndoneAfterThreeDays(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		world, began := &services{}, time.Now()
		order := start(t, env, world, dear)
		wantFailure(t, order, runtime.ErrWaitTimeout, world, "ask for a review")
		if took := time.Since(began); took.Round(time.Minute) != 3*day {
			t.Errorf("it waited %s", took)
		}
		if err := order.SendReview(t.Context(), Review{Approved: true}); !errors.Is(err, runtime.ErrFinished) {
			t.Errorf("a late review: got %v, want %v", err, runtime.ErrFinished)
		}
	})
}

func TestOrderCancelledInReviewIsUndone(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		world := &services{}
		order := start(t, env, world, dear)
		time.Sleep(day)
		must(t, order.Cancel(t.Context()))
		wantFailure(t, order, runtime.ErrCancelled, world, "ask for a review")
	})
}

func TestSoldOutItemReleasesTheOthersAndChargesNothing(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		world := &services{soldOut: "camera"}
		wantFailure(t, start(t, env, world, dear), errSoldOut, world)
		if got, want := world.Log(), []string{"reserve lens", "undo reserve lens"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestFailedShippingIsUndoneBeforeItsParent(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		world := &services{noVans: true}
		wantFailure(t, start(t, env, world, cheap), errNoPickup, world)
		want := []string{"reserve strap", "charge $20", "buy a label", "undo buy a label", "undo charge $20", "undo reserve strap"}
		if got := world.Log(); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

var record = flag.Bool("record", false, "replace the exported histories in testdata")

func TestFreshExportsReplay(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		export := func(name string) {
			time.Sleep(day)
			exported, err := env.Admin().Export(t.Context(), "order-1")
			must(t, err)
			must(t, sagatest.Replay(exported, func(w *runtime.Worker) { RegisterCheckout(w, nil) }))
			if *record {
				must(t, os.WriteFile(filepath.Join("testdata", name), exported, 0o666))
			}
		}
		order := start(t, env, &services{}, dear)
		export("in_review.json")
		must(t, order.SendReview(t.Context(), Review{Approved: true, By: "dana"}))
		export("shipped.json")
	})
}

// This fails if Checkout is changed in a way that would leave orders like these stuck.
func TestStoredHistoriesReplay(t *testing.T) {
	for _, name := range []string{"testdata/in_review.json", "testdata/shipped.json"} {
		exported, err := os.ReadFile(name)
		must(t, err)
		if err := sagatest.Replay(exported, func(w *runtime.Worker) { RegisterCheckout(w, nil) }); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOrderIsWholeOrLeavesNothingUnderEveryFault(t *testing.T) {
	sagatest.Explore(t, func(t *testing.T, env *sagatest.Env) func() error {
		world := &services{}
		order := start(t, env, world, dear)
		time.Sleep(day)
		_ = order.SendReview(t.Context(), Review{Approved: true}) // the order may have failed by now
		_, err := order.Result(t.Context())
		return func() error {
			// Neither a review nor a pickup can be taken back.
			standing := slices.DeleteFunc(world.Standing(), func(e string) bool { return e == "ask for a review" || e == "book a pickup" })
			var want []string
			if err == nil {
				want = []string{"buy a label", "charge $2400", "reserve camera", "reserve lens"}
			}
			if !slices.Equal(standing, want) {
				return fmt.Errorf("the result is %w, and what stands is %q", err, standing)
			}
			return nil
		}
	}, sagatest.AllFaults(), sagatest.MaxFaults(1))
}
