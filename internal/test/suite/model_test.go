package suite

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

var (
	modelSeeds = flag.Uint64("model.seeds", 200, "how many random workflows to check against the model of rollback")
	modelFirst = flag.Uint64("model.first", 0, "the first of their seeds")
)

// modelBatch is how many programs share a worker.
const modelBatch = 50

// runPrograms runs the programs of some seeds side by side, to their ends.
func runPrograms(r *rig.Rig, first, count uint64, s sabotage) (programs []*program) {
	for seed := range count {
		programs = append(programs, newProgram(first+seed))
	}
	in := newInterpreter(r, programs, s)
	client := r.Worker().Client()
	var wg sync.WaitGroup
	for _, p := range programs {
		wg.Go(func() {
			id, err := client.Start(r.Ctx, in.byOrder[p.root.parallel].Name, p.root.id)
			if err == nil && p.cancelIn > 0 {
				time.Sleep(p.cancelIn)
				if p.mark(&p.cancelled); errors.Is(client.Cancel(r.Ctx, id), runtime.ErrFinished) {
					p.cancelled = 0
				}
			}
			if err == nil {
				err = client.Result(r.Ctx, id, nil)
			}
			_, failed := errors.AsType[*runtime.WorkflowError](err)
			if p.mark(&p.root.returned); err != nil && !failed || failed != (p.root.bodyErr > 0 || p.cancelled > 0) {
				r.T.Errorf("the result of %s is %v", p.root.id, err)
			}
		})
	}
	wg.Wait()
	time.Sleep(time.Minute) // for any rollback that should not come
	return programs
}

func TestRandomNestsRollBackAsTheModelSays(t *testing.T) {
	t.Parallel()
	for first, end := *modelFirst, *modelFirst+*modelSeeds; first < end; first += modelBatch {
		t.Run(fmt.Sprint(first), func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				for i, p := range runPrograms(r, first, min(modelBatch, end-first), faithful) {
					if found := p.violations(); found != nil {
						var outline strings.Builder
						p.root.outline(&outline, "")
						t.Errorf("-model.first=%d -model.seeds=1:\n%s\n%s", first+uint64(i), strings.Join(found, "\n"), &outline)
					}
				}
			})
		})
	}
}

func TestModelCatchesBrokenRollbacks(t *testing.T) {
	t.Parallel()
	for s, complaint := range map[sabotage]string{
		dropsCommits:     "should stand",
		commitsEveryStep: "never undone",
		dropsScopes:      "returned before",
		alwaysParallel:   "out of order",
		neverParallel:    "side by side",
		undoesTwice:      "more than once",
	} {
		t.Run(string(s), func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				var found []string
				for _, p := range runPrograms(r, 0, 25, s) {
					found = append(found, p.violations()...)
				}
				if !slices.ContainsFunc(found, func(v string) bool { return strings.Contains(v, complaint) }) {
					t.Errorf("the model did not say %q, only %q", complaint, found)
				}
			})
		})
	}
}
