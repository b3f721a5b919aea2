package main

import (
	"context"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/internal/lists"
)

var compareTargets = []ratio{
	{"256 clients: rate over the floor's", "saga", "floor", 256, rate, atLeast(0.55)},
	{"The same for the store with no engine, which bounds it", "saga-store", "floor", 256, rate, noGoal},
	{"256 clients: rate over DBOS's", "saga", "dbos", 256, rate, atLeast(8)},
	{"The same for the store with no engine, which bounds it", "saga-store", "dbos", 256, rate, noGoal},
	{"1 client: p50 over the floor's", "saga", "floor", 1, p50, atMost(1.5)},
	{"The same for the store with no engine, which bounds it", "saga-store", "floor", 1, p50, noGoal},
	{"1 client: p50 over DBOS's", "saga", "dbos", 1, p50, below(1)},
	{"The same for the store with no engine, which bounds it", "saga-store", "dbos", 1, p50, noGoal},
	{"256 clients in another process: rate over that in the worker's", "saga-remote", "saga", 256, rate, atLeast(0.7)},
	{"The same for the store with no engine, which bounds it", "saga-store-remote", "saga", 256, rate, noGoal},
	{"256 clients, all steps on a queue: rate over that with none", "saga-queue", "saga", 256, rate, atLeast(0.4)},
}

func compare(ctx context.Context, l *lab) ([]verdict, error) {
	all, err := l.alternate(ctx, lists.Map(l.systems, func(s system) contender {
		return contender{s.name, s.label, func(spec trial.Spec) (trial.Result, error) {
			return inFresh[trial.Result](ctx, l.serverOf(s), l.programOf(s), s.name, spec)
		}}
	}))
	return all.judge(compareTargets), err
}
