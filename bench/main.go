// Command bench measures saga against its targets, the floor and other engines. Run it with scripts/bench, on Linux.
//
// It links no other engine. Each has a command under peers, which it builds when that engine is asked for.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"syscall"

	"github.com/sagagen/saga/bench/internal/bare"
	"github.com/sagagen/saga/bench/internal/checkout"
	"github.com/sagagen/saga/bench/internal/floor"
	"github.com/sagagen/saga/bench/internal/tasks"
	"github.com/sagagen/saga/bench/internal/trial"
)

func main() {
	roles := map[string]trial.Role{
		"saga":              trial.Measure(checkout.Open),
		"saga-remote":       trial.Measure(checkout.OpenRemote),
		"saga-queue":        trial.Measure(checkout.OpenQueued),
		"saga-store":        trial.Measure(bare.Open),
		"saga-store-remote": trial.Measure(bare.OpenRemote),
		"floor":             trial.Measure(floor.Open),
		"floor-locking":     trial.Measure(floor.OpenLocking),
	}
	maps.Copy(roles, checkout.Roles)
	maps.Copy(roles, tasks.Engine.Roles())
	maps.Copy(roles, tasks.WithWakeUps.Roles())
	trial.Serve(roles)

	o, err := parseOptions(os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "bench: %v; -h lists the cases and flags\n", err)
		os.Exit(2)
	}
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	l := &lab{options: o}
	defer l.close()
	err := l.open(ctx)
	if err == nil {
		var verdicts []verdict
		if verdicts, err = o.run(ctx, l); err == nil {
			printVerdicts(verdicts)
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
