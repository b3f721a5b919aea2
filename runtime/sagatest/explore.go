package sagatest

import (
	"testing"

	"github.com/sagagen/saga/runtime"
)

// Scenario sets up one case of Explore. It builds a fresh world for the steps to act on, registers the workflows, starts
// at least one instance, and returns the invariant: a function that says what is wrong with that world, if anything.
// It may wait for results and send events, but must expect any instance to fail.
type Scenario func(t *testing.T, env *Env) (invariant func() error)

// Explore tries to break a saga, and fails the test with the first case that does, and its history.
//
// It runs the scenario as Run would, first with no fault, and then once for each kind of fault at each call of a step or a
// rollback, in children too. Calls that only a fault leads to, as most rollbacks are, get each fault in turn on top of
// that one; so do the calls that follow a step's failure. Cases with fewer faults come first. After those, it cancels at
// each step and each wait, and disturbs each event and call that the scenario sends; but see AllFaults.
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
	s := newSearch()
	for _, o := range opts {
		if o != nil {
			o.apply(s)
		}
	}
	if s.maxFaults < 1 {
		t.Fatalf("sagatest: MaxFaults(%d): the limit must be at least 1", s.maxFaults)
	}
	for p, ok := s.next(); ok; p, ok = s.next() {
		run := runTrial(t, scenario, p.faults, s)
		if run.err != nil {
			return run.counterexample()
		}
		if s.tried == 0 && !run.hasSites() {
			t.Fatal("sagatest: the scenario ran no step, waited for nothing and sent nothing, so there is nothing to explore")
		}
		s.learn(p, run)
	}
	s.report(t)
	return nil
}

// ExploreOption is an option for Explore and Find.
type ExploreOption interface{ apply(*search) }

type searchOption func(*search)

func (o searchOption) apply(s *search) { o(s) }

// MaxFaults limits the faults in one case. The default is 5, which reaches the rollbacks of a third fallback.
func MaxFaults(n int) ExploreOption { return searchOption(func(s *search) { s.maxFaults = n }) }

// AllFaults says that the scenario is ready for any instance to be cancelled and for any send to go wrong, as one that makes a
// call is taken to be. For any other scenario, Explore holds back the faults that could fail it though its saga is right:
//
//   - those of a send, except SendCrashes;
//   - the cancellation of an instance that no fault in a step has failed;
//   - a cancellation before the first step, or before a send that no fault in a step has had refused.
//
// The test's log says how many cases that left out.
func AllFaults() ExploreOption { return searchOption(func(s *search) { s.isReady = true }) }

// Without leaves out faults of some kinds, such as Cancellations.
func Without(kinds ...FaultKind) ExploreOption {
	return searchOption(func(s *search) { s.without = append(s.without, kinds...) })
}

// Only reproduces one case, given its faults as a counterexample prints them. Explore runs the case with no fault, and then
// adds the faults one at a time. The test fails if the scenario has no such case.
func Only(faults ...string) ExploreOption {
	return searchOption(func(s *search) { s.only, s.isReady = append([]string{}, faults...), true })
}

// WorkerOptions gives options to the worker of every case. Faults strike outside its middleware. It logs nothing unless
// it is given a logger.
func WorkerOptions(opts ...runtime.WorkerOption) ExploreOption {
	return searchOption(func(s *search) { s.worker = append(s.worker, opts...) })
}
