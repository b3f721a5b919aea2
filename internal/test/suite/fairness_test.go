package suite

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/codec"
)

func startMany(wf *rig.Workflow, n int) (ids []string) {
	for range n {
		ids = append(ids, wf.Start())
	}
	return ids
}

func startWith(r *rig.Rig, wf *rig.Workflow, input string) string {
	id, err := r.Client().Start(r.Ctx, wf.Name, input)
	r.Must(err)
	return id
}

// within fails the test if f takes longer than limit, in virtual time.
func within(t *testing.T, limit time.Duration, what string, f func()) {
	t.Helper()
	began := time.Now()
	if f(); time.Since(began) > limit {
		t.Errorf("%s took %s", what, time.Since(began))
	}
}

// hogs are the ways in which a backlog of jobs, with a step named Mail, fills a worker.
var hogs = map[string][]runtime.WorkerOption{
	"instances":        {runtime.WithMaxInstances(10)},
	"attempts":         {runtime.WithMaxInstances(100), runtime.WithMaxRunningAttempts(10)},
	"step rate":        {runtime.WithMaxInstances(100), runtime.WithStepRate("Mail", 10, time.Second)},
	"step concurrency": {runtime.WithMaxInstances(100), runtime.WithStepConcurrency("Mail", 10)},
}

func TestBacklogHoldsUpNeitherARefundNorASagaInFlightNorAnotherWorkflow(t *testing.T) {
	for name, options := range hogs {
		t.Run(name, func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				debit, mail := r.Step("Debit"), working(r.Plain("Mail"), time.Second)
				// The sagas are of the jobs' own workflow, and need the jobs' step.
				jobs := r.Workflow("Jobs", func(ctx runtime.Context, in string) (string, error) {
					if sleep, err := time.ParseDuration(in); err == nil {
						_, err := debit.Run(ctx)
						if err = errors.Join(err, runtime.Sleep(ctx, sleep)); err != nil {
							return "", err
						}
					}
					return mail.Run(ctx)
				})
				other := sequence(r, "Other", r.Plain("Quick"))
				r.Worker(options...)
				inFlight, cancelled := startWith(r, jobs, "5s"), startWith(r, jobs, "1h")
				r.AwaitCall("Debit", 2)
				backlog := startMany(jobs, 400)

				within(t, 9*time.Second, "the saga in flight", func() { r.Result(inFlight) })
				within(t, 2*time.Second, "the refund", func() {
					r.Must(r.Client().Cancel(r.Ctx, cancelled))
					r.AwaitFailure(cancelled)
				})
				within(t, 2*time.Second, "another workflow", func() { r.Result(other.Start()) })
				within(t, 40*time.Second, "the backlog, at ten a second,", func() {
					for _, id := range backlog {
						r.Result(id)
					}
				})
			})
		})
	}
}

func TestSagaThatIsNextInLineKeepsItsPlaceWhileABacklogWaits(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		debit, mail := r.Step("Debit"), working(r.Plain("Mail"), 4*time.Second)
		jobs := r.Workflow("Jobs", func(ctx runtime.Context, in string) (string, error) {
			if in == "saga" {
				_, err := debit.Run(ctx)
				if err = errors.Join(err, runtime.Sleep(ctx, 4500*time.Millisecond)); err != nil {
					return "", err
				}
			}
			return mail.Run(ctx)
		})
		r.Worker(hogs["attempts"]...)
		saga := startWith(r, jobs, "saga")
		r.AwaitCall("Debit", 1)
		startMany(jobs, 1500)

		// The first slots to come free after its sleep do so at 8 seconds.
		within(t, 12*time.Second, "the saga", func() { r.Result(saga) })
	})
}

func TestLongStepsThatFillAWorkerLeaveRoomForRefundsAndOtherWorkflows(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		gate, approval := r.Gate(), r.Event("Approval")
		debit, jobs := r.Step("Debit"), sequence(r, "Jobs", r.Plain("Long").WaitsAt(gate))
		saga := r.Workflow("Saga", func(ctx runtime.Context, _ string) (string, error) {
			if _, err := debit.Run(ctx); err != nil {
				return "", err
			}
			return approval.Wait(ctx)
		})
		startMany(jobs, 34)
		r.Worker(runtime.WithMaxInstances(32))
		r.AwaitCall("Long", 30)
		id := saga.Start()
		r.AwaitParked(id)
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.AwaitFailure(id)
		r.WantUndone("Debit")
		gate.Open()
	})
}

func TestAddedWorkersGetTheirShareOfThrottledInstances(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		jobs := sequence(r, "Jobs", working(r.Plain("Mail"), 100*time.Millisecond))
		var shares [3]atomic.Int64
		add := func(i int) {
			r.Worker(runtime.WithStepConcurrency("Mail", 2), runtime.WithMiddleware(func(ctx context.Context, next func(context.Context) error) error {
				shares[i].Add(1)
				return next(ctx)
			}))
		}
		add(0)
		ids := startMany(jobs, 600)
		time.Sleep(2 * time.Second)
		add(1)
		add(2)
		within(t, 11*time.Second, "the rest, at 60 a second,", func() {
			for _, id := range ids {
				r.Result(id)
			}
		})
		if first, second, third := shares[0].Load(), shares[1].Load(), shares[2].Load(); first+second+third != 600 || min(second, third) < 140 {
			t.Errorf("the workers ran %d, %d and %d attempts", first, second, third)
		}
	})
}

