package sim

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/history"
)

var (
	first   = flag.Uint64("sim.first", 1, "the first seed")
	seeds   = flag.Uint64("sim.seeds", 100, "how many seeds to run")
	tracing = flag.Bool("sim.trace", false, "print all that happens")
)

// enough seeds reach every situation.
const enough = 2500

// runSeed runs a seed as a subtest, so that a panic in the engine shows which one it was.
func runSeed(t *testing.T, seed uint64) (r *record) {
	r = &record{}
	t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
		if r = simulate(t, seed); *tracing {
			t.Log("\n" + r.trace())
		}
		if r.halted() {
			t.Errorf("%s\nfor the trace: scripts/simulate --seed %d", r.violation, seed)
		}
	})
	return r
}

func TestEveryEffectEndsKeptOrUndone(t *testing.T) {
	reached, failures := map[string]int{}, 0
	for seed := *first; seed < *first+*seeds && failures < 20; seed++ {
		r := runSeed(t, seed)
		for what := range r.reached {
			reached[what]++
		}
		if r.halted() {
			failures++
		}
	}
	if *seeds < enough || t.Failed() {
		return
	}
	for _, what := range slices.Sorted(maps.Keys(reached)) {
		t.Logf("%9d seeds: %s", reached[what], what)
	}
	for _, what := range situations() {
		if reached[what] == 0 {
			t.Errorf("no seed has reached %s", what)
		}
	}
}

// situations lists what a simulation that is worth anything comes across.
func situations() []string {
	all := []string{
		fencedTaken, fencedDeleted, fencedReused, repeated, yielded, staleBody, overtaking, lateOutput, resumedBody, repeatedBody, capReached, rateReached, madeUp, overlapped,
		closeRace, slowSave, throttled, convicted,
		futureChosen, cancelledCall, awaitedTurn, loserUndone, winnerCommits, stateCarried, labelsReplaced,
		callUndone, callHandedOver, callAcrossCode, callCarried, callContinues, callAfterCancel, callOverruled, callsSideBySide,
		heardAgain, heardRejection, heardFailure, heardEnd, callerGivesUp, callerCrashes, calledResident, calledParked, directRefused, stateRead,
		startedBySend, keyPassedOver, selectChooses, rejectedLater, sendHandedOver, sendRefused, sendOvertaken,
		fellSilent, keptAlive, cutOff, noTimeToRetry, deadlineExcused, keptOut, pollHandedOver,
		reusedByStart, reusedBySend, reusedByChild, reuseRepeated, heardEarlier, keyedChild, keyChanged,
		claimedAfterOrder, reportRefused, offerDropped, ownerReplaced, undoUnneeded, movedToQueue, remoteOvertaking,
		remoteLateOutput, waitedLong, heldAfterLosses,
		movePending, movedWithOffer, movedAfterEnd, leftToOpen, referred, referralHelped, referralFailed,
	}
	for _, outcome := range []history.OfferOutcome{
		history.Returned, history.TimedOut, history.FellSilent, history.Lost, history.NotBegun, history.HandedBack, history.Unfit,
	} {
		all = append(all, reportOf(outcome))
	}
	for _, f := range slices.Concat(callFaults, processFaults) {
		all = append(all, string(f))
	}
	for kind := range history.Kind(255) {
		// attempt_reported is only ever a message, Go code has no states or compensations, and no operator here orders an undo or sets a pace.
		absent := []history.Kind{
			history.AttemptReported, history.StateEntered, history.StateExited, history.OrderPassed,
			history.UndoOrdered, history.EffectSkipped, history.OrderRefused, history.OrderPaced,
		}
		if !strings.HasPrefix(kind.String(), "kind_") && !slices.Contains(absent, kind) {
			all = append(all, kind.String())
		}
	}
	return all
}

func TestSeedGivesTheSameTraceTwice(t *testing.T) {
	for seed := *first; seed < *first+*seeds/10; seed++ {
		lines := func() []string { return strings.Split(runSeed(t, seed).trace()+"the end", "\n") }
		a := lines()
		for i, line := range lines() {
			if a[i] != line {
				t.Errorf("seed %d: the traces part at line %d:\n%s\n%s", seed, i+1, a[i], line)
				break
			}
		}
	}
}
