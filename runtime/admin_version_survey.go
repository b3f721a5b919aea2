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

// maxFinishing bounds how many of a workflow's ended instances that are not at rest are counted, since their rows have to be read.
const maxFinishing = 100

var (
	unfinishedStatuses = []storage.Status{storage.Queued, storage.Running, storage.Waiting, storage.Paused, storage.Stuck, storage.RollingBack}
	endedStatuses      = []storage.Status{storage.Complete, storage.Errored, storage.Cancelled, storage.Terminated}
	needOrder          = []NeedKind{NeedNewRuns, NeedUnfinished, NeedFailedRollbacks, NeedFinishing, NeedUnpinned, NeedAttempts, NeedQueue, NeedMoving, NeedUndoable}
)

// versionSurvey is the needs of all versions that can be found by counting.
type versionSurvey struct {
	limit   int
	workers []liveWorker
	// pins has the workflows whose runs a worker pins, by its lease.
	pins map[int64][]string
	// definitions are those of the workers' workflows. They are read only if some worker has a version.
	definitions map[string]*definition.Workflow
	versions    map[string]*VersionInfo
	// ended has, for each version, the workflows of which it has ended instances.
	ended   map[string][]string
	blocked []BlockedWorkflow
}

func (a *Admin) surveyVersions(ctx context.Context, limit int) (s *versionSurvey, err error) {
	s = &versionSurvey{limit: limit, versions: map[string]*VersionInfo{}, ended: map[string][]string{}}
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
	if s.hasVersionedWorker() {
		if s.definitions, err = a.definitionsOf(ctx, s.workers); err != nil {
			return nil, err
		}
		s.findPins()
		s.addWorkers()
		s.addServedQueues()
	}
	if err := s.addInstances(ctx, a.c.store); err != nil || len(s.versions) == 0 {
		return s, err
	}
	return s, s.addAttempts(ctx, a.c.store)
}

func (s *versionSurvey) hasVersionedWorker() bool {
	return slices.ContainsFunc(s.workers, func(w liveWorker) bool { return w.Version != "" })
}

// definitionsOf has an empty definition for a workflow that is not published.
func (a *Admin) definitionsOf(ctx context.Context, workers []liveWorker) (map[string]*definition.Workflow, error) {
	definitions := map[string]*definition.Workflow{}
	for _, name := range lists.Unique(lists.FlatMap(workers, func(w liveWorker) []string { return w.Workflows })) {
		def, err := a.c.directory.StoredDefinition(ctx, name)
		if err != nil {
			return nil, err
		}
		definitions[name] = cmp.Or(def, &definition.Workflow{})
	}
	return definitions, nil
}

// findPins assumes that a worker pins a workflow whose definition does not list it.
func (s *versionSurvey) findPins() {
	s.pins = map[int64][]string{}
	for _, w := range s.workers {
		s.pins[w.lease] = lists.Filter(w.Workflows, func(name string) bool {
			own := s.definitions[name].Variants.Live([]int64{w.lease})
			return w.Version != "" && (len(own) == 0 || own[0].Pinned)
		})
	}
}

// addServedQueues finds the versions that serve a queue for the unpinned workflows of other workers, and alone.
func (s *versionSurvey) addServedQueues() {
	for name, def := range s.definitions {
		callers := lists.Filter(s.workers, func(w liveWorker) bool {
			return slices.Contains(w.Workflows, name) && !slices.Contains(s.pins[w.lease], name)
		})
		for _, h := range def.Handlers {
			if h.Queue == "" || len(callers) == 0 {
				continue
			}
			version := soleVersion(takersOf(storage.Route{Queue: h.Queue, Handler: h.Name}, s.workers))
			if version != "" && version != soleVersion(callers) {
				s.add(version, VersionNeed{Kind: NeedQueue, Queue: h.Queue})
			}
		}
	}
}

