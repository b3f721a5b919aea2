package suite

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

// numbersCalls returns a build of a workflow that answers each of the named calls with the next number, and continues as new
// after every fifth.
func numbersCalls(names ...string) func(*runtime.Worker) {
	wf := &gen.Workflow{Name: "W", Package: "example.com/shop"}
	for _, name := range names {
		wf.Events = append(wf.Events, &gen.Event{Name: name, Type: reflect.TypeFor[string](), Reply: reflect.TypeFor[int]()})
	}
	return func(w *runtime.Worker) {
		gen.Register(w, wf, func(ctx runtime.Context, last int) (_ int, err error) {
			var cases []runtime.Case
			for _, e := range wf.Events {
				cases = append(cases, gen.OnCall(e, func(ctx runtime.Context, _ string) (int, error) {
					if err := runtime.Sleep(ctx, time.Second); err != nil {
						return 0, err
					}
					if last++; last%5 == 0 {
						return last, gen.Continue(ctx, wf, last)
					}
					return last, nil
				}))
			}
			for err == nil {
				err = runtime.Select(ctx, cases...)
			}
			return 0, err
		})
	}
}

func TestCallsAreAnsweredOnceThroughARollingDeploymentThatIsTakenBackAndTriedAgain(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		oldBuild, newBuild := numbersCalls("Add"), numbersCalls("Add", "Remove")
		older := r.WorkerWith(oldBuild)
		remote := runtime.NewClient(r.Store())
		id, err := remote.Start(r.Ctx, "W", 0)
		r.Must(err)
		call := func(name string, i int) (number int, err error) {
			err = remote.Send(r.Ctx, id, name, "", runtime.WithReply(&number), runtime.WithID(fmt.Sprint(i)))
			return number, err
		}
		_, err = call("Remove", 1)
		r.WantError(err, runtime.ErrInvalid, "it takes Add")

		newer := r.WorkerWith(newBuild)
		names, numbers, errs := []string{"Add", "Remove"}, make([]int, 24), make([]error, 24)
		var callers sync.WaitGroup
		for i := range numbers {
			callers.Go(func() { numbers[i], errs[i] = call(names[i%2], i) })
		}
		time.Sleep(7500 * time.Millisecond)
		newer.Crash()
		r.AwaitStatus(id, runtime.StatusStuck)
		r.WorkerWith(newBuild)
		older.Stop()
		callers.Wait()

		for i, first := range numbers {
			if again, err := call(names[i%2], i); errs[i] != nil || err != nil || again != first {
				t.Errorf("call %d got %d and %v, and its repeat %d and %v", i, first, errs[i], again, err)
			}
		}
		if slices.Sort(numbers); numbers[0] != 1 || numbers[23] != 24 || len(slices.Compact(numbers)) != 24 {
			t.Errorf("the calls got the numbers %v", numbers)
		}
	})
}

func TestCallThatHasBegunWaitsForABuildThatCanAnswerIt(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		add := &gen.Event{Name: "Add", Type: reflect.TypeFor[string]()}
		withoutReply := func(w *runtime.Worker) {
			wf := &gen.Workflow{Name: "W", Package: "example.com/shop", Events: []*gen.Event{add}}
			gen.Register(w, wf, func(ctx runtime.Context, _ int) (int, error) {
				return 0, runtime.Select(ctx, gen.On(add, func(ctx runtime.Context, _ string) error { return runtime.Sleep(ctx, time.Second) }))
			})
		}
		first := r.WorkerWith(numbersCalls("Add"))
		remote := runtime.NewClient(r.Store())
		id, err := remote.Start(r.Ctx, "W", 0)
		r.Must(err)
		number, answered := 0, make(chan error, 1)
		go func() { answered <- remote.Send(r.Ctx, id, "Add", "", runtime.WithReply(&number)) }()
		r.AwaitEvent(id, "wait_completed Add")
		first.Stop()

		second := r.WorkerWith(withoutReply)
		r.WantError(r.AwaitStatus(id, runtime.StatusStuck).Err, nil, "Add", "reply=")
		second.Stop()
		r.WorkerWith(numbersCalls("Add"))
		if err := <-answered; err != nil || number != 1 {
			t.Errorf("the call got %d, %v", number, err)
		}
	})
}
