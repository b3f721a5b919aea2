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

// groupValues returns the values that a selection allows in each of groupColumns, or nil where it allows all.
func groupValues(s *storage.Selection) (wanted [len(groupColumns)][]string) {
	wanted[0] = slices.Compact(slices.Sorted(slices.Values(s.Workflows)))
	for _, status := range slices.Compact(slices.Sorted(slices.Values(s.Statuses))) {
		wanted[1] = append(wanted[1], string(status))
	}
	if s.Rollback != "" {
		wanted[2] = []string{string(s.Rollback)}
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
	paths := [][]string{nil}
	for level := range groupColumns {
		var err error
		if paths, err = c.descend(paths, wanted[level]); err != nil {
			return nil, err
		}
	}
	groups := make([]storage.Group, len(paths))
	for i, p := range paths {
		groups[i] = storage.Group{Workflow: p[0], Status: storage.Status(p[1]), Rollback: storage.RollbackOutcome(p[2]), Step: p[3]}
	}
	slices.SortFunc(groups, storage.Group.Compare)
	return groups, nil
}

// descend extends paths by one column. A path is values for the first of groupColumns, and it is extended by each value
// that the next column has in the rows with that path. If wanted is not nil, it is extended by those values instead.
func (c *conn) descend(paths [][]string, wanted []string) (longer [][]string, err error) {
	type probe struct {
		path      []string
		condition string
	}
	var probes []probe
	for _, path := range paths {
		for _, value := range wanted {
			longer = append(longer, append(slices.Clip(path), value))
		}
		if wanted == nil {
			probes = append(probes, probe{path, ">=" + blob("")})
		}
	}
	for len(probes) > 0 && err == nil {
		queries := make([]query, len(probes))
		for i, p := range probes {
			name := groupColumns[len(p.path)]
			text := "SELECT " + name + " FROM " + c.under(p.path...) + name + p.condition + " ORDER BY " + name + " LIMIT 1"
			queries[i] = query{text, func(rows *sql.Rows) error {
				var value string
				err := rows.Scan(&value)
				longer, probes = append(longer, append(slices.Clip(p.path), value)), append(probes, probe{p.path, ">" + blob(value)})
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
	return c.under(g.Workflow, string(g.Status), string(g.Rollback), g.Step) + period(s)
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
