package timeline_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/saga/dashboard/internal/market"
	"github.com/sagagen/saga/dashboard/internal/timeline"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
)

// meddle returns the histories of orders and bundles on which an operator has done random things at random times.
func meddle(t *testing.T, random *rand.Rand) (histories [][]runtime.HistoryEvent) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		shop, admin, ctx := &market.Shop{}, env.Admin(), t.Context()
		shop.Register(env.Worker())
		basket := func() market.Basket {
			return market.Basket{Busy: random.IntN(3), NoCourier: []string{"", "none"}[random.IntN(2)], Review: random.IntN(4) == 0}
		}
		for i := range 40 {
			workflow, input := "Order", any(basket())
			if i%4 == 0 {
				workflow, input = "Bundle", []market.Basket{basket(), basket()}
			}
			id, err := env.Client().Start(ctx, workflow, input, runtime.WithConcurrencyKey(fmt.Sprint(i)))
			for range 8 {
				shop.Outage.Store([]*string{nil, new("down")}[random.IntN(2)])
				time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
				// Most of these are refused, which is as good as doing nothing.
				switch random.IntN(12) {
				case 0:
					_ = admin.Pause(ctx, id)
				case 1:
					_ = admin.Client().Cancel(ctx, id)
				case 2:
					_ = admin.SkipRollback(ctx, id, "by hand")
				case 3, 4, 5:
					_ = admin.RetryRollback(ctx, id)
				default:
					_ = admin.Resume(ctx, id)
				}
			}
			_ = admin.Terminate(ctx, id)
			time.Sleep(time.Minute)
			events, unread := env.Client().History(ctx, id)
			if err != nil || unread != nil {
				t.Fatal(err, unread)
			}
			histories = append(histories, events)
		}
	}, runtime.WithLogger(slog.New(slog.DiscardHandler)))
	return histories
}

func TestBarsStayInOrderAndOnTheAxisAtEveryMomentWhateverTheClocks(t *testing.T) {
	random, backward := rand.New(rand.NewPCG(1, 2)), 0
	for _, history := range meddle(t, random) {
		skewed := slices.Clone(history)
		for i := range skewed {
			skewed[i].Time = skewed[i].Time.Add(time.Duration(random.IntN(2000)-1000) * time.Millisecond)
		}
		for _, events := range [][]runtime.HistoryEvent{history, skewed} {
			for n := 1; n <= len(events); n++ {
				ended := n == len(events)
				line := timeline.Build(events[:n], events[n-1].Time.Add(time.Duration(random.IntN(3))*time.Minute), ended)
				for _, row := range line.Draw(line.Rows).Rows {
					tracks := []timeline.Track{row.Forward}
					if row.Backward != nil {
						tracks, backward = append(tracks, *row.Backward), backward+1
					}
					for _, track := range tracks {
						if err := checkTrack(track, ended); err != nil {
							t.Fatalf("%s, after event %d, %s: %v", row.Name, n, events[n-1].Kind, err)
						}
					}
				}
			}
		}
	}
	if backward == 0 {
		t.Error("no rollback was drawn")
	}
}

func checkTrack(track timeline.Track, ended bool) error {
	const rounding = 1e-6
	if ended && slices.Contains([]timeline.Phase{timeline.Running, timeline.Waiting, timeline.Retrying}, track.Phase) {
		return fmt.Errorf("it is %s in a run that has ended", track.Phase)
	}
	var reached timeline.Percent
	for _, bar := range track.Bars {
		if !(bar.X >= reached-rounding && bar.Width >= 0 && bar.Box.End() <= 100+rounding) || bar.Took() < 0 {
			return fmt.Errorf("attempt %d is at %+v, after one that ends at %s", bar.N, bar.Box, reached)
		}
		reached = bar.Box.End()
	}
	return nil
}

func TestALongWaitIsFoldedSoThatShortStepsCanBeSeen(t *testing.T) {
	start := time.Unix(1e9, 0)
	const week = 7 * 24 * time.Hour
	line := timeline.Build([]runtime.HistoryEvent{
		{Kind: runtime.StepStarted, Call: 1, Time: start},
		{Kind: runtime.StepCompleted, Call: 1, Time: start.Add(time.Second)},
		{Kind: runtime.TimerStarted, Call: 2, Time: start.Add(time.Second)},
	}, start.Add(week+time.Second), false)
	chart := line.Draw(line.Rows)
	if step := chart.Rows[0].Forward.Width; step < 80 || len(chart.Folds) != 1 || chart.Labels[1].Text != "7 d" {
		t.Errorf("the step has %s of the axis, whose labels are %+v", step, chart.Labels)
	}
}

func TestAttemptsThatTheHistoryLeavesOutAreCounted(t *testing.T) {
	start := time.Unix(1e9, 0)
	line := timeline.Build([]runtime.HistoryEvent{
		{Kind: runtime.StepStarted, Call: 1, Time: start},
		{Kind: runtime.AttemptErrored, Call: 1, Attempt: 99, Time: start.Add(time.Hour), Due: start.Add(2 * time.Hour)},
		{Kind: runtime.StepCompleted, Call: 1, Attempt: 100, Time: start.Add(2 * time.Hour)},
	}, start.Add(2*time.Hour), true)
	if tries := line.Rows[0].Do.Tries(); tries != 100 {
		t.Errorf("the step has had %d attempts, want 100", tries)
	}
}

func TestSpanNeverRoundsUpToAWholeLargerUnit(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0 ms", 1260 * time.Microsecond: "1.3 ms", 999600 * time.Microsecond: "1 s", 59970 * time.Millisecond: "1 min",
		90 * time.Second: "1 min 30 s", time.Hour - time.Millisecond: "1 h", 24*time.Hour - time.Second: "1 d", 50 * time.Hour: "2 d 2 h",
	} {
		if got := timeline.Span(d); got != want {
			t.Errorf("%s: got %q, want %q", d, got, want)
		}
	}
}
