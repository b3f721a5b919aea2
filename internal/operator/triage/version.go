package triage

import (
	"slices"

	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/runtime"
)

// Verdict is how a version stands, in the words that a person is shown.
type Verdict string

// The verdicts. Only CanStop and Off say that nothing needs the version.
const (
	NoWorker Verdict = "has work and no worker"
	Needed   Verdict = "still needed"
	// MayBeNeeded is a version that is off and has no work now, but that a retry or an ancestor's rollback would need.
	MayBeNeeded Verdict = "off, but may be needed"
	Unchecked   Verdict = "not fully checked"
	CanStop     Verdict = "can be switched off"
	Off         Verdict = "off, and not needed"
)

// Judge returns a version's verdict.
func Judge(v runtime.VersionInfo) Verdict {
	switch {
	case v.Unserved():
		return NoWorker
	case v.Unchecked:
		return Unchecked
	case v.CanStop() && v.Workers == 0:
		return Off
	case v.CanStop():
		return CanStop
	case v.Workers == 0:
		return MayBeNeeded
	}
	return Needed
}

// IsPast reports whether a version has no worker and no known need. Every deployment leaves one, so lists fold them away.
func IsPast(v runtime.VersionInfo) bool { return v.Workers == 0 && len(v.Needs) == 0 }

// Need is a reason to keep a version.
type Need struct {
	runtime.VersionNeed
	of *runtime.VersionInfo
}

// Needs returns those of a version.
func Needs(v runtime.VersionInfo) (needs []Need) {
	for _, n := range v.Needs {
		needs = append(needs, Need{n, &v})
	}
	return needs
}

// needWords has what a kind counts, in the singular and in the plural, and what follows that and the workflow's name.
var needWords = map[runtime.NeedKind][3]string{
	runtime.NeedUnfinished:      {"unfinished run", "unfinished runs"},
	runtime.NeedFailedRollbacks: {"failed rollback", "failed rollbacks", ", which only this version can retry or skip"},
	runtime.NeedFinishing:       {"ended instance", "ended instances", " that no worker has finished with"},
	runtime.NeedUnpinned:        {"unpinned instance", "unpinned instances", " that no other live version takes"},
	runtime.NeedAttempts:        {"attempt", "attempts"},
	runtime.NeedMoving:          {"run", "runs", " that another version has yet to accept"},
	runtime.NeedUndoable:        {"ended instance", "ended instances", " that an ancestor may still undo"},
}

// Text says the need in words.
func (n Need) Text() string {
	switch {
	case n.Kind == runtime.NeedNewRuns && n.of.Closed:
		return "may still begin runs of " + n.Workflow + ", until all its workers have heard that it is closed"
	case n.Kind == runtime.NeedNewRuns:
		return "begins new runs of " + n.Workflow
	case n.Kind == runtime.NeedQueue:
		return "serves the queue " + n.Queue + " for other workers, as no other version does"
	}
	words, subject := needWords[n.Kind], " of "+n.Workflow
	noun := words[1]
	if n.N == 1 && !n.More {
		noun = words[0]
	}
	if n.Queue != "" {
		subject = " on the queue " + n.Queue
	}
	return census.Amount{N: n.N, More: n.More}.String() + " " + noun + subject + words[2]
}

// Filter returns one that selects just the need's instances, or nil if there is none.
func (n Need) Filter() *runtime.Filter {
	switch n.Kind {
	case runtime.NeedUnfinished:
		return &runtime.Filter{Workflow: n.Workflow, Version: n.of.Version, Statuses: census.Unfinished()}
	case runtime.NeedFailedRollbacks:
		return &runtime.Filter{Workflow: n.Workflow, Version: n.of.Version, Rollback: runtime.OutcomeFailed}
	}
	return nil
}

// Has reports whether a version has a need of one of the kinds.
func Has(v runtime.VersionInfo, kinds ...runtime.NeedKind) bool {
	return slices.ContainsFunc(v.Needs, func(n runtime.VersionNeed) bool { return slices.Contains(kinds, n.Kind) })
}
