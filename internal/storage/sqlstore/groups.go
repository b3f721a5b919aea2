package sqlstore

import (
	"context"
	"database/sql"
	"math"
	"slices"

	"github.com/sagagen/saga/internal/storage"
)

// groupColumns begin the index byGroup, and created_us follows them.
var groupColumns = [...]string{"workflow", "status", "outcome", "step"}

// groupValues returns the values that a selection allows in each of groupColumns, or nil where it allows all. The first is
// always nil, since the column workflow holds lines, which only a search can name.
func groupValues(s *storage.Selection) (wanted [len(groupColumns)][]string) {
	for _, status := range slices.Compact(slices.Sorted(slices.Values(s.Statuses))) {
		wanted[1] = append(wanted[1], string(status))
	}
	for _, outcome := range s.Outcomes() {
		wanted[2] = append(wanted[2], string(outcome))
	}
	if s.Step != "" {
		wanted[3] = []string{s.Step}
	}
	return wanted
}

// groups finds the selected groups that have instances. It steps from one value of a column to the next, and so reads
// one index entry for each, where a planner might read them all.
func (c *conn) groups(s *storage.Selection) ([]storage.Group, error) {
	wanted := groupValues(s)
	paths, err := c.lines(s)
	for level := 1; level < len(groupColumns) && err == nil; level++ {
		paths, err = c.descend(paths, wanted[level])
	}
	if err != nil {
		return nil, err
	}
	groups := make([]storage.Group, len(paths))
	for i, p := range paths {
		groups[i] = storage.Group{Status: storage.Status(p[1]), Rollback: storage.RollbackOutcome(p[2]), Step: p[3]}
		groups[i].Workflow, groups[i].Version = storage.SplitLine(p[0])
	}
	groups = slices.DeleteFunc(groups, func(g storage.Group) bool { return !s.Has(g) })
	slices.SortFunc(groups, storage.Group.Compare)
	return groups, nil
}

// lines returns a path for each line that the selection allows and that may have instances.
func (c *conn) lines(s *storage.Selection) ([][]string, error) {
	var (
		named  [][]string
		probes []probe
	)
	if s.Workflows == nil {
		probes = []probe{{from: ">=" + blob("")}}
	}
	for _, workflow := range slices.Compact(slices.Sorted(slices.Values(s.Workflows))) {
		named = append(named, []string{storage.LineOf(workflow, s.Version)})
		if after, before := storage.PinnedLines(workflow); s.Version == "" && len(after) < storage.MaxLine {
			probes = append(probes, probe{from: ">" + blob(after), until: " AND workflow<" + blob(before)})
		}
	}
	found, err := c.explore(probes)
	lines := storage.Selection{Workflows: s.Workflows, Version: s.Version, IsPinned: s.IsPinned}
	return slices.DeleteFunc(append(named, found...), func(path []string) bool {
		workflow, version := storage.SplitLine(path[0])
		return !lines.Has(storage.Group{Workflow: workflow, Version: version})
	}), err
}

// probe asks for the values that the next column has in the rows with a path. from is a comparison, which follows the column's
// name. until is empty, or a condition that begins with AND.
type probe struct {
	path        []string
	from, until string
}

// descend extends paths by one column. A path is values for the first of groupColumns, and it is extended by each value
// that the next column has in the rows with that path. If wanted is not nil, it is extended by those values instead.
func (c *conn) descend(paths [][]string, wanted []string) (longer [][]string, err error) {
	var probes []probe
	for _, path := range paths {
		for _, value := range wanted {
			longer = append(longer, append(slices.Clip(path), value))
		}
		if wanted == nil {
			probes = append(probes, probe{path: path, from: ">=" + blob("")})
		}
	}
	found, err := c.explore(probes)
	return append(longer, found...), err
}

// explore returns each probe's path, extended by each value that the probe finds.
func (c *conn) explore(probes []probe) (longer [][]string, err error) {
	for len(probes) > 0 && err == nil {
		queries := make([]query, len(probes))
		for i, p := range probes {
			name := groupColumns[len(p.path)]
			text := "SELECT " + name + " FROM " + c.under(p.path...) + name + p.from + p.until + " ORDER BY " + name + " LIMIT 1"
			queries[i] = query{text, func(rows *sql.Rows) error {
				var value string
				err := rows.Scan(&value)
				longer, probes = append(longer, append(slices.Clip(p.path), value)), append(probes, probe{p.path, ">" + blob(value), p.until})
				return err
			}}
		}
		probes = nil
		err = c.query(queries...)
	}
	return longer, err
}

// under returns the table, and the start of a condition that fixes the first of groupColumns.
func (c *conn) under(values ...string) string {
	text := c.Table("saga_instances", byGroup) + " WHERE "
	for i, value := range values {
		text += groupColumns[i] + "=" + blob(value) + " AND "
	}
	return text
}

// inGroup returns the table and the condition for a group's instances from the selected period.
func (c *conn) inGroup(g storage.Group, s *storage.Selection) string {
	return c.under(storage.LineOf(g.Workflow, g.Version), string(g.Status), string(g.Rollback), g.Step) + period(s)
}

func period(s *storage.Selection) string {
	text := "created_us>=0"
	if !s.Since.IsZero() {
		text = "created_us>=" + number(microsOf(s.Since))
	}
	if !s.Until.IsZero() {
		text += " AND created_us<" + number(microsOf(s.Until))
	}
	return text
}

// countUpTo returns a query that counts the rows of a table and a condition, up to limit.
func countUpTo(from string, limit int, n *int) query {
	if limit >= math.MaxInt32 { // a derived table costs more than the count
		return into("SELECT COUNT(*) FROM "+from+" LIMIT 1", n)
	}
	return into("SELECT COUNT(*) FROM (SELECT 1 AS one FROM "+from+" LIMIT "+number(limit)+") AS found LIMIT 1", n)
}

// Count implements storage.Catalog.
func (s *Store) Count(ctx context.Context, selection storage.Selection, limit int) (tallies []storage.Tally, err error) {
	err = s.snapshot(ctx, func(c *conn) error {
		groups, err := c.groups(&selection)
		if err != nil {
			return err
		}
		tallies = make([]storage.Tally, len(groups))
		queries := make([]query, len(groups))
		for i, g := range groups {
			tallies[i].Group, queries[i] = g, countUpTo(c.inGroup(g, &selection), limit, &tallies[i].N)
		}
		return c.query(queries...)
	})
	tallies = slices.DeleteFunc(tallies, func(t storage.Tally) bool { return t.N == 0 })
	if err != nil || len(tallies) == 0 {
		return nil, err
	}
	return tallies, nil
}
