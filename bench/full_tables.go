package main

import (
	"context"
	"fmt"

	"github.com/sagagen/saga/bench/internal/checkout"
	"github.com/sagagen/saga/bench/internal/fill"
	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/internal/lists"
)

// fullTables fills one database and keeps it for all rounds, so it grows a little with each. The empty one is new each
// time. Both are on one server.
func fullTables(ctx context.Context, l *lab) ([]verdict, error) {
	mysql := l.servers[onMySQL]
	full, err := mysql.Fresh(ctx)
	if err != nil {
		return nil, err
	}
	defer full.Drop()
	templates, err := trial.Run[checkout.Templates](ctx, trial.Self, "templates", trial.Spec{Address: full.Address})
	if err != nil {
		return nil, err
	}
	mix := lists.FlatMap(templates.Ended, func(id string) []string { return []string{id, templates.Sleeping} })
	err = fill.Copies(ctx, full.Address, mix, 2*l.instances, func(done int) {
		if done%100_000 == 0 || done == 2*l.instances {
			progress("filled %d of %d", done, 2*l.instances)
		}
	})
	if err != nil {
		return nil, err
	}
	progress("waiting for the server to write the fill out")
	if err := fill.Settle(ctx, full.Address); err != nil {
		return nil, err
	}
	all, err := l.alternate(ctx, []contender{
		{"empty", "saga on empty tables", func(spec trial.Spec) (trial.Result, error) {
			return inFresh[trial.Result](ctx, mysql, trial.Self, "saga", spec)
		}},
		{"full", fmt.Sprintf("saga with %d ended and %[1]d sleeping", l.instances), func(spec trial.Spec) (trial.Result, error) {
			spec.Address, spec.ServerPID = full.Address, full.PID
			return trial.Run[trial.Result](ctx, trial.Self, "saga", spec)
		}},
	})
	if err != nil {
		return nil, err
	}
	var ratios []ratio
	for _, n := range l.clients {
		ratios = append(ratios, ratio{fmt.Sprintf("%d clients: rate on full tables over that on empty ones", n), "full", "empty", n, rate, atLeast(0.8)})
	}
	return all.judge(ratios), nil
}
