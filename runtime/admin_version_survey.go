package runtime

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/storage"
)

// maxUnsettled bounds how many of a workflow's unsettled instances are counted, since their rows have to be read.
const maxUnsettled = 100

var (
	unfinishedStatuses = []storage.Status{storage.Queued, storage.Running, storage.Waiting, storage.Paused, storage.Stuck, storage.RollingBack}
	endedStatuses      = []storage.Status{storage.Complete, storage.Errored, storage.Cancelled, storage.Terminated}
	needOrder          = []NeedKind{NeedNewRuns, NeedUnfinished, NeedFailedRollbacks, NeedUnsettled, NeedUnpinned, NeedAttempts, NeedMoving, NeedUndoable}
)

// versionSurvey is the needs of all versions that can be found by counting.
type versionSurvey struct {
	limit   int
	workers []liveWorker
	// pins has the workflows whose runs a worker pins, by its lease.
	pins     map[int64][]string
	versions map[string]*VersionInfo
	blocked  []BlockedWorkflow
}

func (a *Admin) surveyVersions(ctx context.Context, limit int) (s *versionSurvey, err error) {
	s = &versionSurvey{limit: limit, versions: map[string]*VersionInfo{}}
	closed, err := instance.ClosedVersions(ctx, a.c.store)
	if err != nil {
		return nil, err
	}
	for _, version := range closed {
		s.version(version).Closed = true
	}
	// The workers are read before the instances, so that the counts have the runs that a worker began before it was closed.
	if s.workers, err = a.liveWorkers(ctx); err != nil {
		return nil, err
	}
	if s.pins, err = a.pinnedWorkflows(ctx, s.workers); err != nil {
		return nil, err
	}
	s.addWorkers()
	if err := s.addInstances(ctx, a.c.store); err != nil || len(s.versions) == 0 {
		return s, err
	}
	return s, s.addAttempts(ctx, a.c.store)
}

// pinnedWorkflows returns the workflows that each worker pins. If a definition does not list the worker, it assumes that it does.
func (a *Admin) pinnedWorkflows(ctx context.Context, workers []liveWorker) (pins map[int64][]string, err error) {
	pins = map[int64][]string{}
	defs := map[string]*definition.Workflow{}
	for _, w := range lists.Filter(workers, func(w liveWorker) bool { return w.Version != "" }) {
		for _, name := range w.Workflows {
			if defs[name] == nil {
				def, err := a.c.directory.StoredDefinition(ctx, name)
				if err != nil {
					return nil, err
				}
				defs[name] = cmp.Or(def, &definition.Workflow{})
			}
			if own := defs[name].Variants.Live([]int64{w.lease}); len(own) == 0 || own[0].Pinned {
				pins[w.lease] = append(pins[w.lease], name)
			}
		}
	}
	return pins, nil
}

func (s *versionSurvey) version(name string) *VersionInfo {
	s.versions[name] = cmp.Or(s.versions[name], &VersionInfo{Version: name})
	return s.versions[name]
}

// addNeed adds a need to a list that has one for each kind, workflow and queue.
func addNeed(needs []VersionNeed, n VersionNeed) []VersionNeed {
	i := slices.IndexFunc(needs, func(o VersionNeed) bool { return o.Kind == n.Kind && o.Workflow == n.Workflow && o.Queue == n.Queue })
	if i < 0 {
		return append(needs, n)
	}
	needs[i].N, needs[i].More = needs[i].N+n.N, needs[i].More || n.More
	return needs
}

func (s *versionSurvey) add(version string, n VersionNeed) {
	if n.Kind == NeedUnfinished || n.Kind == NeedUnsettled {
		n.Unserved = !slices.ContainsFunc(s.workers, func(w liveWorker) bool { return w.Version == version && slices.Contains(w.Workflows, n.Workflow) })
	}
	v := s.version(version)
	v.Needs = addNeed(v.Needs, n)
}

func (s *versionSurvey) addWorkers() {
	for _, w := range s.workers {
		if w.Version == "" {
			continue
		}
		v := s.version(w.Version)
		if v.Workers++; v.Closed && w.isClosed {
			continue
		}
		for _, workflow := range s.pins[w.lease] {
			s.add(w.Version, VersionNeed{Kind: NeedNewRuns, Workflow: workflow})
		}
	}
}

func (s *versionSurvey) counted(kind NeedKind, t storage.Tally) VersionNeed {
	return VersionNeed{Kind: kind, Workflow: t.Workflow, N: min(t.N, s.limit), More: t.N > s.limit}
}

