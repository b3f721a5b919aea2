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

const soakClients = 256

func weighFlags(f caseFlags) {
	f.count(&f.o.instances, "instances", 5000, "the `number` that are held inside a step to be weighed; a worker takes 10,000 at most")
}

func memory(ctx context.Context, l *lab) ([]verdict, error) {
	inKiB := func(bytes float64) string { return fmt.Sprintf("%.1f KiB", bytes/kib) }
	rows := [][]string{{"System", "Heap", "Stacks", "Together"}}
	var verdicts []verdict
	for _, s := range engines(l.systems) {
		progress("holding %d instances of %s inside a step", l.instances, s.name)
		one, err := inFresh[trial.Memory](ctx, l.serverOf(s), l.programOf(s), s.name+"-weigh", trial.Spec{Instances: l.instances})
		if err != nil {
			return nil, err
		}
		rows = append(rows, []string{s.label, inKiB(one.Heap), inKiB(one.Stacks), inKiB(one.Total())})
		if s.name == "saga" {
			verdicts = []verdict{{"Memory for an instance inside a step", one.Total() / kib, " KiB", atMost(20)}}
		}
	}
	fmt.Printf("\nMemory for each of %s instances inside a step:\n\n", whole(float64(l.instances)))
	printTable(rows)
	return verdicts, nil
}

func soak(ctx context.Context, l *lab) ([]verdict, error) {
	progress("running for %v", l.duration)
	samples, err := inFresh[[]checkout.Sample](ctx, l.servers[onMySQL], trial.Self, "soak", trial.Spec{Clients: soakClients, Duration: l.duration})
	if err != nil {
		return nil, err
	}
	fmt.Printf("\nIn use after a garbage collection, with %d clients:\n\n", soakClients)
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
	growth := median(totals[2*third:]) / median(totals[:third])
	return []verdict{{"Memory in the run's last third over that in its first, medians", growth, "", atMost(flat)}}, nil
}
