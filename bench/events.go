package main

import (
	"context"
	"fmt"
	"time"

	"github.com/sagagen/saga/bench/internal/scenario"
	"github.com/sagagen/saga/bench/internal/trial"
)

func eventsFlags(f caseFlags) {
	f.count(&f.o.listeners, "listeners", 200, "the `number` of instances that are sent events")
	f.count(&f.o.events, "events", 10, "the `number` of events that each of them is sent")
}

func events(ctx context.Context, l *lab) ([]verdict, error) {
	spec := trial.Spec{Instances: l.listeners, Events: l.events, Warmup: 300 * time.Millisecond}
	all, err := enginesInRounds(ctx, l, "events", spec, func(e scenario.Events) string {
		return fmt.Sprintf("%.2f statements each, %.0f events/s", e.Statements, e.Rate)
	})
	if err != nil {
		return nil, err
	}
	fmt.Printf("\nAnother process sends %d events in turn to each of %d instances. Medians of %d rounds:\n\n", l.events, l.listeners, l.rounds)
	rows := [][]string{{"System", "Statements for an event", "Events/s"}}
	var verdicts []verdict
	for _, s := range engines(l.systems) {
		statements := medianOf(all[s], func(e scenario.Events) float64 { return e.Statements })
		rate := medianOf(all[s], func(e scenario.Events) float64 { return e.Rate })
		rows = append(rows, []string{s.label, fmt.Sprintf("%.2f", statements), whole(rate)})
		if s.name == "saga" {
			verdicts = []verdict{{fmt.Sprintf("Events from another process to %d instances: statements for each", l.listeners), statements, "", atMost(2)}}
		}
	}
	printTable(rows)
	return verdicts, nil
}
