package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sagagen/saga/bench/internal/scenario"
	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
)

// sleepers is how many workers are woken side by side, each on a database of its own. A sample needs a second of rest, so
// one worker would take minutes to give enough.
const sleepers = 4

func wakeUpFlags(f caseFlags) {
	f.count(&f.o.samples, "samples", 8, fmt.Sprintf("the `number` of starts, and of events, that wake each of %d workers", sleepers))
	f.span(&f.o.idle, "idle", "5s", "the `time` for which the server is watched with an idle worker, and with none")
}

func wakeUps(ctx context.Context, l *lab) ([]verdict, error) {
	rows := [][]string{{"System", "Start, p50", "Slowest", "Event, p50", "Slowest", "Server CPU with an idle worker", "With none"}}
	var verdicts []verdict
	measured := engines(l.systems)
	if i := slices.IndexFunc(measured, func(s system) bool { return s.name == "saga" }); i >= 0 {
		measured = slices.Insert(measured, i+1, system{name: "saga-woken", label: "saga with wake-ups, polling every 200 ms"})
	}
	for _, s := range measured {
		idle, err := l.watchIdle(ctx, s)
		if err != nil {
			return nil, err
		}
		w, err := l.wake(ctx, s)
		if err != nil {
			return nil, err
		}
		start, event := ms(w.Starts.Percentile(50)), ms(w.Events.Percentile(50))
		rows = append(rows, []string{
			s.label, millis(start), millis(ms(w.Starts.Percentile(100))), millis(event), millis(ms(w.Events.Percentile(100))),
			fmt.Sprintf("%.2f%%", 100*idle.WithWorker), fmt.Sprintf("%.2f%%", 100*idle.Alone),
		})
		if how, isSaga := map[string]string{"saga": "by polling", "saga-woken": "with wake-ups"}[s.name]; isSaga {
			verdicts = append(verdicts, []verdict{
				{"A start from another process to an idle worker, " + how + ": p50", start, " ms", atMost(25)},
				{"An event from another process to an idle worker, " + how + ": p50", event, " ms", atMost(25)},
				{"An idle worker, " + how + ": share of a core that it costs the server", 100 * (idle.WithWorker - idle.Alone), "%", below(1)},
			}...)
		}
	}
	fmt.Printf("\nFrom a call in another process to the body of the next step, on a worker that has rested for %v. %d samples of each:\n\n",
		scenario.Rest, sleepers*l.samples)
	printTable(rows)
	return verdicts, nil
}

func (l *lab) watchIdle(ctx context.Context, s system) (scenario.Idle, error) {
	progress("watching an idle worker of %s", s.name)
	idle, err := inFresh[scenario.Idle](ctx, l.serverOf(s), l.programOf(s), s.name+"-idle", trial.Spec{Instances: l.samples, Duration: l.idle})
	if err == nil && idle.WithWorker == 0 {
		err = errors.New("the cost of an idle worker can be measured only on a server on this machine")
	}
	return idle, err
}

func (l *lab) wake(ctx context.Context, s system) (all scenario.WakeUps, err error) {
	progress("waking %d idle workers of %s", sleepers, s.name)
	var each [sleepers]scenario.WakeUps
	err = workload.ForEach(sleepers, sleepers, func(i int) (err error) {
		each[i], err = inFresh[scenario.WakeUps](ctx, l.serverOf(s), l.programOf(s), s.name+"-wake-ups", trial.Spec{Instances: l.samples})
		return err
	})
	for _, w := range each {
		all.Starts, all.Events = append(all.Starts, w.Starts...), append(all.Events, w.Events...)
	}
	return all, err
}