// addInstances counts in the order of an instance's life, so that one which ends meanwhile is not missed.
func (s *versionSurvey) addInstances(ctx context.Context, st storage.Direct) error {
	hasVersionedWorker := slices.ContainsFunc(s.workers, func(w liveWorker) bool { return w.Version != "" })
	unfinished, err := st.Count(ctx, storage.Selection{IsPinned: !hasVersionedWorker, Statuses: unfinishedStatuses}, s.limit+1)
	if err != nil {
		return err
	}
	seen := map[string]bool{} // the lines that need no search for unsettled instances
	for _, t := range unfinished {
		if seen[storage.LineOf(t.Workflow, t.Version)] = true; t.Version == "" {
			s.addUnpinned(s.counted(NeedUnpinned, t))
		} else {
			s.add(t.Version, s.counted(NeedUnfinished, t))
		}
	}
	ended, err := st.Count(ctx, storage.Selection{IsPinned: true, Statuses: endedStatuses}, 1)
	if err != nil || len(ended) == 0 {
		return err
	}
	for _, t := range ended {
		if line := storage.LineOf(t.Workflow, t.Version); !seen[line] {
			seen[line] = true
			rows, err := st.Unfinished(ctx, line, maxUnsettled+1)
			if err != nil {
				return err
			}
			if s.version(t.Version); len(rows) > 0 {
				n := len(rows)
				s.add(t.Version, VersionNeed{Kind: NeedUnsettled, Workflow: t.Workflow, N: min(n, maxUnsettled), More: n > maxUnsettled, Example: rows[0].ID})
			}
		}
	}
	retriable := storage.Selection{IsPinned: true, Statuses: []storage.Status{storage.Errored, storage.Cancelled}, Rollback: storage.RollbackFailed}
	failed, err := st.Count(ctx, retriable, s.limit+1)
	for _, t := range failed {
		s.add(t.Version, s.counted(NeedFailedRollbacks, t))
	}
	return err
}

// addUnpinned is for instances that any version may take. A closed one takes none of a workflow that it pins.
func (s *versionSurvey) addUnpinned(n VersionNeed) {
	having := lists.Filter(s.workers, func(w liveWorker) bool { return slices.Contains(w.Workflows, n.Workflow) })
	takers := lists.Filter(having, func(w liveWorker) bool {
		return !slices.Contains(s.pins[w.lease], n.Workflow) || !s.version(w.Version).Closed
	})
	if version := soleVersion(takers); version != "" {
		s.add(version, n)
	}
	if len(takers) > 0 || len(having) == 0 {
		return
	}
	if len(s.blocked) == 0 || s.blocked[len(s.blocked)-1].Workflow != n.Workflow { // counts come in the order of workflows
		s.blocked = append(s.blocked, BlockedWorkflow{Workflow: n.Workflow, Versions: versionsOf(having)})
	}
	b := &s.blocked[len(s.blocked)-1]
	b.N, b.More = b.N+n.N, b.More || n.More
}

func versionsOf(workers []liveWorker) []string {
	return slices.Compact(slices.Sorted(slices.Values(lists.Map(workers, func(w liveWorker) string { return w.Version }))))
}

// soleVersion returns the version that all the workers have, or "".
func soleVersion(workers []liveWorker) string {
	if versions := versionsOf(workers); len(versions) == 1 {
		return versions[0]
	}
	return ""
}

// addAttempts also finds an attempt that is still with a worker of the old version after its run has moved.
func (s *versionSurvey) addAttempts(ctx context.Context, st storage.Offers) error {
	tallies, err := st.CountOffers(ctx, s.limit+1)
	for _, t := range tallies {
		if version := cmp.Or(t.Version, soleVersion(takersOf(t.Route, s.workers))); version != "" {
			var load QueueLoad
			load.add(&t, s.limit)
			s.add(version, VersionNeed{Kind: NeedAttempts, Queue: t.Queue, N: load.Waiting + load.Delayed + load.Running, More: load.More})
		}
	}
	return err
}

// report joins the survey with the scans of some versions.
func (s *versionSurvey) report(scans map[string]*versionScan) VersionReport {
	report := VersionReport{Blocked: s.blocked}
	for version, scan := range scans {
		for _, n := range scan.needs {
			s.add(version, n)
		}
	}
	for _, version := range slices.Sorted(maps.Keys(s.versions)) {
		v, scan := *s.versions[version], scans[version]
		v.Unchecked = len(v.Needs) == 0 && (scan == nil || scan.isCut)
		slices.SortFunc(v.Needs, func(a, b VersionNeed) int {
			byKind := slices.Index(needOrder, a.Kind) - slices.Index(needOrder, b.Kind)
			return cmp.Or(byKind, cmp.Compare(a.Workflow, b.Workflow), cmp.Compare(a.Queue, b.Queue))
		})
		report.Versions = append(report.Versions, v)
	}
	return report
}
