package suite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/codec"
	"github.com/sagagen/saga/runtime/gen"
)

// polledService is pending at every attempt, and notes the number and the time of each.
type polledService struct {
	mu      sync.Mutex
	numbers []int
	times   []time.Time
}

func (s *polledService) poll(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	number := runtime.Step(ctx).Attempt
	s.numbers, s.times = append(s.numbers, number), append(s.times, time.Now())
	return fmt.Errorf("pending at attempt %d", number)
}

// wantAttempts checks that the attempts from 1 to n were made once each, in order, and none sooner than a period after the last.
func (s *polledService) wantAttempts(t *testing.T, n int, period time.Duration) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.numbers) != n {
		t.Fatalf("there were %d attempts, want %d", len(s.numbers), n)
	}
	for i, number := range s.numbers {
		if number != i+1 {
			t.Fatalf("attempt %d had the number %d", i+1, number)
		}
		if i > 0 && s.times[i].Sub(s.times[i-1]) < period {
			t.Fatalf("attempt %d came %s after the one before", number, s.times[i].Sub(s.times[i-1]))
		}
	}
}

func wantAppendsAtMost(r *rig.Rig, id string, most int64) {
	r.T.Helper()
	rows, err := r.DB().Get(r.Ctx, []string{id})
	r.Must(err)
	if rows[0].Seq > most {
		r.T.Errorf("the history has %d appends, want at most %d", rows[0].Seq, most)
	}
}

func countKind(events []runtime.HistoryEvent, kind runtime.EventKind) int {
	return len(slices.DeleteFunc(events, func(e runtime.HistoryEvent) bool { return e.Kind != kind }))
}

// awaitFailedAttempt waits until the failure of an attempt at a step is durable.
func awaitFailedAttempt(r *rig.Rig, id string, number int) {
	r.T.Helper()
	r.Until("a failed attempt", func() bool { return countKind(r.Observed(id), runtime.AttemptErrored) >= number })
}

func TestPollingStepKeepsExactCountInShortHistoryThroughParkingAndCrashes(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		var service polledService
		a := r.Step("A")
		a.Policy.Retries = 199
		a.Do = func(ctx context.Context, _ string) (string, error) {
			return "", runtime.RetryAfter(service.poll(ctx), 10*time.Second)
		}
		wf := r.Sequence(a)
		slowly := runtime.WithPollInterval(time.Second)
		worker := r.Worker(slowly)
		id := wf.Start()
		for _, number := range []int{40, 64, 150} {
			awaitFailedAttempt(r, id, number)
			worker.Crash()
			time.Sleep(time.Minute)
			worker = r.Worker(slowly)
		}
		r.WantError(r.Failure(id), nil, "pending at attempt 200")
		service.wantAttempts(t, 200, 10*time.Second)
		wantAppendsAtMost(r, id, 45)
		if n := countKind(r.Observed(id), runtime.AttemptErrored); n != 199 {
			t.Errorf("observers were told of %d failed attempts", n)
		}
	})
}

func TestPollingStepShowsItsLatestErrorToOperators(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		var service polledService
		a := r.Plain("A")
		a.Policy.Retries = gen.Unlimited
		a.Do = func(ctx context.Context, _ string) (string, error) {
			if runtime.Step(ctx).Attempt < 36 {
				return "", runtime.RetryAfter(service.poll(ctx), 0)
			}
			return "", runtime.RetryAfter(service.poll(ctx), 24*time.Hour)
		}
		wf := r.Sequence(a)
		key, err := codec.AESGCM(codec.Key{ID: "k1", Secret: make([]byte, 32)})
		r.Must(err)
		worker := r.Worker(runtime.WithCodec(key))
		id := wf.Start()
		awaitFailedAttempt(r, id, 36)
		r.AwaitParked(id)
		service.wantAttempts(t, 36, 0)

		events := r.History(id)
		if last := events[len(events)-1]; len(events) != 35 || last.Attempt != 36 || last.Err.Error() != "pending at attempt 36" {
			t.Errorf("the history has %d events, and ends with %+v", len(events), last)
		}
		keyless, err := runtime.NewClient(r.Store()).History(r.Ctx, id)
		r.Must(err)
		r.WantError(keyless[34].Err, nil, "only its codec can read")
		page, err := runtime.NewAdmin(r.Store(), runtime.WithCodec(key)).List(r.Ctx, runtime.Filter{}, "", 1)
		r.Must(err)
		r.WantError(page.Instances[0].StepErr, nil, "pending at attempt 36")

		r.Must(worker.Client().Cancel(r.Ctx, id))
		r.AwaitFailure(id)
		i := slices.IndexFunc(r.History(id), func(e runtime.HistoryEvent) bool { return e.Kind == runtime.StepErrored })
		r.WantError(r.History(id)[i].Err, runtime.ErrCancelled, "pending at attempt 36")
	})
}