func TestInstancesAtASlowLimitDoNotHoldUpThoseAtAnother(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		slow, fast := r.Plain("Slow"), r.Plain("Fast")
		wf := r.Workflow("W", func(ctx runtime.Context, in string) (string, error) {
			if in == "fast" {
				return fast.Run(ctx)
			}
			return slow.Run(ctx)
		})
		r.Worker(runtime.WithStepRate("Slow", 1, time.Hour), runtime.WithStepRate("Fast", 10, time.Second))
		startMany(wf, 300)
		time.Sleep(2 * time.Second)
		var ids []string
		for range 200 {
			ids = append(ids, startWith(r, wf, "fast"))
		}
		within(t, 21*time.Second, "20 seconds' worth of fast steps", func() {
			for _, id := range ids {
				r.Result(id)
			}
		})
	})
}

func TestThrottledInstanceIsParkedAndStillHearsOrdersAndItsTimeout(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate := r.Gate()
		mail := r.Plain("Mail").WaitsAt(gate)
		wf, timed := sequence(r, "Jobs", r.Step("Debit"), mail), sequence(r, "Timed", mail)
		timed.Timeout = 3 * time.Second
		r.Worker(runtime.WithStepConcurrency("Mail", 1), runtime.WithMaxInstances(3))
		ids := []string{wf.Start()}
		r.AwaitCall("Mail", 1)
		ids = append(ids, startMany(wf, 4)...)
		r.AwaitCall("Debit", 5)

		r.WantError(r.Failure(timed.Start()), runtime.ErrWorkflowTimeout)
		r.Must(r.Client().Cancel(r.Ctx, ids[1]))
		r.AwaitFailure(ids[1])
		r.Must(r.Admin().Pause(r.Ctx, ids[2]))
		r.AwaitEvent(ids[2], "workflow_paused")
		gate.Open()
		for _, id := range []string{ids[0], ids[3], ids[4]} {
			r.Result(id)
		}
		if n := count(r.Calls(), "Mail"); n != 3 {
			t.Errorf("%d mails were sent, of 3 that were wanted", n)
		}
		r.Must(r.Admin().Resume(r.Ctx, ids[2]))
		r.Result(ids[2])
		r.WantUndone("Debit")
	})
}

func TestRollbackThatWaitedForItsTurnGetsAnOutputThatCameMeanwhile(t *testing.T) {
	for name, limit := range map[string]runtime.WorkerOption{
		"attempts": runtime.WithMaxRunningAttempts(1), "step concurrency": runtime.WithStepConcurrency("UndoLate", 1),
	} {
		t.Run(name, func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				late := r.Step("Late")
				late.Policy.Timeout = time.Second
				late.Do = func(context.Context, string) (string, error) {
					time.Sleep(10 * time.Second)
					return "receipt", nil
				}
				var outputs []*string
				late.Undo = func(_ context.Context, _ string, output *string, _ error) error {
					outputs = append(outputs, output)
					time.Sleep(20 * time.Second)
					return nil
				}
				wf := r.Sequence(late)
				r.Forgetful = false // only an instance in memory hears a late return
				r.Worker(limit, runtime.WithGrace(2*time.Second))
				for _, id := range startMany(wf, 2) {
					r.AwaitFailure(id)
				}
				if len(outputs) != 2 || outputs[0] != nil || outputs[1] == nil {
					t.Errorf("the rollbacks were given %v; only the second began after its step had returned", outputs)
				}
			})
		})
	}
}

func TestLargeInstancesStayInTheStoreUntilThereIsMemoryForThem(t *testing.T) {
	const size = 128 << 10
	large := strings.Repeat("x", size)
	for name, c := range map[string]struct {
		input, output string
		codecs        []runtime.Codec
	}{
		"large inputs":            {input: large},
		"large compressed inputs": {input: large, codecs: []runtime.Codec{codec.Compress()}},
		"large outputs":           {output: large},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				var (
					mu            sync.Mutex
					running, peak int
				)
				first, second := r.Plain("First"), r.Plain("Second")
				first.Do = func(context.Context, string) (string, error) { return c.output, nil }
				second.Do = func(context.Context, string) (string, error) {
					mu.Lock()
					running++
					peak = max(peak, running)
					mu.Unlock()
					time.Sleep(time.Second)
					mu.Lock()
					defer mu.Unlock()
					running--
					return "", nil
				}
				wf := r.Sequence(first, second)
				client := runtime.NewClient(r.Store(), runtime.WithCodec(c.codecs...))
				for i := range 40 {
					_, err := client.Start(r.Ctx, wf.Name, c.input, runtime.WithID(fmt.Sprint(i)))
					r.Must(err)
				}
				// Four copies of each make 512 KiB, so eight fit.
				r.Worker(runtime.WithMaxMemory(4<<20), runtime.WithCodec(c.codecs...))
				for i := range 40 {
					r.Result(fmt.Sprint(i))
				}
				if peak < 4 || peak > 9 {
					t.Errorf("%d were in memory at once", peak)
				}
			})
		})
	}
}

func TestInstanceLargerThanTheWorkersMemoryStillRuns(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Step("A"), r.Step("B"))
		r.Worker(runtime.WithMaxMemory(1 << 20))
		large := strings.Repeat("x", 300<<10)
		for _, id := range []string{startWith(r, wf, large), startWith(r, wf, large), startWith(r, wf, large)} {
			r.Result(id)
		}
	})
}
