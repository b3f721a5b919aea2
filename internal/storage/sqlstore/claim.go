package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"slices"

	"github.com/sagagen/saga/internal/storage"
)

// Claim implements storage.Queue.
//
// Candidates are read without locks and then locked by id, so that no lock is ever taken through an index. Those that are
// locked or gone are made up for from further down their lanes.
func (s *Store) Claim(ctx context.Context, owner int64, shares []storage.Share, places int) ([]storage.Claimed, error) {
	var c claim
	err := s.transact(ctx, s.db.Changes, func(tx *conn) error {
		c = claim{tx: tx, owner: owner, places: places}
		for _, share := range shares {
			c.draws = append(c.draws, &draw{
				Share: share, after: candidate{due: dueIn(share.Lane, -reach)}, until: dueIn(share.Lane, microsOf(share.DueBy)),
			})
		}
		for {
			c.draws = slices.DeleteFunc(c.draws, func(d *draw) bool { return d.Places <= 0 || d.isExhausted })
			if c.places <= 0 || len(c.draws) == 0 {
				return nil
			}
			if err := c.takeNext(); err != nil {
				return err
			}
		}
	})
	if err != nil {
		return nil, err
	}
	s.remember(c.rows)
	return c.claimed, nil
}

// claim is one try at a call of Claim.
type claim struct {
	tx     *conn
	owner  int64
	places int // how many are left
	draws  []*draw

	rows    []*row
	claimed []storage.Claimed
}

// draw is what is left of a share.
type draw struct {
	storage.Share
	after       candidate // the last one that was tried
	until       int64     // the greatest due_us to take
	page        []candidate
	isExhausted bool
}

type candidate struct {
	due int64
	id  string
}

// takeNext tries as many candidates as there are places left.
func (c *claim) takeNext() error {
	ids, err := c.nextCandidates()
	if err != nil || len(ids) == 0 {
		return err
	}
	rows := make(rowSet, len(ids))
	if err := c.tx.query(c.tx.selectRows(rows, ids, c.tx.LockOrSkip)...); err != nil {
		return err
	}
	sizes, err := c.tx.measure(rows)
	if err != nil {
		return err
	}
	before := len(c.rows)
	for _, d := range c.draws {
		for _, next := range d.page {
			if r := rows[next.id]; r != nil && d.has(r) && d.Places > 0 && c.places > 0 {
				c.take(d, r, sizes[r.ID])
			}
		}
	}
	c.tx.save(c.rows[before:]...)
	return nil
}

// has reports whether a row that has been locked is still among those that the draw may take.
func (d *draw) has(r *row) bool {
	lane, _ := splitDue(r.due)
	return r.Owner == 0 && r.Line() == d.Workflow && lane == d.Lane && r.due <= d.until
}

func (c *claim) take(d *draw, r *row, size int64) {
	r.Owner, r.keepsSeq, r.due = c.owner, r.Dirty, never
	r.Epoch++
	c.rows, c.claimed = append(c.rows, r), append(c.claimed, storage.Claimed{Instance: r.Instance, Lane: d.Lane, Size: size})
	c.places -= d.PlacesFor(size)
	d.Places -= d.PlacesFor(size)
}

// nextCandidates gives each draw its next page, and returns the ids on all pages. The earlier draws come first, if there
// are more candidates than places.
func (c *claim) nextCandidates() (ids []string, err error) {
	branches := make([]string, len(c.draws))
	for i, d := range c.draws {
		d.page = nil
		branches[i] = "SELECT " + number(i) + " AS n,due_us,id FROM (SELECT due_us,id FROM " + c.tx.queueOf(d.Workflow) +
			" AND due_us BETWEEN " + number(d.after.due) + " AND " + number(d.until) +
			" AND (due_us>" + number(d.after.due) + " OR id>" + blob(d.after.id) + ")" +
			" ORDER BY due_us,id LIMIT " + number(min(d.Places, c.places)) + ") AS w" + number(i)
	}
	err = c.tx.query(queriesOf(c.tx.unionOfPages(branches), func(rows *sql.Rows) error {
		var (
			i    int
			next candidate
		)
		err := rows.Scan(&i, &next.due, &next.id)
		c.draws[i].page = append(c.draws[i].page, next)
		return err
	})...)
	for _, d := range c.draws {
		slices.SortFunc(d.page, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.id, b.id)) })
		room := min(d.Places, c.places-len(ids))
		d.isExhausted, d.page = len(d.page) < room, d.page[:min(len(d.page), room)]
		for _, next := range d.page {
			ids, d.after = append(ids, next.id), next
		}
	}
	return ids, err
}

// measure returns the bytes in the current runs and the inboxes of those rows that have no owner. It also gives them their
// true Seq, since an old worker can free a row that is behind: see plain_append.go.
func (c *conn) measure(rows rowSet) (map[string]int64, error) {
	var firstRuns, laterRuns, inboxes []string
	for _, r := range rows {
		id := blob(r.ID)
		switch {
		case r.Owner != 0:
			continue
		case r.RunStart == 0:
			firstRuns = append(firstRuns, id)
		default:
			laterRuns = append(laterRuns, "(id="+id+" AND seq>="+number(r.RunStart)+")")
		}
		if r.signalled() {
			inboxes = append(inboxes, id)
		}
	}
	head := func(table, appends string) string {
		return "SELECT id,SUM(size)," + appends + " FROM " + c.Table(table, primaryKey) + " WHERE part=0 AND "
	}
	const tail = ") GROUP BY id" + unlimited
	statements := slices.Concat(
		c.spread(head("saga_history", "MAX(seq)+1")+"id IN (", firstRuns, ",", tail),
		c.spread(head("saga_history", "MAX(seq)+1")+"(", laterRuns, " OR ", tail),
		c.spread(head("saga_inbox", "0")+"id IN (", inboxes, ",", tail),
	)
	sizes := make(map[string]int64, len(rows))
	return sizes, c.query(queriesOf(statements, func(found *sql.Rows) error {
		var (
			id            string
			size, appends int64
		)
		if err := found.Scan(&id, &size, &appends); err != nil {
			return err
		}
		sizes[id] += size
		rows[id].Seq = max(rows[id].Seq, appends)
		return nil
	})...)
}
