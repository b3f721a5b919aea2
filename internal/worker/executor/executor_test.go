package executor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/engine"
)

// owner runs its jobs when they have their turns, and writes down what it is told, with the time since it was made.
type owner struct {
	*Executor
	born     time.Time
	stopping context.Context
	running  sync.WaitGroup
	mu       sync.Mutex
	told     []string
}

func newOwner(t *testing.T, e *Executor) *owner {
	return &owner{Executor: e, born: time.Now(), stopping: t.Context()}
}

func newExecutor(slots int, limit StepLimit) *Executor {
	cfg := Config{MaxAttempts: slots}
	if limit != (StepLimit{}) {
		cfg.StepLimits = map[string]StepLimit{"Debit": limit}
	}
	return New(cfg, slog.New(slog.DiscardHandler))
}

func (o *owner) submit(workflow string, class Class, body func() (any, error)) *Job {
	job := &Job{
		Info: attempt.Info{Attempt: engine.Attempt{Handler: "Debit", Timeout: time.Minute}},
		Body: func(context.Context, *attempt.Args) (any, error) { return body() },
		Name: "Debit", Workflow: workflow, Class: class, Stopping: o.stopping, Owner: o,
	}
	o.running.Add(1)
	if o.Submit(job) {
		o.Granted(job)
	}
	return job
}

// outputs waits for all jobs, and returns what they returned, in order.
func (o *owner) outputs() (text string) {
	o.running.Wait()
	for _, line := range o.told {
		text += strings.Trim(strings.Fields(line)[1], `"`)
	}
	return text
}

func takes(d time.Duration, output any) func() (any, error) {
	return func() (any, error) { time.Sleep(d); return output, nil }
}

func (o *owner) note(text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.told = append(o.told, fmt.Sprint(time.Since(o.born), " ", text))
}

func (o *owner) Granted(job *Job) { o.Start(context.Background(), job) }

func (o *owner) Checkpoint(context.Context, engine.AttemptID, engine.Checkpoint) error { return nil }

func (o *owner) TimedOut(engine.AttemptID, engine.Expiry) { o.note("timed out") }

func (o *owner) Returned(_ engine.AttemptID, r engine.AttemptResult) {
	defer o.running.Done()
	switch {
	case r.Err != nil:
		o.note(fmt.Sprintf("%v, final: %t", r.Err, r.Final))
	case r.Output.JSON != nil:
		o.note(string(r.Output.JSON))
	default:
		o.note("as if it had never run")
	}
}

func TestAnAttemptGoesInAndItsResultComesOut(t *testing.T) {
	type body = func() (any, error)
	sleeps := func(d time.Duration) body { return takes(d, 7) }
	fails := func() (any, error) { return nil, errors.New("down") }
	for name, c := range map[string]struct {
		body     body
		attempts int
		limit    StepLimit
		stopping bool
		want     []string
	}{
		"a success":           {body: sleeps(0), want: []string{"0s 7"}},
		"an error":            {body: fails, want: []string{"0s down, final: false"}},
		"a panic":             {body: func() (any, error) { panic("ouch") }, want: []string{"0s Debit panicked: ouch, final: false"}},
		"an ended goroutine":  {body: func() (any, error) { runtime.Goexit(); return nil, nil }, want: []string{"0s Debit ended its goroutine without returning, final: true"}},
		"a timeout":           {body: sleeps(time.Hour), want: []string{"1m0s timed out", "1h0m0s 7"}},
		"an error in a drain": {body: fails, stopping: true, want: []string{"0s as if it had never run"}},
		"one at a time":       {body: sleeps(50 * time.Second), attempts: 2, limit: StepLimit{Concurrency: 1}, want: []string{"50s 7", "1m40s 7"}},
		"at a pace":           {body: sleeps(0), attempts: 2, limit: StepLimit{Pace: time.Hour}, want: []string{"0s 7", "1h0m0s 7"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o := newOwner(t, newExecutor(2, c.limit))
				stopping, stop := context.WithCancel(t.Context())
				defer stop()
				if o.stopping = stopping; c.stopping {
					stop()
				}
				for range max(1, c.attempts) {
					o.submit("W", First, c.body)
				}
				o.running.Wait()
				if !slices.Equal(o.told, c.want) || o.freeSlots != 2 {
					t.Errorf("the owner was told %q, want %q; %d of 2 slots are free", o.told, c.want, o.freeSlots)
				}
			})
		})
	}
}

