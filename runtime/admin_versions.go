package runtime

import (
	"context"
	"fmt"
	"slices"
)

// VersionReport says what still needs each version.
type VersionReport struct {
	// Versions are those that have a live worker or an instance, or are closed, in order.
	Versions []VersionInfo
	// Blocked are the workflows whose new runs wait because all the versions that have them are closed.
	Blocked []BlockedWorkflow
}

// VersionInfo says how a version stands.
type VersionInfo struct {
	Version string
	Workers int // the live ones, with those that only serve queues
	Closed  bool
	// Needs are the reasons to keep it running. The kinds that take a scan are looked for only if there is no other.
	Needs []VersionNeed
	// Unchecked says that no need was found, but that the scan was cut short or not asked for, so there may be one.
	Unchecked bool
}

// CanStop reports whether it is certain that nothing needs the version, so that its workers can be switched off.
func (v VersionInfo) CanStop() bool { return len(v.Needs) == 0 && !v.Unchecked }

// Unserved reports whether the version has work that none of its live workers can do.
func (v VersionInfo) Unserved() bool {
	return slices.ContainsFunc(v.Needs, func(n VersionNeed) bool { return n.Unserved })
}

// VersionNeed is one reason to keep a version running.
type VersionNeed struct {
	Kind NeedKind
	// Workflow is set for all kinds but NeedAttempts and NeedQueue, which have a Queue.
	Workflow, Queue string
	// N counts the instances or attempts. More says that counting stopped at a limit, so there may be more than N.
	N    int
	More bool
	// Example is the id of one of the instances, for the kinds that no Filter selects.
	Example string
	// Unserved says that the instances have work to do, and that no live worker of the version has their workflow.
	Unserved bool
}

// NeedKind is a way in which a version is needed. Later versions may add kinds.
type NeedKind string

// The kinds of need. The last two take a scan.
const (
	// NeedNewRuns is a pinned workflow whose new runs the version begins: it is open, or a worker has yet to learn that it is
	// closed. It has no N.
	NeedNewRuns NeedKind = "new_runs"
	// NeedUnfinished is runs that are pinned to the version and have not ended.
	NeedUnfinished NeedKind = "unfinished"
	// NeedFailedRollbacks is instances whose rollback has failed. Only their version can retry or skip it.
	NeedFailedRollbacks NeedKind = "failed_rollbacks"
	// NeedFinishing is instances that have ended and that no worker has finished with, such as one that has to tell its parent.
	NeedFinishing NeedKind = "finishing"
	// NeedUnpinned is unfinished instances that are pinned to no version, and that only this one's workers take.
	NeedUnpinned NeedKind = "unpinned"
	// NeedAttempts is attempts on a queue that belong to the version's runs, or that only its workers take.
	NeedAttempts NeedKind = "attempts"
	// NeedQueue is a queue with a handler that only the version's workers serve, and that an unpinned workflow on other workers
	// may call at any time. It has no N.
	NeedQueue NeedKind = "queue"
	// NeedMoving is runs on their way to another version. They come back if that refuses them.
	NeedMoving NeedKind = "moving"
	// NeedUndoable is children that have ended, and that an ancestor may still tell to roll back.
	NeedUndoable NeedKind = "undoable_children"
)

// BlockedWorkflow is a pinned workflow with instances that no live worker will begin.
type BlockedWorkflow struct {
	Workflow string
	Versions []string // the live ones that have it, all of them closed
	N        int
	More     bool // as in VersionNeed
}

// Versions finds out what still needs each version. A positive limit stops each count there, as in Counts.
//
// To be sure that nothing needs a version, it has to read all the version's ended instances, since an ancestor may still undo
// one. It does so only if it has found no other need, and reads at most scan of them: for each version that has a live worker, and
// for all the others together. A scan of 0 is cheap enough for a gauge, and never finds that a version can stop.
func (a *Admin) Versions(ctx context.Context, limit, scan int) (VersionReport, error) {
	report, err := a.versions(ctx, countLimit(limit), scan)
	if err != nil {
		return VersionReport{}, fmt.Errorf("list versions: %w", err)
	}
	return report, nil
}

func (a *Admin) versions(ctx context.Context, limit, scan int) (VersionReport, error) {
	first, err := a.surveyVersions(ctx, limit)
	if err != nil {
		return VersionReport{}, err
	}
	if scan <= 0 {
		return first.report(nil), nil
	}
	scans, err := a.scanVersions(ctx, first, scan)
	if err != nil || len(scans) == 0 {
		return first.report(nil), err
	}
	// An instance may have left the scanned ones meanwhile, by beginning to roll back or by coming back from a move.
	second, err := a.surveyVersions(ctx, limit)
	if err != nil {
		return VersionReport{}, err
	}
	return second.report(scans), nil
}
