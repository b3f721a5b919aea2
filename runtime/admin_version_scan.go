package runtime

import (
	"context"
	"maps"
	"slices"

	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/retention"
	"github.com/sagagen/saga/internal/storage"
)

// versionScan is the needs of one version that can be found only by reading instances.
type versionScan struct {
	needs []VersionNeed
	isCut bool
}

func (s *versionScan) add(kind NeedKind, row *storage.Instance) {
	s.needs = addNeed(s.needs, VersionNeed{Kind: kind, Workflow: row.Workflow, N: 1, Example: row.ID})
}

// scanVersions scans each version for which the survey has found no need.
func (a *Admin) scanVersions(ctx context.Context, survey *versionSurvey, limit int) (map[string]*versionScan, error) {
	scans := map[string]*versionScan{}
	for name, v := range survey.versions {
		if len(v.Needs) == 0 {
			scans[name] = &versionScan{}
		}
	}
	for _, w := range survey.workers {
		if scan := scans[w.Version]; scan != nil && len(survey.pins[w.lease]) > 0 {
			if err := scan.findNewRuns(ctx, a.c.store, w.lease, survey.pins[w.lease]); err != nil {
				return nil, err
			}
		}
	}
	if err := a.findDepartures(ctx, survey, scans, limit); err != nil {
		return nil, err
	}
	shared := limit // among the versions that are off already, of which there may be any number
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(scans))) {
		scan, left := scans[name], &shared
		if survey.version(name).Workers > 0 {
			left = new(limit)
		}
		if len(scan.needs) > 0 || survey.ended[name] == nil {
			continue
		}
		// With the workflows named, the store need not look through those of all other versions for each page.
		ended := storage.Selection{Workflows: survey.ended[name], Version: name, Statuses: endedStatuses}
		if err := scan.readEnded(ctx, a.c.store, ended, left); err != nil {
			return nil, err
		}
		for i := range scan.needs {
			scan.needs[i].More = scan.isCut
		}
	}
	return scans, nil
}

// findNewRuns looks for runs that a worker claimed just before it was closed, and has not pinned yet.
func (s *versionScan) findNewRuns(ctx context.Context, st storage.Direct, lease int64, pinned []string) error {
	ids, err := st.Owned(ctx, lease)
	if err != nil {
		return err
	}
	for page := range slices.Chunk(ids, maxPage) {
		rows, err := st.Get(ctx, page)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if row.Version == "" && !row.Status.Ended() && slices.Contains(pinned, row.Workflow) {
				s.needs = addNeed(s.needs, VersionNeed{Kind: NeedNewRuns, Workflow: row.Workflow})
			}
		}
	}
	return nil
}

// findDepartures looks for runs whose rows name another version, though they still belong to their own. It adds a scan for a
// version of which the survey has seen nothing.
func (a *Admin) findDepartures(ctx context.Context, survey *versionSurvey, scans map[string]*versionScan, limit int) error {
	counted := map[string]bool{} // a run may have been asked to move more than once
	for after := ""; limit > 0; {
		page, err := instance.Departures(ctx, a.c.store, after, maxPage)
		if err != nil {
			return err
		}
		for _, d := range page {
			if after = d.Key; counted[d.ID] || scans[d.From] == nil && survey.versions[d.From] != nil {
				continue
			}
			limit--
			r, err := instance.ReadCurrent(ctx, a.c.store, d.ID, nil)
			if err != nil {
				return err
			}
			if r != nil && r.Version != d.From && (r.State == nil || r.State.Version() == d.From) {
				if counted[d.ID] = true; scans[d.From] == nil {
					scans[d.From] = &versionScan{}
				}
				scans[d.From].add(NeedMoving, r.Instance)
			}
		}
		if len(page) < maxPage {
			return nil
		}
	}
	for _, scan := range scans {
		scan.isCut = true
	}
	return nil
}

// readEnded judges ended instances, and takes each from what is left.
func (s *versionScan) readEnded(ctx context.Context, st storage.Direct, ended storage.Selection, left *int) error {
	f := storage.Filter{Selection: ended}
	for {
		size := min(*left, maxPage)
		page, err := st.List(ctx, f, size+1)
		if err != nil {
			return err
		}
		isLast := len(page) <= size
		page = page[:min(len(page), size)]
		for _, row := range page {
			if !row.IsAtRest() {
				s.add(NeedFinishing, &row)
			}
		}
		if err := s.judgeChildren(ctx, st, lists.Filter(page, mayRollBackForParent)); err != nil {
			return err
		}
		if *left -= len(page); isLast || *left == 0 {
			s.isCut = s.isCut || !isLast
			return nil
		}
		f.After = new(page[size-1].Position())
	}
}

func mayRollBackForParent(row storage.Instance) bool {
	return row.Parent != "" && row.Status != storage.Terminated && row.IsAtRest()
}

// judgeChildren reads no history for a child whose parent's row shows that it will never roll back, as most do.
func (s *versionScan) judgeChildren(ctx context.Context, st storage.Direct, children []storage.Instance) error {
	if len(children) == 0 {
		return nil
	}
	parents, err := st.Get(ctx, lists.Unique(lists.Map(children, func(row storage.Instance) string { return row.Parent })))
	if err != nil {
		return err
	}
	mayRollBack := map[string]bool{}
	for _, p := range parents {
		mayRollBack[p.ID] = p.Status != storage.Terminated && (p.Status != storage.Complete || p.Parent != "")
	}
	guard := retention.Guard{Store: st}
	for _, child := range children {
		if !mayRollBack[child.Parent] {
			continue
		}
		objection, err := guard.Check(ctx, &child)
		if err != nil {
			return err
		}
		if objection != "" {
			s.add(NeedUndoable, &child)
		}
	}
	return nil
}
