package sagatest

import (
	"cmp"
	"slices"
)

// plan is a case that is yet to be run.
type plan struct {
	faults []Fault
	known  map[site]bool // the calls that were made without the last fault
	// compound says that a fault other than the first is at a call that was known before. A case has at most one such,
	// or a workflow that handles its errors would be tried with every subset of its steps failing.
	compound bool
	cancel   cancellation // if the last fault is one
}

// cancellation is what a cancellation may show the scenario.
type cancellation struct {
	instance     string // the name of the one that fails
	followsAStep bool
	laterSends   []site // they may be refused
}

func (p plan) last() Fault { return p.faults[len(p.faults)-1] }

func (p plan) and(f Fault) []Fault { return append(slices.Clip(p.faults), f) }

// isDisturbed reports whether the case has a cancellation or a fault in a send.
func (p plan) isDisturbed() bool {
	return slices.ContainsFunc(p.faults, func(f Fault) bool { return !slices.Contains(stepFaults, f.Kind) })
}

// extend returns the cases that add one fault in a step to p, given how p ran.
func (p plan) extend(run *trial) (next []plan) {
	reached := map[site]bool{}
	afterFailure := len(run.calls) // the first call that began after the last fault had failed its step
	for _, c := range run.calls {
		reached[c.site] = c.attempts > 0
		if len(p.faults) > 0 && c.site == p.last().site() && c.failedAt > 0 {
			afterFailure = c.failedAt
		}
	}
	for i, c := range run.calls {
		known := p.known[c.site]
		if known && (p.compound || i < afterFailure) {
			continue
		}
		for _, kind := range c.possible(stepFaults...) {
			next = append(next, plan{faults: p.and(c.with(kind)), known: reached, compound: p.compound || known})
		}
	}
	return next
}

// extendAtNewCalls is extend for only those calls that no case has reached before.
func (p plan) extendAtNewCalls(run *trial, reached map[site]bool) (next []plan) {
	for _, c := range run.calls {
		if !reached[c.site] {
			for _, kind := range c.possible(stepFaults...) {
				next = append(next, plan{faults: p.and(c.with(kind))})
			}
		}
	}
	return next
}

// possible returns those of the kinds that could have struck the call.
func (c *call) possible(kinds ...FaultKind) (possible []FaultKind) {
	for _, kind := range kinds {
		if c.attempts > 0 && c.fault.Kind == "" && (kind.early() || c.succeeded.Load()) {
			possible = append(possible, kind)
		}
	}
	return possible
}

// disturb returns the cases that add a cancellation or a fault in a send to p, given how p ran. A case has at most one of each.
func (p plan) disturb(run *trial) (next []plan) {
	if !slices.ContainsFunc(p.faults, func(f Fault) bool { return f.site().isSend() }) {
		next = p.disturbSends(run)
	}
	if !slices.ContainsFunc(p.faults, func(f Fault) bool { return f.Kind.cancels() }) {
		next = append(next, p.cancelEverywhere(run)...)
	}
	return next
}

func (p plan) disturbSends(run *trial) (next []plan) {
	for _, sent := range run.sends {
		for _, kind := range run.possibleInSend(sent) {
			next = append(next, plan{faults: p.and(sent.with(kind))})
		}
	}
	return next
}

func (p plan) cancelEverywhere(run *trial) (next []plan) {
	for _, c := range run.calls {
		kinds := c.possible(CancelBefore, CancelDuring, CancelAfter)
		if c.rollback { // nothing interrupts it, so the moment makes no difference
			kinds = c.possible(CancelDuring)
		}
		next = append(next, p.cancelAt(run, &c.point, kinds...)...)
	}
	for _, wait := range run.waits {
		next = append(next, p.cancelAt(run, wait, CancelWaiting)...)
	}
	return next
}

// cancelAt returns the cases that cancel, at a point, its instance or one of that instance's ancestors.
func (p plan) cancelAt(run *trial, at *point, kinds ...FaultKind) (next []plan) {
	if !at.cancellable {
		return nil
	}
	var laterSends []site
	for _, sent := range run.sends {
		if !sent.reached.Before(at.reached) {
			laterSends = append(laterSends, sent.site)
		}
	}
	followsAStep := slices.ContainsFunc(run.calls, func(c *call) bool { return !c.reached.After(at.reached) })
	var ancestors []string
	for _, id := range run.host.ancestorsOf(at.id) {
		ancestors = append(ancestors, run.names[id])
	}
	for _, ancestor := range append(ancestors, "") {
		for _, kind := range kinds {
			f := at.with(kind)
			f.Ancestor = ancestor
			next = append(next, plan{faults: p.and(f), cancel: cancellation{cmp.Or(ancestor, run.names[at.id]), followsAStep, laterSends}})
		}
	}
	return next
}
