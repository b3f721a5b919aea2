package ledger

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

var (
	seeds = flag.Uint64("ledger.seeds", 40, "how many random programs the operator acts on")
	first = flag.Uint64("ledger.first", 0, "the first of their seeds")
)

// playAll plays each seed with and without eviction, and calls done with one world at a time.
func playAll(t *testing.T, first, count uint64, s sabotage, done func(t *testing.T, w *world)) {
	var mu sync.Mutex
	t.Run("seed", func(t *testing.T) {
		for seed := first; seed < first+count; seed++ {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
					w := newWorld(r, seed, s)
					w.play()
					mu.Lock()
					defer mu.Unlock()
					w.locked(func() { done(t, w) })
				})
			})
		}
	})
}

func TestEffectsAgreeWithWhatTheHandlersDid(t *testing.T) {
	seen := map[string]int{}
	playAll(t, *first, *seeds, sabotage{}, func(t *testing.T, w *world) {
		for what, n := range w.seen {
			seen[what] += n
		}
		if len(w.complaints) > 0 {
			var outline strings.Builder
			w.program.nodes[0].outline(&outline, "")
			t.Errorf("%s\n%s%s", w.complaints[0], &outline, strings.Join(w.trace, "\n"))
		}
	})
	t.Log(seen)
	states := []string{"kept", "committed", "undoing", "undone", "skipped", "undo_failed", "left"}
	for _, what := range slices.Concat(liveActions, endActions, mendActions, states) {
		if seen[what] == 0 && *seeds >= 40 {
			t.Errorf("no seed has come to %s", what)
		}
	}
}

func TestRulesCatchPlantedFaults(t *testing.T) {
	type states = map[runtime.EffectState]runtime.EffectState
	for complaint, s := range map[string]sabotage{
		"no rollback has undone it":    {shows: states{runtime.EffectLeft: runtime.EffectUndone}},
		"its rollback has run":         {shows: states{runtime.EffectUndone: runtime.EffectKept}},
		"was accepted unforced":        {forces: true},
		"though the operator had seen": {dropsRevision: true},
	} {
		t.Run(complaint, func(t *testing.T) {
			isCaught := false
			for seed := uint64(0); seed < 200 && !isCaught; seed++ {
				playAll(t, seed, 1, s, func(_ *testing.T, w *world) {
					isCaught = isCaught || slices.ContainsFunc(w.complaints, func(c string) bool { return strings.Contains(c, complaint) })
				})
			}
			if !isCaught {
				t.Error("the rules have not noticed")
			}
		})
	}
}
