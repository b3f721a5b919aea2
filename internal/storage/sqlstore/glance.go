package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"slices"

	"github.com/sagagen/saga/internal/storage"
)

// maxGlanced is how many rows a glance reads before it gives up.
const maxGlanced = 32

// Glance implements storage.Queue. It reads the parts of the index in which the view has nothing, so it usually finds no row.
// It is one plain SELECT, because each branch of a UNION costs the server about as much as a statement. It must
// name a column that is not in the index, or MySQL may prefer to scan all of that.
func (s *Store) Glance(ctx context.Context, owner int64, view storage.View) (storage.News, error) {
	terms := append(gapsIn(view).terms(&s.db, "owner=0 AND signalled=0 AND workflow", "due_us"), signalledAt(owner))
	head := "SELECT " + signalColumns + ",owner,workflow,due_us FROM " + s.db.Table("saga_instances", byOwner) + " WHERE "
	statements := s.db.spread(head, terms, " OR ", " LIMIT "+number(maxGlanced))
	found, err := read(ctx, s, func(c *conn) (g glance, err error) {
		err = c.query(queriesOf(statements, g.scan)...)
		return g, err
	})
	found.Signals = s.noteSignals(found.signals)
	return found.News, err
}

// gapsIn returns the values of due_us at which an instance would be news. Lanes that the view has as empty are taken whole, so
// that most workflows need only one range.
func gapsIn(view storage.View) *keyRanges {
	until := microsOf(view.Until)
	heads := map[string][]storage.Head{}
	for _, head := range view.Heads {
		heads[head.Workflow] = append(heads[head.Workflow], head)
	}
	var gaps keyRanges
	for _, workflow := range view.Workflows {
		slices.SortFunc(heads[workflow], func(a, b storage.Head) int { return cmp.Compare(dueIn(a.Lane, 0), dueIn(b.Lane, 0)) })
		from, end := lowestBand, dueIn(storage.Begun, until)
		for _, head := range heads[workflow] {
			known := dueIn(head.Lane, min(microsOf(head.Due), until))
			if head.Lane == storage.Begun { // which is the last
				end = known
				break
			}
			gaps.add(workflow, from, known-1)
			from = dueIn(head.Lane, reach) + 1
		}
		gaps.add(workflow, from, end-1)
	}
	return &gaps
}

// glance is the news in the rows that one try at a call of Glance has read.
type glance struct {
	storage.News
	signals []signalRow
	rows    int
}

func (g *glance) scan(rows *sql.Rows) error {
	var (
		signal     signalRow
		workflow   string
		owner, due int64
	)
	if err := rows.Scan(append(signal.fields(), &owner, &workflow, &due)...); err != nil {
		return err
	}
	g.rows++
	g.IsPartial = g.rows >= maxGlanced
	if owner != 0 {
		g.signals = append(g.signals, signal)
		return nil
	}
	lane, micros := splitDue(due)
	g.Heads = storage.WithHead(g.Heads, storage.Head{Workflow: workflow, Lane: lane, Due: instant(micros)})
	return nil
}
