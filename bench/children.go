package main

import (
	"context"
	"fmt"

	"github.com/sagagen/saga/bench/internal/scenario"
	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/internal/lists"
)

func childrenFlags(f caseFlags) {
	f.count(&f.o.children, "children", 2000, "the `number` of one parent's children, and of the sagas that they are compared with")
}

func children(ctx context.Context, l *lab) ([]verdict, error) {
	n := float64(l.children)
	all, err := enginesInRounds(ctx, l, "children", trial.Spec{Instances: l.children}, func(c scenario.Children) string {
		return fmt.Sprintf("%s against %s as sagas, %.2f statements each, slowest bystander %s",
			millis(took(c.Children)), millis(took(c.Sagas)), float64(c.Children.Statements)/n, millis(slowestBystander(c.Children)))
	})
	if err != nil {
		return nil, err
	}
	fmt.Printf("\n%s instances of one step, started at once. Another process starts a bystander every %v. Medians of %d rounds:\n\n",
		whole(n), scenario.BystanderInterval, l.rounds)
	rows := [][]string{{"System", "Started as", "All ended after", "Statements for each", "Bystander, p50", "Slowest bystander"}}
	var verdicts []verdict
	for _, s := range engines(l.systems) {
		quiet := lists.Map(all[s], func(c scenario.Children) scenario.Burst { return c.Quiet })
		sagas := lists.Map(all[s], func(c scenario.Children) scenario.Burst { return c.Sagas })
		children := lists.Map(all[s], func(c scenario.Children) scenario.Burst { return c.Children })
		row := func(how string, bursts []scenario.Burst) []string {
			statements := medianOf(bursts, func(b scenario.Burst) float64 { return float64(b.Statements) / n })
			return []string{
				s.label, how, millis(medianOf(bursts, took)), fmt.Sprintf("%.2f", statements),
				millis(medianOf(bursts, usualBystander)), millis(medianOf(bursts, slowestBystander)),
			}
		}
		usual := medianOf(quiet, usualBystander)
		rows = append(rows,
			[]string{s.label, "Only bystanders", "", "", millis(usual), millis(medianOf(quiet, slowestBystander))},
			row("Sagas", sagas), row("Children", children))
		if s.name == "saga" {
			verdicts = []verdict{
				{whole(n) + " children of one parent: time over that of as many sagas", medianOf(children, took) / medianOf(sagas, took), "", atMost(3)},
				{"The slowest bystander meanwhile: time over its usual", medianOf(children, slowestBystander) / usual, "", atMost(3)},
			}
		}
	}
	printTable(rows)
	return verdicts, nil
}

func took(b scenario.Burst) float64             { return ms(b.Took) }
func usualBystander(b scenario.Burst) float64   { return ms(b.Bystanders.Percentile(50)) }
func slowestBystander(b scenario.Burst) float64 { return ms(b.Bystanders.Percentile(100)) }