func (s *versionSurvey) version(name string) *VersionInfo {
	s.versions[name] = cmp.Or(s.versions[name], &VersionInfo{Version: name})
	return s.versions[name]
}

func (n VersionNeed) isLike(o VersionNeed) bool {
	return o.Kind == n.Kind && o.Workflow == n.Workflow && o.Queue == n.Queue
}

// addNeed adds a need to a list that has one for each kind, workflow and queue.
func addNeed(needs []VersionNeed, n VersionNeed) []VersionNeed {
	i := slices.IndexFunc(needs, n.isLike)
	if i < 0 {
		return append(needs, n)
	}
	needs[i].N, needs[i].More = needs[i].N+n.N, needs[i].More || n.More
	return needs
}

func (s *versionSurvey) add(version string, n VersionNeed) {
	if n.Kind == NeedUnfinished || n.Kind == NeedFinishing {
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
	unfinished, err := st.Count(ctx, storage.Selection{IsPinned: !s.hasVersionedWorker(), Statuses: unfinishedStatuses}, s.limit+1)
	if err != nil {
		return err
	}
	isBusy := map[string]bool{} // the lines that need no search for instances that are not at rest
	for _, t := range unfinished {
		if isBusy[storage.LineOf(t.Workflow, t.Version)] = true; t.Version == "" {
			s.addUnpinned(s.counted(NeedUnpinned, t))
		} else {
			s.add(t.Version, s.counted(NeedUnfinished, t))
		}
	}
	ended, err := st.Count(ctx, storage.Selection{IsPinned: true, Statuses: endedStatuses}, 1)
	if err != nil {
		return err
	}
	var quiet, failed []string
	for _, t := range ended {
		line := storage.LineOf(t.Workflow, t.Version)
		if s.version(t.Version); !slices.Contains(s.ended[t.Version], t.Workflow) {
			s.ended[t.Version] = append(s.ended[t.Version], t.Workflow)
		}
		if !isBusy[line] {
			quiet = append(quiet, line)
		}
		if t.Rollback == storage.RollbackFailed {
			failed = append(failed, line)
		}
	}
	if err := s.addFailedRollbacks(ctx, st, lists.Unique(failed)); err != nil {
		return err
	}
	return s.addFinishing(ctx, st, lists.Unique(quiet))
}

func (s *versionSurvey) addFailedRollbacks(ctx context.Context, st storage.Catalog, lines []string) error {
	for _, line := range lines {
		workflow, version := storage.SplitLine(line)
		retriable := storage.Selection{
			Workflows: []string{workflow}, Version: version, Statuses: []storage.Status{storage.Errored, storage.Cancelled}, Rollback: storage.RollbackFailed,
		}
		tallies, err := st.Count(ctx, retriable, s.limit+1)
		if err != nil {
			return err
		}
		for _, t := range tallies {
			s.add(version, s.counted(NeedFailedRollbacks, t))
		}
	}
	return nil
}

// addFinishing searches lines whose instances have all ended. Every deployment leaves such lines behind, so of those that have no
// worker it searches only the ones in which an instance is due. A scan finds any other.
func (s *versionSurvey) addFinishing(ctx context.Context, st storage.Direct, lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	heads, _, err := st.Heads(ctx, lines)
	if err != nil {
		return err
	}
	for _, line := range lines {
		workflow, version := storage.SplitLine(line)
		if s.version(version).Workers == 0 && !slices.ContainsFunc(heads, func(h storage.Head) bool { return h.Workflow == line }) {
			continue
		}
		rows, err := st.Unfinished(ctx, line, maxFinishing+1)
		if err != nil {
			return err
		}
		if n := len(rows); n > 0 {
			s.add(version, VersionNeed{Kind: NeedFinishing, Workflow: workflow, N: min(n, maxFinishing), More: n > maxFinishing, Example: rows[0].ID})
		}
	}
	return nil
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
			if !slices.ContainsFunc(s.version(version).Needs, n.isLike) { // or both have counted the same instances
				s.add(version, n)
			}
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
