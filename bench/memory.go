package main

import (
	"context"
	"fmt"
	"time"

	"github.com/sagagen/saga/bench/internal/checkout"
	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/internal/lists"
)

const kib, mib = 1 << 10, 1 << 20

// flat is how much memory may grow over a run that counts as flat: samples of a busy process differ by some percent.
const flat = 1.1

func memory(ctx context.Context, l *lab) error {
	mysql := l.servers[onMySQL]
	progress("holding %d instances inside a step", l.instances)
	one, err := inFresh[checkout.Memory](ctx, mysql, trial.Self, "weigh", trial.Spec{Clients: l.instances})
	if err != nil {
		return err
	}
	fmt.Printf("\nEach of %d instances inside a step: %.1f KiB of heap and %.1f KiB of stacks.\n", l.instances, one.Heap/kib, one.Stacks/kib)

	progress("running for %v", l.duration)
	samples, err := inFresh[[]checkout.Sample](ctx, mysql, trial.Self, "soak", trial.Spec{Clients: l.clients[0], Duration: l.duration})
	if err != nil {
		return err
	}
	fmt.Printf("\nIn use after a garbage collection, with %d clients:\n\n", l.clients[0])
	rows := [][]string{{"After", "Sagas", "Heap, MiB", "Stacks, MiB", "Goroutines"}}
	for i, s := range samples {
		if i%3 == 2 {
			rows = append(rows, []string{
				s.At.Round(100 * time.Millisecond).String(), fmt.Sprint(s.Sagas),
				fmt.Sprintf("%.1f", s.Heap/mib), fmt.Sprintf("%.1f", s.Stacks/mib), fmt.Sprint(s.Goroutines),
			})
		}
	}
	printTable(rows)
	totals, third := lists.Map(samples, checkout.Sample.Total), len(samples)/3
	printVerdicts(
		verdict{"KiB for each running instance", one.Total() / kib, below(32)},
		verdict{"Memory in the run's last third over that in its first, medians", median(totals[2*third:]) / median(totals[:third]), atMost(flat)},
	)
	return nil
}
