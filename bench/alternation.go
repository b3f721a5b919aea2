package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/internal/lists"
)

// contender is one side of an alternation of closed-loop clients.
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

// alternate measures every contender with every number of clients, in rounds, and prints the medians.
func (l *lab) alternate(ctx context.Context, contenders []contender) (results, error) {
	var cells []cell
	named := map[string]contender{}
	for _, clients := range l.clients {
		for _, c := range contenders {
			cells, named[c.name] = append(cells, cell{c.name, clients}), c
		}
	}
	all, err := inRounds(ctx, l.rounds, cells, func(round int, c cell) (trial.Result, error) {
		profile := l.profileOf(round, fmt.Sprintf("%s-%d", c.name, c.clients))
		r, err := named[c.name].measure(trial.Spec{Clients: c.clients, Warmup: l.warmup, Duration: l.duration, Profile: profile})
		if err == nil {
			progress("round %d  %-13s %3d clients  %6.0f sagas/s  p50 %s  p99 %s  CPU %s",
				round, c.name, c.clients, r.Rate, millis(p50(r)), millis(p99(r)), cpuOf([]trial.Result{r}))
		}
		return r, err
	})
	if err != nil {
		return nil, err
	}
	fmt.Printf("\nClients that each wait for one saga after another. Medians of %d rounds of %v:\n\n", l.rounds, l.duration)
	results(all).print(contenders, l.clients)
	return all, nil
}

// print gives a lone client's latency, and the rate of several.
func (all results) print(contenders []contender, clientCounts []int) {
	heading := []string{"System"}
	for _, clients := range clientCounts {
		if clients == 1 {
			heading = append(heading, "1 client, p50")
		} else {
			heading = append(heading, fmt.Sprintf("%d clients, sagas/s", clients), "Range", cpuHeading)
		}
	}
	rows := [][]string{heading}
	for _, c := range contenders {
		row := []string{c.label}
		for _, clients := range clientCounts {
			rs := all[cell{c.name, clients}]
			if clients == 1 {
				row = append(row, millis(medianOf(rs, p50)))
				continue
			}
			rates := lists.Map(rs, rate)
			row = append(row, whole(median(rates)), whole(slices.Min(rates))+" to "+whole(slices.Max(rates)), cpuOf(rs))
		}
		rows = append(rows, row)
	}
	printTable(rows)
}

// ratio is a target for one contender's figure over another's.
type ratio struct {
	label   string
	of, to  string
	clients int
	figure  func(trial.Result) float64
	goal    goal
}

// judge returns those ratios of medians whose two sides were measured.
func (all results) judge(ratios []ratio) (verdicts []verdict) {
	for _, r := range ratios {
		of, to := all[cell{r.of, r.clients}], all[cell{r.to, r.clients}]
		if len(of) > 0 && len(to) > 0 {
			verdicts = append(verdicts, verdict{r.label, medianOf(of, r.figure) / medianOf(to, r.figure), "", r.goal})
		}
	}
	return verdicts
}

func rate(r trial.Result) float64 { return r.Rate }
func p50(r trial.Result) float64  { return ms(r.P50) }
func p99(r trial.Result) float64  { return ms(r.P99) }

const cpuHeading = "CPU for a saga, process + server"

func cpuOf(rs []trial.Result) string {
	process := medianOf(rs, func(r trial.Result) float64 { return float64(r.CPU.Microseconds()) })
	server := medianOf(rs, func(r trial.Result) float64 { return float64(r.ServerCPU.Microseconds()) })
	if server == 0 {
		return whole(process) + " µs + unknown"
	}
	return whole(process) + " + " + whole(server) + " µs"
}
