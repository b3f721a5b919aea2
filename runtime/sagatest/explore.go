package sagatest

import (
	"slices"
	"strings"
	"testing"

	"github.com/sagagen/saga/runtime"
)

// Scenario sets up one case of Explore. It builds a fresh world for the steps to act on, registers the workflows, starts
// at least one instance, and returns the invariant: a function that says what is wrong with that world, if anything.
// It may wait for results and send events, but must expect any instance to fail.
type Scenario func(t *testing.T, env *Env) (invariant func() error)

// Explore tries to break a saga, and fails the test with the first case that does, and its history.
//
// It runs the scenario as Run would, first with no fault, and then once for each FaultKind at each call of a step or a
// rollback, in children too. Calls that only a fault leads to, as most rollbacks are, get each fault in turn on top of
// that one; so do the calls that follow a step's failure. Cases with fewer faults come first.
//
// When every instance has ended, it calls the invariant. A case also breaks if an instance stays stuck, never ends, or
// has a rollback that fails by itself.
func Explore(t *testing.T, scenario Scenario, opts ...ExploreOption) {
	t.Helper()
	if broken := Find(t, scenario, opts...); broken != nil {
		t.Fatalf("sagatest: the saga breaks: %s", broken)
	}
}

// Find is Explore for a test that expects a bug. It returns the case that breaks the saga, or nil if none does.
func Find(t *testing.T, scenario Scenario, opts ...ExploreOption) *Counterexample {
	t.Helper()
	s := search{maxFaults: 5}
	for _, o := range opts {
		if o != nil {
			o.apply(&s)
		}
	}
	if s.maxFaults < 1 {
		t.Fatalf("sagatest: MaxFaults(%d): the limit must be at least 1", s.maxFaults)
	}
	tried, missed, cut := 0, 0, 0
	for queue := []plan{{}}; len(queue) > 0; queue = queue[1:] {
		p := queue[0]
		run := runTrial(t, scenario, p.faults, s.worker)
		if run.err != nil {
			return run.counterexample()
		}
		next := p.extend(run)
		switch tried++; {
		case tried == 1 && len(next) == 0:
			t.Fatal("sagatest: the scenario ran no step, so there is nothing to explore")
		case len(run.struck) < len(p.faults):
			missed++
		case len(p.faults) < s.maxFaults:
			queue = append(queue, next...)
		default:
			cut += len(next)
		}
	}
	t.Logf("sagatest: the invariant held in %d cases", tried)
	if cut > 0 {
		t.Logf("sagatest: at least %d cases with more than %d faults were left out; see MaxFaults", cut, s.maxFaults)
	}
	if missed > 0 {
		t.Logf("sagatest: in %d cases a fault did not strike, because the scenario does not make the same calls every time", missed)
	}
	return nil
}

// plan is a case that is yet to be run.
type plan struct {
	faults []Fault
	known  map[site]bool // the calls that were made without the last fault
	// compound says that a fault other than the first is at a call that was known before. A case has at most one such,
	// or a workflow that handles its errors would be tried with every subset of its steps failing.
	compound bool
}

// extend returns the cases that add one fault to p, given how p ran.
func (p plan) extend(run *trial) (next []plan) {
	reached := map[site]bool{}
	afterFailure := len(run.calls) // the first call that began after the last fault had failed its step
	for _, c := range run.calls {
		reached[c.site] = c.attempts > 0
		if n := len(p.faults); n > 0 && c.site == p.faults[n-1].site() && c.failedAt > 0 {
			afterFailure = c.failedAt
		}
	}
	for i, c := range run.calls {
		known := p.known[c.site]
		if c.attempts == 0 || c.fault != "" || known && (p.compound || i < afterFailure) {
			continue
		}
		for _, kind := range faultKinds {
			if kind.early() || c.succeeded.Load() {
				next = append(next, plan{append(slices.Clip(p.faults), c.with(kind)), reached, p.compound || known})
			}
		}
	}
	// Only within an instance is the order of the starts the same every time.
	slices.SortStableFunc(next, func(a, b plan) int {
		return strings.Compare(a.faults[len(p.faults)].Instance, b.faults[len(p.faults)].Instance)
	})
	return next
}

// ExploreOption is an option for Explore and Find.
type ExploreOption interface{ apply(*search) }

type search struct {
	maxFaults int
	worker    []runtime.WorkerOption
}

type searchOption func(*search)

func (o searchOption) apply(s *search) { o(s) }

// MaxFaults limits the faults in one case. The default is 5, which reaches the rollbacks of a third fallback.
func MaxFaults(n int) ExploreOption { return searchOption(func(s *search) { s.maxFaults = n }) }

// WorkerOptions gives options to the worker of every case. Faults strike outside its middleware. It logs nothing unless
// it is given a logger.
func WorkerOptions(opts ...runtime.WorkerOption) ExploreOption {
	return searchOption(func(s *search) { s.worker = append(s.worker, opts...) })
}
