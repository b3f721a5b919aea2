package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

const usage = `Usage: scripts/bench [CASE] [flags]

  compare      saga, the floor and other engines, in alternation (the default)
  full-tables  saga's rate on tables full of ended and sleeping instances, against empty ones
  memory       a worker's memory for each running instance, and over a long run
  takeover     how soon the instances of a killed worker move again

Results go to standard output, and progress to standard error. A missed target is reported, and is not an error; a wrong
step, undo or result is. The servers keep their data under TMPDIR.

Flags of %s:
`

type options struct {
	run              func(context.Context, *lab) error
	systems          []system
	clients          []int
	rounds           int
	instances        int
	warmup, duration time.Duration
	dsn, profile     string
	mysqld           []string
}

func parseOptions(args []string) (options, error) {
	name := "compare"
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		name, args = args[0], args[1:]
	}
	o := options{rounds: 1, instances: 1, duration: time.Second}
	systemList, clientList := "saga", "256"
	flags := flag.NewFlagSet(name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&o.dsn, "mysql", "", "the `DSN` of a running MySQL to use, whose user may create databases")
	flags.Func("mysqld", "an extra `option` for the throwaway MySQL, such as --skip-log-bin; can be repeated", func(s string) error {
		o.mysqld = append(o.mysqld, s)
		return nil
	})
	alternation := func(clients string) {
		flags.StringVar(&clientList, "clients", clients, "the `numbers` of clients, with commas between")
		flags.IntVar(&o.rounds, "rounds", 5, "how often each measurement is made")
		flags.DurationVar(&o.duration, "duration", 10*time.Second, "of each measurement; longer if the clients have not had three results each on average")
		flags.DurationVar(&o.warmup, "warmup", 2*time.Second, "before each measurement")
		flags.StringVar(&o.profile, "cpuprofile", "", "write the last round's CPU profiles to `PREFIX`-SYSTEM-CLIENTS.prof")
	}
	switch name {
	case "compare":
		o.run = compare
		alternation("1,256")
		flags.StringVar(&systemList, "systems", "saga,saga-remote,floor,go-workflows,dbos,temporal", "`names` from "+systemNames())
	case "full-tables":
		o.run = fullTables
		alternation("256")
		flags.IntVar(&o.instances, "instances", 1_000_000, "how many have ended, and how many more are sleeping")
	case "memory":
		o.run = memory
		flags.IntVar(&o.instances, "instances", 5000, "how many are held inside a step; a worker takes 10,000 at most")
		flags.DurationVar(&o.duration, "duration", 5*time.Minute, "of the long run, which has 256 clients")
	case "takeover":
		o.run = takeover
		flags.IntVar(&o.instances, "instances", 10_000, "how many the killed worker has; a worker takes 10,000 at most")
		flags.IntVar(&o.rounds, "rounds", 3, "how many workers are killed")
	default:
		return o, fmt.Errorf("there is no case %q", name)
	}
	err := flags.Parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		var defaults strings.Builder
		flags.SetOutput(&defaults)
		flags.PrintDefaults()
		fmt.Printf(usage+"%s", name, &defaults)
		return o, err
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected %q: the case comes before the flags", flags.Arg(0))
	case o.rounds < 1 || o.instances < 1 || o.duration <= 0 || o.warmup < 0:
		return o, errors.New("counts and durations must be positive")
	case o.dsn != "" && o.mysqld != nil:
		return o, errors.New("-mysqld cannot change the server that -mysql names")
	}
	for field := range strings.SplitSeq(clientList, ",") {
		n, err := strconv.Atoi(field)
		if err != nil || n < 1 || slices.Contains(o.clients, n) {
			return o, fmt.Errorf("-clients: %q is repeated, or is not a positive number", field)
		}
		o.clients = append(o.clients, n)
	}
	for field := range strings.SplitSeq(systemList, ",") {
		named := func(s system) bool { return s.name == field }
		i := slices.IndexFunc(systems, named)
		if i < 0 || slices.ContainsFunc(o.systems, named) {
			return o, fmt.Errorf("-systems: %q is repeated, or is not one of %s", field, systemNames())
		}
		o.systems = append(o.systems, systems[i])
	}
	return o, nil
}