func TestStepsThatPollSideBySideKeepTheirOwnCounts(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		services := map[string]*polledService{"1s": {}, "3s": {}, "7s": {}}
		a := r.Plain("A")
		a.Do = func(ctx context.Context, period string) (string, error) { return "", services[period].poll(ctx) }
		periods := []time.Duration{time.Second, 3 * time.Second, 7 * time.Second}
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, err := runtime.Map(ctx, periods, 0, func(ctx runtime.Context, period time.Duration) (string, error) {
				return a.Call(ctx, period.String(), runtime.Retries(59), runtime.Delay(period))
			})
			return "", err
		})
		r.Worker(runtime.WithPollInterval(time.Second))
		id := wf.Start()
		r.AwaitFailure(id)
		for _, period := range periods {
			services[period.String()].wantAttempts(t, 60, period)
		}
		wantAppendsAtMost(r, id, 3*33+2)
	})
}

func TestStepThatKeepsTimingOutAndItsPollingRollbackLeaveShortHistory(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		var service polledService
		a := r.Step("A").WaitsAt(r.Gate())
		a.Policy = gen.Policy{Retries: 99, Delay: time.Second, Backoff: gen.Constant, Timeout: time.Second}
		a.Rollback.Policy = gen.Policy{Retries: 99, Delay: 3 * time.Second, Backoff: gen.Constant}
		a.Undo = func(ctx context.Context, _ string, _ *string, _ error) error { return service.poll(ctx) }
		wf := r.Sequence(a)
		r.Worker(runtime.WithPollInterval(time.Second))
		id := wf.Start()
		r.WantError(r.Failure(id).Rollback.Err, nil, "pending at attempt 100")
		service.wantAttempts(t, 100, 3*time.Second)
		if n := countKind(r.History(id), runtime.AttemptAbandoned); n > 0 {
			t.Error("the rollback has waited for an attempt that had returned")
		}
		wantAppendsAtMost(r, id, 2*34+34+3) // a timeout that is recorded has its return recorded too
	})
}

func TestRestartKeepsFailuresOfPollingStepThatItKeeps(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a, b := r.Plain("A"), r.Plain("B").Fails(errors.New("declined"))
		a.Policy.Retries = gen.Unlimited
		a.Do = func(ctx context.Context, _ string) (string, error) {
			if runtime.Step(ctx).Attempt < 40 {
				return "", errUnavailable
			}
			return "done", nil
		}
		b.Policy.Retries = 35
		wf := r.Sequence(a, b)
		r.Worker()
		id := wf.Start()
		r.AwaitFailure(id)
		r.Must(r.Admin().Restart(r.Ctx, id, runtime.FromStep("B", 1)))
		r.AwaitFailure(id)

		var attempts []string
		for _, e := range r.History(id) {
			if e.Attempt > 32 {
				attempts = append(attempts, fmt.Sprint(e.Step, e.Attempt))
			}
		}
		if want := []string{"A39", "A40", "B35", "B36"}; !slices.Equal(attempts, want) {
			t.Errorf("the new run has the attempts %q, want %q", attempts, want)
		}
	})
}
