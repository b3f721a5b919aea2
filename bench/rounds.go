package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/sagagen/saga/bench/internal/trial"
)

// inRounds measures every side once in each round, so that a machine whose speed drifts treats them all alike. Every
// other round goes backwards: none always follows the same one. It returns each side's results.
func inRounds[S comparable, R any](ctx context.Context, rounds int, sides []S, measure func(round int, side S) (R, error)) (map[S][]R, error) {
	all, order := map[S][]R{}, slices.Clone(sides)
	for round := 1; round <= rounds && ctx.Err() == nil; round++ {
		for _, side := range order {
			r, err := measure(round, side)
			if err != nil {
				return nil, err
			}
			all[side] = append(all[side], r)
		}
		slices.Reverse(order)
	}
	return all, ctx.Err()
}

// enginesInRounds runs one case of package scenario on each chosen engine. brief puts a result in a line of progress.
func enginesInRounds[R any](ctx context.Context, l *lab, name string, spec trial.Spec, brief func(R) string) (map[system][]R, error) {
	return inRounds(ctx, l.rounds, engines(l.systems), func(round int, s system) (R, error) {
		spec.Profile = l.profileOf(round, s.name+"-"+name)
		r, err := inFresh[R](ctx, l.serverOf(s), l.programOf(s), s.name+"-"+name, spec)
		if err == nil {
			progress("round %d  %s  %-4s  %s", round, name, s.name, brief(r))
		}
		return r, err
	})
}

// profileOf returns what goes in trial.Spec.Profile.
func (l *lab) profileOf(round int, name string) string {
	if l.profile == "" || round != l.rounds {
		return ""
	}
	return fmt.Sprintf("%s-%s", l.profile, name)
}
