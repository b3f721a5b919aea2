package main

import (
	"context"
	"fmt"

	"github.com/sagagen/saga/bench/internal/checkout"
	"github.com/sagagen/saga/bench/internal/trial"
)

func takeover(ctx context.Context, l *lab) ([]verdict, error) {
	rows := [][]string{{"Round", "First moving, s", "All moving, s", "All ended, s"}}
	var slowest float64
	for round := 1; round <= l.rounds; round++ {
		progress("round %d", round)
		t, err := inFresh[checkout.Takeover](ctx, l.servers[onMySQL], trial.Self, "take-over", trial.Spec{Clients: l.instances})
		if err != nil {
			return nil, err
		}
		slowest = max(slowest, t.AllMoved.Seconds())
		rows = append(rows, []string{
			fmt.Sprint(round), fmt.Sprintf("%.2f", t.FirstMoved.Seconds()),
			fmt.Sprintf("%.2f", t.AllMoved.Seconds()), fmt.Sprintf("%.2f", t.AllEnded.Seconds()),
		})
	}
	fmt.Printf("\nA worker with %d instances inside a step gets SIGKILL just after it renews its lease of %v. Times since then:\n\n",
		l.instances, checkout.DefaultLease)
	printTable(rows)
	return []verdict{{"Until all are moving again, in the slowest round", slowest, " s", atMost(checkout.DefaultLease.Seconds() + 5)}}, nil
}
