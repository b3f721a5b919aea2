package sagatest

import (
	"slices"
	"strings"
	"testing"

	"github.com/sagagen/saga/runtime"
)

// search chooses the cases of Explore.
//
// Its first round has only faults in steps, in the combinations that plan.extend allows. Its second round has the disturbances:
// cancellations, and faults in sends. To keep their number in proportion to the saga's length, each is tried once, on top of the
// first case that came to its site, and further faults go only to sites that no case has come to before.
type search struct {
	maxFaults int
	worker    []runtime.WorkerOption
	without   []FaultKind
	only      []string // nil unless one case is to be reproduced

	first, second []plan
	reached       map[site]bool
	offered       map[Fault]bool

	// isReady says that the scenario expects every disturbance. Otherwise, what it has put up with in the first round decides:
	// the instances that have failed, and the sends that were refused.
	isReady bool
	failed  map[string]bool
	refused map[site]bool

	tried, missed, cut, heldBack int
	mostFaults                   int // that have struck in one case
}

func newSearch() *search {
	return &search{
		maxFaults: 5, first: []plan{{}},
		reached: map[site]bool{}, offered: map[Fault]bool{}, failed: map[string]bool{}, refused: map[site]bool{},
	}
}

// next returns the next case to run, unless there is none.
func (s *search) next() (p plan, ok bool) {
	if len(s.first) > 0 {
		p, s.first = s.first[0], s.first[1:]
		return p, true
	}
	for len(s.second) > 0 {
		if p, s.second = s.second[0], s.second[1:]; s.isReady || s.isExpected(p) {
			return p, true
		}
		s.heldBack++
	}
	return plan{}, false
}

// isExpected reports whether a case's last fault shows the scenario only such failures as it has put up with before.
func (s *search) isExpected(p plan) bool {
	switch kind := p.last().Kind; {
	case kind.cancels():
		mayRefuseAnew := slices.ContainsFunc(p.cancel.laterSends, func(at site) bool { return !s.refused[at] })
		return s.failed[p.cancel.instance] && p.cancel.followsAStep && !mayRefuseAnew
	case kind == SendCrashes:
		return true
	default:
		return slices.Contains(stepFaults, kind)
	}
}

// learn takes a case in which the invariant held, and queues those that add one fault to it.
func (s *search) learn(p plan, run *trial) {
	s.tried++
	s.mostFaults = max(s.mostFaults, len(run.struck))
	if len(run.struck) < len(p.faults) {
		s.missed++
		return
	}
	if p.isDisturbed() {
		s.second = s.admit(s.second, p.extendAtNewCalls(run, s.reached))
	} else {
		s.noteWhatWasPutUpWith(run)
		s.first = s.admit(s.first, p.extend(run))
	}
	for _, c := range run.calls {
		s.reached[c.site] = s.reached[c.site] || c.attempts > 0
	}
	s.second = s.admit(s.second, slices.DeleteFunc(p.disturb(run), func(next plan) bool {
		wasOffered := s.offered[next.last()]
		s.offered[next.last()] = true
		return wasOffered
	}))
}

func (s *search) noteWhatWasPutUpWith(run *trial) {
	for _, e := range run.history {
		// A child also ends cancelled when its parent undoes it, which is no failure of its own.
		isCancelledRoot := e.Kind == runtime.WorkflowCancelled && len(run.host.ancestorsOf(e.InstanceID)) == 0
		if e.Kind == runtime.WorkflowErrored || isCancelledRoot {
			s.failed[run.names[e.InstanceID]] = true
		}
	}
	for _, sent := range run.sends {
		s.isReady = s.isReady || sent.isCall
		s.refused[sent.site] = s.refused[sent.site] || sent.wasRefused.Load()
	}
}

// admit adds to a queue those of the cases that the options allow.
func (s *search) admit(queue, cases []plan) []plan {
	// Only within an instance is the order of the starts the same every time.
	slices.SortStableFunc(cases, func(a, b plan) int { return strings.Compare(a.last().Instance, b.last().Instance) })
	for _, p := range cases {
		switch {
		case slices.Contains(s.without, p.last().Kind):
		case s.only != nil && !slices.Contains(s.only, p.last().String()):
		case len(p.faults) > s.maxFaults:
			s.cut++
		default:
			queue = append(queue, p)
		}
	}
	return queue
}

// report ends a search in which no case broke.
func (s *search) report(t *testing.T) {
	t.Helper()
	if s.mostFaults < len(s.only) {
		t.Fatalf("sagatest: Only: the scenario has no case with the faults %q", s.only)
	}
	t.Logf("sagatest: the invariant held in %d cases", s.tried)
	if s.cut > 0 {
		t.Logf("sagatest: at least %d cases with more than %d faults were left out; see MaxFaults", s.cut, s.maxFaults)
	}
	if s.heldBack > 0 {
		t.Logf("sagatest: %d cancellations and faults in sends were left out, since the scenario may not expect them; see AllFaults", s.heldBack)
	}
	if s.missed > 0 {
		t.Logf("sagatest: in %d cases a fault did not strike, because the scenario does not make the same calls every time", s.missed)
	}
}
