package main

import (
	"context"

	"github.com/sagagen/saga/bench/internal/trial"
)

var compareTargets = []ratio{
	{"256 clients, rate over the floor's", "saga", "floor", 256, rate, atLeast(0.6)},
	{"256 clients, rate over DBOS's", "saga", "dbos", 256, rate, atLeast(10)},
	{"1 client, p50 over the floor's", "saga", "floor", 1, p50, atMost(1.6)},
	{"1 client, p50 over DBOS's", "saga", "dbos", 1, p50, below(1)},
	{"256 clients, rate from another process over that in process", "saga-remote", "saga", 256, rate, atLeast(0.5)},
}

func compare(ctx context.Context, l *lab) error {
	var contenders []contender
	for _, s := range l.systems {
		program := trial.Self
		if s.module != "" {
			program = l.peers
		}
		contenders = append(contenders, contender{s.name, s.label, func(spec trial.Spec) (trial.Result, error) {
			return inFresh[trial.Result](ctx, l.servers[s.server], program, s.name, spec)
		}})
	}
	all, err := l.alternate(ctx, contenders)
	if err != nil {
		return err
	}
	all.printRatios(compareTargets)
	return nil
}
