package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sagagen/saga/bench/internal/delay"
	"github.com/sagagen/saga/bench/internal/scenario"
	"github.com/sagagen/saga/bench/internal/trial"
)

func mixFlags(f caseFlags) {
	f.count(&f.o.rate, "rate", 50, "the `number` of arrivals in a second, in the mix")
	f.spanOrZero(&f.o.delay, "delay", "2ms", "the `time` that is added to each round trip to the database, in the mix")
}

func mix(ctx context.Context, l *lab) ([]verdict, error) {
	all, err := inRounds(ctx, l.rounds, engines(l.systems), func(round int, s system) (trial.Result, error) {
		spec := trial.Spec{Rate: l.rate, Delay: l.delay, Warmup: l.warmup, Duration: l.duration, Profile: l.profileOf(round, s.name+"-mix")}
		r, err := l.mixAtADistance(ctx, s, spec)
		if err == nil {
			progress("round %d  mix  %-4s  p50 %s  p99 %s", round, s.name, millis(p50(r)), millis(p99(r)))
		}
		return r, err
	})
	if err != nil {
		return nil, err
	}
	fmt.Printf("\nThe mix, at %d arrivals a second and with %v added to each round trip. Its own waits take %v. Medians of %d rounds of %v:\n\n",
		l.rate, l.delay, scenario.MixLeast, l.rounds, l.duration)
	rows := [][]string{{"System", "p50", "p99", cpuHeading}}
	for _, s := range engines(l.systems) {
		rows = append(rows, []string{s.label, millis(medianOf(all[s], p50)), millis(medianOf(all[s], p99)), cpuOf(all[s])})
	}
	printTable(rows)
	return nil, nil
}

// mixAtADistance keeps the proxy in this process, so that its CPU time is not the engine's.
func (l *lab) mixAtADistance(ctx context.Context, s system, spec trial.Spec) (trial.Result, error) {
	db, err := l.serverOf(s).Fresh(ctx)
	if err != nil {
		return trial.Result{}, err
	}
	defer db.Drop()
	if db.Endpoint == "" {
		return trial.Result{}, errors.New("the mix needs a server that is reached by TCP")
	}
	proxy, err := delay.Start(db.Endpoint, spec.Delay)
	if err != nil {
		return trial.Result{}, err
	}
	defer proxy.Close()
	spec.Address, spec.ServerPID = strings.Replace(db.Address, db.Endpoint, proxy.Endpoint(), 1), db.PID
	return trial.Run[trial.Result](ctx, l.programOf(s), s.name+"-mix", spec)
}
