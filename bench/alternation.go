package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/internal/lists"
)

// contender is one side of an alternation.
type contender struct {
	name, label string
	measure     func(trial.Spec) (trial.Result, error)
}

type cell struct {
	name    string
	clients int
}

// results holds a measurement for each round.
type results map[cell][]trial.Result

// alternate measures every contender once in each round, so that a machine whose speed drifts treats them all alike.
// Every other round goes backwards: none always follows the same one. It prints the medians.
func (l *lab) alternate(ctx context.Context, contenders []contender) (results, error) {
	all, order := results{}, slices.Clone(contenders)
	for round := 1; round <= l.rounds && ctx.Err() == nil; round++ {
		for _, clients := range l.clients {
			for _, c := range order {
				spec := trial.Spec{Clients: clients, Warmup: l.warmup, Duration: l.duration}
				if l.profile != "" && round == l.rounds {
					spec.Profile = fmt.Sprintf("%s-%s-%d", l.profile, c.name, clients)
				}
				r, err := c.measure(spec)
				if err != nil {
					return nil, err
				}
				progress("round %d  %-13s %3d clients  %6.0f sagas/s  p50 %7.2f ms  CPU %s + %s µs",
					round, c.name, clients, r.Rate, p50(r), micros(cpu(r)), micros(serverCPU(r)))
				all[cell{c.name, clients}] = append(all[cell{c.name, clients}], r)
			}
		}
		slices.Reverse(order)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	fmt.Printf("\nMedians of %d rounds of %v. CPU is user and system time for each saga.\n\n", l.rounds, l.duration)
	rows := [][]string{{"System", "Clients", "Sagas/s", "Range", "p50, ms", "p99, ms", "Process CPU, µs", "Server CPU, µs"}}
	for _, clients := range l.clients {
		for _, c := range contenders {
			rs := all[cell{c.name, clients}]
			rates := lists.Map(rs, rate)
			rows = append(rows, []string{
				c.label, fmt.Sprint(clients),
				fmt.Sprintf("%.0f", median(rates)), fmt.Sprintf("%.0f to %.0f", slices.Min(rates), slices.Max(rates)),
				fmt.Sprintf("%.2f", median(lists.Map(rs, p50))), fmt.Sprintf("%.2f", median(lists.Map(rs, p99))),
				micros(median(lists.Map(rs, cpu))), micros(median(lists.Map(rs, serverCPU))),
			})
		}
	}
	printTable(rows)
	return all, nil
}

// ratio is a target for one contender's figure over another's.
type ratio struct {
	label   string
	of, to  string
	clients int
	figure  func(trial.Result) float64
	goal    goal
}

// printRatios prints those ratios of medians whose two sides were measured.
func (all results) printRatios(ratios []ratio) {
	var verdicts []verdict
	for _, r := range ratios {
		of, to := lists.Map(all[cell{r.of, r.clients}], r.figure), lists.Map(all[cell{r.to, r.clients}], r.figure)
		if len(of) > 0 && len(to) > 0 {
			verdicts = append(verdicts, verdict{r.label, median(of) / median(to), r.goal})
		}
	}
	printVerdicts(verdicts...)
}

func rate(r trial.Result) float64      { return r.Rate }
func p50(r trial.Result) float64       { return float64(r.P50) / float64(time.Millisecond) }
func p99(r trial.Result) float64       { return float64(r.P99) / float64(time.Millisecond) }
func cpu(r trial.Result) float64       { return float64(r.CPU) / float64(time.Microsecond) }
func serverCPU(r trial.Result) float64 { return float64(r.ServerCPU) / float64(time.Microsecond) }

func micros(v float64) string {
	if v == 0 {
		return "unknown"
	}
	return fmt.Sprintf("%.0f", v)
}