func TestTurnsGoByClassAndTheOldestStillGetsSome(t *testing.T) {
	for name, e := range map[string]func() *Executor{
		"for slots":         func() *Executor { return newExecutor(1, StepLimit{}) },
		"at a step's limit": func() *Executor { return newExecutor(9, StepLimit{Concurrency: 1}) },
	} {
		synctest.Test(t, func(t *testing.T) {
			o := newOwner(t, e())
			// The outputs are reported after the slots are free, so each takes long enough to keep them in order.
			for _, class := range "fffmmmmmmrrr" {
				o.submit("W", map[rune]Class{'f': First, 'm': Midway, 'r': Rollback}[class], takes(time.Second, string(class)))
			}
			if got, want := o.outputs(), "frrrmmmmfmmf"; got != want {
				t.Errorf("%s, the order is %s, want %s", name, got, want)
			}
		})
	}
}

func TestWorkflowsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOwner(t, newExecutor(1, StepLimit{}))
		for _, workflow := range "aaaaaabb" {
			o.submit(string(workflow), First, takes(time.Second, string(workflow)))
		}
		if got := o.outputs(); got != "ababaaaa" {
			t.Errorf("the order is %s", got)
		}
	})
}

func TestJobThatIsWithdrawnDoesNotRunOrUseUpThePace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOwner(t, newExecutor(9, StepLimit{Pace: time.Hour}))
		granted := &Job{Name: "Debit"}
		if !o.Submit(granted) {
			t.Fatal("the first job has to wait")
		}
		waiting := o.submit("W", First, takes(0, "withdrawn"))
		o.submit("W", First, takes(0, 7))
		o.Withdraw(waiting)
		o.running.Done()
		o.Withdraw(granted)
		if o.running.Wait(); !slices.Equal(o.told, []string{"0s 7"}) {
			t.Errorf("the owner was told %q", o.told)
		}
	})
}

func TestOnlyTheFrontOfALineIsNearItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOwner(t, newExecutor(9, StepLimit{Pace: 100 * time.Millisecond}))
		var jobs []*Job
		for range 100 {
			jobs = append(jobs, o.submit("W", First, takes(0, 7)))
		}
		time.Sleep(2050 * time.Millisecond)
		// 21 have had their turns, and 10 of them in the last second.
		appetite := func(limit string) int { return o.Appetite("W", func(name string) bool { return name == limit }) }
		if first := slices.IndexFunc(jobs, func(job *Job) bool { return !o.IsNearItsTurn(job) }); first != 21+28 || appetite("Debit") != 28 || appetite("") != 8 {
			t.Errorf("job %d is the first that is far from its turn, and the appetites are %d and %d", first, appetite("Debit"), appetite(""))
		}
		o.running.Wait()
	})
}

func TestIsolationWaitsForOthersKeepsThemOutAndThenRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExecutor(9, StepLimit{})
		suspect, other := newOwner(t, e), newOwner(t, e)
		other.submit("W", Rollback, takes(3*time.Second, "before"))
		end := e.Isolate(t.Context(), suspect)
		other.submit("W", Rollback, takes(0, "after"))
		suspect.submit("W", Alone, takes(time.Second, "alone"))
		suspect.running.Wait()
		end()
		other.running.Wait()
		if got, want := append(suspect.told, other.told...), []string{`4s "alone"`, `3s "before"`, `4s "after"`}; !slices.Equal(got, want) {
			t.Errorf("the owners were told %q, want %q", got, want)
		}

		if time.Sleep(15 * time.Second); e.Isolate(t.Context(), suspect) != nil {
			t.Error("there is another isolation 15s after one of 4s")
		}
		time.Sleep(time.Second)
		other.submit("W", First, takes(clearingTime+time.Second, "long"))
		if began := time.Now(); e.Isolate(t.Context(), suspect) != nil || time.Since(began) != clearingTime || e.IsIsolated() {
			t.Errorf("beside a long attempt, the try at isolation took %s", time.Since(began))
		}
		other.running.Wait()
	})
}
