package main

import (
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

%s
Results go to standard output, and progress to standard error. A missed target is reported, and is not an error; a wrong
step, undo, event or result is. The servers keep their data under TMPDIR. With -systems saga no other engine is built or run.

Flags of %s:
%s`

type options struct {
	run     measurement
	systems []system
	dsn     string
	mysqld  []string
	profile string

	rounds           int
	warmup, duration time.Duration
	clients          []int
	instances        int
	children         int
	listeners        int
	events           int
	samples          int
	idle             time.Duration
	rate             int
	delay            time.Duration
	list             bool
}

// caseFlags declares the flags of one case. Each method takes the default, and the flag refuses what makes no sense.
type caseFlags struct {
	*flag.FlagSet
	o *options
}

func parseOptions(args []string) (options, error) {
	name := cases[0].name
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		name, args = args[0], args[1:]
	}
	i := slices.IndexFunc(cases, func(c benchCase) bool { return c.name == name })
	if i < 0 {
		return options{}, fmt.Errorf("there is no case %q", name)
	}
	o := options{run: cases[i].run}
	flags := caseFlags{flag.NewFlagSet(name, flag.ContinueOnError), &o}
	flags.SetOutput(io.Discard)
	cases[i].flags(flags)
	err := flags.Parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		flags.printUsage()
	case err != nil:
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected %q: the case comes before the flags", flags.Arg(0))
	case o.dsn != "" && o.mysqld != nil:
		err = errors.New("-mysqld cannot change the server that -mysql names")
	}
	return o, err
}

func (f caseFlags) printUsage() {
	var list, defaults strings.Builder
	for _, c := range cases {
		fmt.Fprintf(&list, "  %-12s %s\n", c.name, c.summary)
	}
	f.SetOutput(&defaults)
	f.PrintDefaults()
	fmt.Printf(usage, &list, f.Name(), &defaults)
}

// define declares a flag that parse turns into *p. The default goes through parse too.
func define[T any](f caseFlags, p *T, name, byDefault, help string, parse func(string) (T, error)) {
	set := func(text string) (err error) {
		*p, err = parse(text)
		return err
	}
	if err := set(byDefault); err != nil {
		panic(err)
	}
	f.Func(name, fmt.Sprintf("%s (default %s)", help, byDefault), set)
}

func (f caseFlags) count(p *int, name string, byDefault int, help string) {
	define(f, p, name, strconv.Itoa(byDefault), help, parseCount)
}

func (f caseFlags) span(p *time.Duration, name, byDefault, help string) {
	define(f, p, name, byDefault, help, func(text string) (time.Duration, error) {
		if d, err := time.ParseDuration(text); err == nil && d > 0 {
			return d, nil
		}
		return 0, errors.New("it is not a positive duration")
	})
}

func (f caseFlags) spanOrZero(p *time.Duration, name, byDefault, help string) {
	define(f, p, name, byDefault, help, func(text string) (time.Duration, error) {
		if d, err := time.ParseDuration(text); err == nil && d >= 0 {
			return d, nil
		}
		return 0, errors.New("it is neither zero nor a positive duration")
	})
}

func parseCount(text string) (int, error) {
	if n, err := strconv.Atoi(text); err == nil && n > 0 {
		return n, nil
	}
	return 0, fmt.Errorf("%q is not a positive number", text)
}

// listOf returns a parser for distinct items with commas between.
func listOf[T comparable](parse func(string) (T, error)) func(string) ([]T, error) {
	return func(text string) (items []T, err error) {
		for field := range strings.SplitSeq(text, ",") {
			item, err := parse(field)
			if err != nil {
				return nil, err
			}
			if slices.Contains(items, item) {
				return nil, fmt.Errorf("%q is repeated", field)
			}
			items = append(items, item)
		}
		return items, nil
	}
}

// systems declares which systems are measured, and on which MySQL.
func (f caseFlags) systems(byDefault string, among []system) {
	define(f, &f.o.systems, "systems", byDefault, "some `names` of "+namesOf(among), listOf(func(name string) (system, error) {
		i := slices.IndexFunc(among, func(s system) bool { return s.name == name })
		if i < 0 {
			return system{}, fmt.Errorf("%q is not one of %s", name, namesOf(among))
		}
		return among[i], nil
	}))
	f.server()
}

func (f caseFlags) bothEngines() { f.systems("saga,dbos", engines(systems)) }

func (f caseFlags) sagaOnly() {
	f.o.systems = systems[:1]
	f.server()
}

func (f caseFlags) server() {
	f.StringVar(&f.o.dsn, "mysql", "", "the `DSN` of a running MySQL, whose user may create databases; its other work spoils counts and CPU times")
	f.Func("mysqld", "an extra `option` for the throwaway MySQL, such as --skip-log-bin; can be repeated", func(s string) error {
		f.o.mysqld = append(f.o.mysqld, s)
		return nil
	})
}

func (f caseFlags) rounds(byDefault int) {
	f.count(&f.o.rounds, "rounds", byDefault, "the `number` of times that each measurement is made")
	f.StringVar(&f.o.profile, "cpuprofile", "", "write the last round's CPU profiles to files whose names begin with `PREFIX`")
}

func (f caseFlags) timing(warmup, duration string) {
	f.spanOrZero(&f.o.warmup, "warmup", warmup, "the `time` before each measurement")
	f.span(&f.o.duration, "duration", duration, "the `time` of each measurement; clients go on until they have had three results each on average")
}

func (f caseFlags) clients(byDefault string) {
	define(f, &f.o.clients, "clients", byDefault, "the `numbers` of clients, with commas between", listOf(parseCount))
}
