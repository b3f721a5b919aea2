package main

import "context"

// measurement prints its figures, and returns those for which there is a target.
type measurement func(context.Context, *lab) ([]verdict, error)

// benchCase is what the command can be asked for.
type benchCase struct {
	name, summary string
	run           measurement
	flags         func(caseFlags)
}

// quickSystems leaves out those that take minutes to build and to measure.
const quickSystems = "saga,saga-remote,saga-store,saga-store-remote,floor,dbos,dbos-remote"

// cases begins with the default.
var cases = []benchCase{
	{"targets", "the next six cases in short, and one table of their targets (the default)", targets, func(f caseFlags) {
		f.systems(quickSystems, systems)
		f.rounds(3)
		f.timing("1s", "3s")
		f.clients("1,256")
		childrenFlags(f)
		eventsFlags(f)
		wakeUpFlags(f)
		mixFlags(f)
		weighFlags(f)
		f.BoolVar(&f.o.list, "list", false, "run the case list too, which takes about a minute more")
	}},
	{"compare", "closed-loop clients on saga, its store alone, the floor and other engines", compare, func(f caseFlags) {
		f.systems(quickSystems, systems)
		f.rounds(5)
		f.timing("2s", "10s")
		f.clients("1,256")
	}},
	{"children", "the children of one parent against as many sagas, and what a bystander notices", children, func(f caseFlags) {
		f.bothEngines()
		f.rounds(3)
		childrenFlags(f)
	}},
	{"events", "the statements for each event that another process sends", events, func(f caseFlags) {
		f.bothEngines()
		f.rounds(3)
		eventsFlags(f)
	}},
	{"wake-ups", "how soon an idle worker acts on another process's start or event, and what it costs", wakeUps, func(f caseFlags) {
		f.bothEngines()
		wakeUpFlags(f)
	}},
	{"mix", "slow steps, an event and a child, at a fixed rate and at a distance from the database", mix, func(f caseFlags) {
		f.bothEngines()
		f.rounds(3)
		f.timing("2s", "10s")
		mixFlags(f)
	}},
	{"memory", "a worker's memory for each instance that is inside a step", memory, func(f caseFlags) {
		f.bothEngines()
		weighFlags(f)
	}},
	{"list", "a list by an id prefix that only old instances have, of 1,000,000; in targets only with -list", list, func(caseFlags) {}},
	{"soak", "a worker's memory over a long run", soak, func(f caseFlags) {
		f.sagaOnly()
		f.span(&f.o.duration, "duration", "5m", "the `time` of the run")
	}},
	{"full-tables", "saga's rate on tables full of ended and sleeping instances, against empty ones", fullTables, func(f caseFlags) {
		f.sagaOnly()
		f.rounds(5)
		f.timing("2s", "10s")
		f.clients("256")
		f.count(&f.o.instances, "instances", 1_000_000, "the `number` that have ended, and of others that are sleeping")
	}},
	{"takeover", "how soon the instances of a killed worker move again", takeover, func(f caseFlags) {
		f.sagaOnly()
		f.count(&f.o.instances, "instances", 10_000, "the `number` that the killed worker has; a worker takes 10,000 at most")
		f.count(&f.o.rounds, "rounds", 3, "the `number` of workers that are killed")
	}},
}

// targets begins with the wake-ups, because a server that has been busy goes on working for a while and would not be idle.
func targets(ctx context.Context, l *lab) ([]verdict, error) {
	parts := []measurement{compare}
	if len(engines(l.systems)) > 0 {
		parts = []measurement{wakeUps, compare, children, events, mix, memory}
	}
	if l.list {
		parts = append(parts, list)
	}
	var all []verdict
	for _, part := range parts {
		verdicts, err := part(ctx, l)
		if err != nil {
			return nil, err
		}
		all = append(all, verdicts...)
	}
	return all, nil
}
