package sqlstore

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/storage"
)

// fewCandidates is how many rows are cheap to read even if none of them matches the filter. Tests lower it.
var fewCandidates = 2000

// List implements storage.Catalog.
//
// It reads candidates in order from one index, and then reads their rows to see which match. There is no join, which a
// sharded database might not do well, and no choice that is left to the planner.
func (s *Store) List(ctx context.Context, f storage.Filter, limit int) (found []storage.Instance, err error) {
	err = s.snapshot(ctx, func(c *conn) error {
		found = nil
		sources, err := c.sources(&f)
		if err != nil {
			return err
		}
		for after, want := f.After, limit; len(found) < limit; want = max(want, min(4*want, maxTerms)) {
			page, err := c.listCandidates(sources, after, want)
			if err != nil {
				return err
			}
			matched, err := c.matching(page, &f)
			found = append(found, matched...)
			if err != nil || len(page) < want {
				return err
			}
			after = &page[len(page)-1]
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found[:min(limit, len(found))], nil
}

// sources returns tables with conditions that together have every instance that matches, and if possible few others.
func (c *conn) sources(f *storage.Filter) (sources []string, err error) {
	groups, err := c.groups(&f.Selection)
	if err != nil || len(groups) == 0 {
		return nil, err
	}
	var choices []string
	for _, label := range f.Labels {
		choices = append(choices, c.Table("saga_labels", "saga_labels_by_digest")+" WHERE digest="+blob(string(label[:]))+" AND "+period(&f.Selection))
	}
	if f.Prefix != "" {
		choices = append(choices, c.Table("saga_instances", primaryKey)+" WHERE "+prefixed(f.Prefix))
	}
	for _, choice := range choices {
		var n int
		if err := c.query(countUpTo(choice, fewCandidates, &n)); err != nil || n < fewCandidates {
			return []string{choice}, err
		}
	}
	if len(f.Labels) > 0 {
		if large, err := c.groupsAreLarger(groups, &f.Selection, choices[0]); err != nil || large {
			return choices[:1], err
		}
	}
	for _, g := range groups {
		source := c.inGroup(g, &f.Selection)
		if f.Prefix != "" {
			source += " AND " + prefixed(f.Prefix)
		}
		sources = append(sources, source)
	}
	return sources, nil
}

// groupsAreLarger reports whether the groups have more instances than another source has, or too many to be worth
// counting.
func (c *conn) groupsAreLarger(groups []storage.Group, s *storage.Selection, other string) (bool, error) {
	total, most := 0, 10*fewCandidates
	for _, g := range groups {
		var n int
		if err := c.query(countUpTo(c.inGroup(g, s), most-total, &n)); err != nil {
			return false, err
		}
		if total += n; total == most {
			return true, nil
		}
	}
	if total <= fewCandidates { // the other has at least that many
		return false, nil
	}
	var n int
	err := c.query(countUpTo(other, total, &n))
	return n < total, err
}

func prefixed(prefix string) string {
	return "id>=" + blob(prefix) + " AND id<=" + blob(prefix+strings.Repeat("\xff", max(maxName-len(prefix), 0)))
}

// listCandidates returns the first positions in the sources that come after the given one.
func (c *conn) listCandidates(sources []string, after *storage.Position, limit int) (page []storage.Position, err error) {
	tail := " ORDER BY created_us DESC,id DESC LIMIT " + number(limit)
	if after != nil {
		tail = " AND created_us<=" + number(after.Created) + " AND (created_us<" + number(after.Created) + " OR id<" + blob(after.ID) + ")" + tail
	}
	scan := collect(&page, func(p *storage.Position) []any { return []any{&p.Created, &p.ID} })
	queries := make([]query, len(sources))
	for i, source := range sources {
		queries[i] = query{"SELECT created_us,id FROM " + source + tail, scan}
	}
	err = c.query(queries...)
	slices.SortFunc(page, storage.Position.Compare)
	return page[:min(len(page), limit)], err
}

// matching returns those of the candidates that match.
func (c *conn) matching(page []storage.Position, f *storage.Filter) (found []storage.Instance, err error) {
	page = slices.Compact(slices.Clone(page)) // an instance can be seen in two groups as it moves
	ids := make([]string, len(page))
	for i, p := range page {
		ids[i] = p.ID
	}
	rows, labels := rowSet{}, map[string]int{}
	queries := c.selectRows(rows, ids, "")
	for _, label := range f.Labels {
		head := "SELECT id FROM " + c.Table("saga_labels", primaryKey) + " WHERE digest=" + blob(string(label[:])) + " AND id IN ("
		queries = append(queries, queriesOf(c.spread(head, blobs(ids), ",", ")"+unlimited), func(rows *sql.Rows) error {
			var id string
			err := rows.Scan(&id)
			labels[id]++
			return err
		})...)
	}
	if err := c.query(queries...); err != nil {
		return nil, err
	}
	for _, p := range page {
		if r := rows[p.ID]; r != nil && r.Position() == p && labels[p.ID] == len(f.Labels) && f.Admits(&r.Instance) {
			found = append(found, r.Instance)
		}
	}
	return found, nil
}
