package executor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/engine"
)

// owner writes down what it is told, with the time since it was made.
type owner struct {
	born     time.Time
	unwanted bool
	mu       sync.Mutex
	told     []string
}

func (o *owner) note(text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.told = append(o.told, fmt.Sprint(time.Since(o.born), " ", text))
}

func (o *owner) MayRun(context.Context, engine.AttemptID) bool { return !o.unwanted }
func (o *owner) TimedOut(engine.AttemptID)                     { o.note("timed out") }

func (o *owner) Returned(_ engine.AttemptID, r engine.AttemptResult) {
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
	sleeps := func(d time.Duration) body { return func() (any, error) { time.Sleep(d); return 7, nil } }
	fails := func() (any, error) { return nil, errors.New("down") }
	for name, c := range map[string]struct {
		body               body
		attempts           int
		limit              StepLimit
		stopping, unwanted bool
		want               []string
	}{
		"a success":           {body: sleeps(0), want: []string{"0s 7"}},
		"an error":            {body: fails, want: []string{"0s down, final: false"}},
		"a panic":             {body: func() (any, error) { panic("ouch") }, want: []string{"0s Debit panicked: ouch, final: false"}},
		"an ended goroutine":  {body: func() (any, error) { runtime.Goexit(); return nil, nil }, want: []string{"0s Debit ended its goroutine without returning, final: true"}},
		"a timeout":           {body: sleeps(time.Hour), want: []string{"1m0s timed out", "1h0m0s 7"}},
		"an error in a drain": {body: fails, stopping: true, want: []string{"0s as if it had never run"}},
		"one at a time":       {body: sleeps(50 * time.Second), attempts: 2, limit: StepLimit{Concurrency: 1}, want: []string{"50s 7", "1m40s 7"}},
		"at a pace":           {body: sleeps(0), attempts: 2, limit: StepLimit{Pace: time.Hour}, want: []string{"0s 7", "1h0m0s 7"}},
		"no longer wanted":    {body: fails, limit: StepLimit{Concurrency: 1}, unwanted: true, want: []string{"0s as if it had never run"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cfg := Config{MaxAttempts: 2}
				if c.limit != (StepLimit{}) {
					cfg.StepLimits = map[string]StepLimit{"Debit": c.limit}
				}
				e, o := New(cfg, slog.New(slog.DiscardHandler)), &owner{born: time.Now(), unwanted: c.unwanted}
				stopping, stop := context.WithCancel(t.Context())
				defer stop()
				if c.stopping {
					stop()
				}
				var running sync.WaitGroup
				for range max(1, c.attempts) {
					info := &attempt.Info{Attempt: engine.Attempt{Handler: "Debit", Timeout: time.Minute}}
					body := func(context.Context, *attempt.Args) (any, error) { return c.body() }
					e.Slots() <- struct{}{}
					running.Go(func() { e.Run(t.Context(), Job{Info: info, Body: body, Name: "Debit", Stopping: stopping, Owner: o}) })
				}
				running.Wait()
				if !slices.Equal(o.told, c.want) || len(e.slots) != 0 {
					t.Errorf("the owner was told %q, want %q; %d slots are still taken", o.told, c.want, len(e.slots))
				}
			})
		})
	}
}
