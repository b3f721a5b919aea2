package sqlstore

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/lists"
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
		candidates, err := c.plan(&f)
		if err != nil {
			return err
		}
		for after, want := f.After, limit; len(found) < limit; want = max(want, min(4*want, maxTerms)) {
			page, err := candidates(after, want)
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

// pager returns the first positions that come after the given one, or the very first if that is nil. It returns fewer
// than limit only if it has no more.
type pager func(after *storage.Position, limit int) ([]storage.Position, error)

// plan returns a pager that has every instance that matches, and if possible few others.
func (c *conn) plan(f *storage.Filter) (pager, error) {
	groups, err := c.groups(&f.Selection)
	if err != nil || len(groups) == 0 {
		return c.pagerOf(), err
	}
	var choices []string
	for _, label := range f.Labels {
		choices = append(choices, c.withLabel(label, &f.Selection))
	}
	if f.Prefix != "" {
		choices = append(choices, c.Table("saga_instances", primaryKey)+" WHERE "+prefixed(f.Prefix))
	}
	for _, choice := range choices {
		var n int
		if err := c.query(countUpTo(choice, fewCandidates, &n)); err != nil || n < fewCandidates {
			return c.pagerOf(choice), err
		}
	}
	if len(f.Labels) > 0 {
		if large, err := c.groupsAreLarger(groups, &f.Selection, choices[0]); err != nil || large {
			return c.narrowed(c.labelled(f.Labels[0]), f), err
		}
	}
	return c.narrowed(c.grouped(groups, &f.Selection), f), nil
}

// population is some rows of a table, which can be reached both in the order of time and in the order of ids.
type population struct {
	// byTime together have the rows.
	byTime []timeline
	// byID names the table so that it is read through its primary key. The condition picks the rows from it.
	byID, condition string
}

// timeline returns the source of some rows from the selection's period, which an index has in the order of time.
type timeline func(*storage.Selection) string

// during returns sources that together have the rows from the selection's period.
func (p *population) during(s *storage.Selection) []string {
	return lists.Map(p.byTime, func(source timeline) string { return source(s) })
}

// grouped returns the instances of the groups, which must be all that the selection has.
func (c *conn) grouped(groups []storage.Group, s *storage.Selection) population {
	p := population{byID: c.Table("saga_instances", primaryKey)}
	for _, g := range groups {
		p.byTime = append(p.byTime, func(s *storage.Selection) string { return c.inGroup(g, s) })
	}
	wanted := groupValues(s)
	if s.Workflows != nil || s.Version != "" || s.IsPinned {
		wanted[0] = slices.Compact(slices.Sorted(slices.Values(lists.Map(groups, func(g storage.Group) string {
			return storage.LineOf(g.Workflow, g.Version)
		}))))
	}
	for i, values := range wanted {
		if values != nil {
			p.condition += among(groupColumns[i], values...)
		}
	}
	return p
}

// labelled returns the instances that have the label.
func (c *conn) labelled(label storage.Label) population {
	return population{
		byTime: []timeline{func(s *storage.Selection) string { return c.withLabel(label, s) }},
		byID:   c.Table("saga_labels", primaryKey), condition: among("digest", string(label[:])),
	}
}

func (c *conn) withLabel(label storage.Label, s *storage.Selection) string {
	return c.Table("saga_labels", "saga_labels_by_digest") + " WHERE digest=" + blob(string(label[:])) + " AND " + period(s)
}

// among returns the condition that a column has one of the values. The plus keeps SQLite from leaving the primary key
// for an index of that column.
func among(column string, values ...string) string {
	return " AND +" + column + " IN (" + strings.Join(blobs(values), ",") + ")"
}

// narrowed returns a pager of the part of a population that has the filter's prefix and is from its period.
func (c *conn) narrowed(p population, f *storage.Filter) pager {
	if f.Prefix == "" {
		return c.pagerOf(p.during(&f.Selection)...)
	}
	return (&prefixSearch{c, p, f}).page
}

// pagerOf returns a pager of all that the sources have. A source is a table and a condition.
func (c *conn) pagerOf(sources ...string) pager {
	return func(after *storage.Position, limit int) ([]storage.Position, error) {
		return c.listCandidates(sources, "", after, limit)
	}
}

// groupsAreLarger reports whether the groups have more instances than another source has, or too many to be worth
// counting.
func (c *conn) groupsAreLarger(groups []storage.Group, s *storage.Selection, other string) (bool, error) {
	total, most := 0, 5*fewCandidates // Vitess by default refuses a count that reads more than 10,000 rows of a shard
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

// newestFirst returns the end of a query for the positions that come after the given one, in order.
func newestFirst(after *storage.Position) string {
	const order = " ORDER BY created_us DESC,id DESC"
	if after == nil {
		return order
	}
	return " AND created_us<=" + number(after.Created) + " AND (created_us<" + number(after.Created) + " OR id<" + blob(after.ID) + ")" + order
}

// listCandidates returns the first positions in the sources that come after the given one. The condition is empty, or
// begins with AND.
func (c *conn) listCandidates(sources []string, condition string, after *storage.Position, limit int) (page []storage.Position, err error) {
	tail := condition + newestFirst(after) + " LIMIT " + number(limit)
	queries := make([]query, len(sources))
	for i, source := range sources {
		queries[i] = positions(source+tail, &page)
	}
	err = c.query(queries...)
	slices.SortFunc(page, storage.Position.Compare)
	return page[:min(len(page), limit)], err
}

// positions returns a query that adds the positions of some rows to list.
func positions(from string, list *[]storage.Position) query {
	return query{"SELECT created_us,id FROM " + from, collect(list, func(p *storage.Position) []any { return []any{&p.Created, &p.ID} })}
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
