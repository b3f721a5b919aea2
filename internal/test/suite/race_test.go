package suite

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

const (
	raceTimer    = 4 * time.Minute
	reminderTime = time.Minute
)

// raceThenWait returns a workflow that races a wait against a timer as the manual shows, runs a step, and waits again.
// Its result says who won, and what each wait got. The workflow sleeps for busy between Go and First.
func raceThenWait(r *rig.Rig, busy time.Duration) *rig.Workflow {
	ev, remind := r.Event("E"), r.Plain("Remind")
	return r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
		race, cancel := runtime.WithCancel(ctx)
		wait := runtime.Go(race, func(ctx runtime.Context) (string, error) { return ev.Wait(ctx) })
		timer := runtime.Go(race, func(ctx runtime.Context) (string, error) { return "", runtime.Sleep(ctx, raceTimer) })
		if busy > 0 {
			if err := runtime.Sleep(ctx, busy); err != nil {
				return "", err
			}
		}
		winner, err := runtime.First(ctx, wait, timer)
		cancel()
		if err != nil {
			return "", err
		}
		first, err := wait.Get(ctx)
		if err != nil && !errors.Is(err, runtime.ErrCancelled) {
			return "", err
		}

		if _, err := remind.Run(ctx); err != nil {
			return "", err
		}
		if err := runtime.Sleep(ctx, reminderTime); err != nil {
			return "", err
		}
		later, err := ev.Wait(ctx, runtime.Timeout(time.Minute))
		if err != nil && !errors.Is(err, runtime.ErrWaitTimeout) {
			return "", err
		}
		return fmt.Sprintf("%s won, first=%s later=%s", []string{"wait", "timer"}[winner], first, later), nil
	})
}

func TestCancelStraightAfterFirstLosesNoEvent(t *testing.T) {
	const (
		toWinner    = "wait won, first=note later="
		toLaterWait = "timer won, first= later=note"
		toLoser     = "timer won, first=note later="
	)
	for name, c := range map[string]struct {
		sentAfter time.Duration
		busy      time.Duration
		outage    bool
		want      []string // any of these
	}{
		"sent in time":                           {sentAfter: raceTimer / 2, want: []string{toWinner}},
		"sent while the workflow goes on":        {sentAfter: raceTimer + reminderTime/2, want: []string{toLaterWait}},
		"sent as the timer fires":                {sentAfter: raceTimer, want: []string{toWinner, toLaterWait}},
		"sent in time during an outage":          {sentAfter: raceTimer / 2, outage: true, want: []string{toWinner}},
		"sent late during an outage":             {sentAfter: raceTimer + time.Second, outage: true, want: []string{toLaterWait}},
		"sent as the timer is due, in an outage": {sentAfter: raceTimer, outage: true, want: []string{toWinner, toLaterWait}},
		"sent late, but before First is called":  {sentAfter: raceTimer + time.Second, busy: 2 * raceTimer, want: []string{toLoser}},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				wf := raceThenWait(r, c.busy)
				w := r.Worker()
				id := wf.Start()
				r.AwaitParked(id)
				if c.outage {
					w.Stop()
				}
				time.Sleep(time.Until(timerStart(t, r, id).Add(c.sentAfter)))
				r.Must(r.Client().Send(r.Ctx, id, "E", "note"))
				if c.outage {
					time.Sleep(raceTimer)
					r.Worker()
				}
				if got := r.Result(id); !slices.Contains(c.want, got) {
					t.Errorf("got %q, want one of %q; the history is %q", got, c.want, rig.Lines(r.History(id)))
				}
			})
		})
	}
}

// timerStart returns when an instance started its first timer.
func timerStart(t *testing.T, r *rig.Rig, id string) time.Time {
	for _, e := range r.History(id) {
		if e.Kind == runtime.TimerStarted {
			return e.Time
		}
	}
	t.Fatal("the instance has started no timer")
	return time.Time{}
}
