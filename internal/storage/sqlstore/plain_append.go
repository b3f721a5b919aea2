package sqlstore

import (
	"database/sql"
	"math"

	"github.com/sagagen/saga/internal/storage"
)

// A plain append is a write that keeps the instance and changes nothing else in its row. Most writes are. It locks the row,
// which is the fence, but only adds to saga_history, so the row's seq can be behind for as long as the instance has that
// owner. Whoever needs the number of appends then takes it from the history, and whoever takes the instance from its owner
// writes it back.
//
// Programs that know only version 1 of the schema trust seq. If one took over such a row, it would replay a history without
// its last steps, and would never undo them. They take over only rows whose owner is positive, so this program stores an
// owner's id negated.
//
// One of them may have found an instance under a dead owner, though, and lock it only after this program has taken over. It
// then frees the row unless it knows the new owner. So an instance that has lost an owner is kept in the old way until it is
// next given up. If the old program is frozen for longer than that, it can still free a row that is behind, so a claim counts
// the appends of every row that it takes.

// onlyAppends reports whether the row need not be updated.
func (r *row) onlyAppends() bool {
	if r.Owner == 0 || r.keepsSeq {
		return false
	}
	rest := r.state
	rest.Seq, rest.Updated = r.stored.Seq, r.stored.Updated
	return rest == r.stored && r.Updated.Sub(r.stored.Updated).Abs() < storage.MaxUpdatedLag
}

// ownerColumn returns what the column owner holds.
func (r *state) ownerColumn() int64 {
	if r.keepsSeq {
		return r.Owner
	}
	return -r.Owner
}

// setOwner is the reverse of ownerColumn.
func (r *state) setOwner(column int64) { r.Owner, r.keepsSeq = max(column, -column), column > 0 }

// ownedBy returns the condition for the instances of one worker.
func ownedBy(owner int64) string { return "owner IN (" + number(-owner) + "," + number(owner) + ")" }

// ownedBetween returns two conditions, which together select the instances of the workers with ids from low to high.
func ownedBetween(low, high int64) []string {
	return []string{"owner BETWEEN " + number(low) + " AND " + number(high), "owner BETWEEN " + number(-high) + " AND " + number(-low)}
}

const maxWorkerID = math.MaxInt64

// appendCount returns an expression for the number of appends of a row of saga_instances. It reads one row of the history.
func (b *Backend) appendCount() string {
	return "COALESCE((SELECT saga_history.seq+1 FROM " + b.Table("saga_history", primaryKey) +
		" WHERE saga_history.id=saga_instances.id ORDER BY saga_history.id DESC,saga_history.seq DESC LIMIT 1),0)"
}

// exactRowColumns is rowColumns for a query that takes no lock. The rows that it gives have their true Seq.
func (b *Backend) exactRowColumns() string {
	return storedColumns + ",CASE WHEN owner<0 THEN " + b.appendCount() + " ELSE 0 END"
}

// countAppends returns the queries that give locked rows their true Seq. They must follow the query that locks the rows and
// cannot be part of it, since a statement sees the history as it was when the statement began.
func (c *conn) countAppends(locked rowSet, ids []string) []query {
	head := "SELECT id," + c.appendCount() + " FROM " + c.Table("saga_instances", primaryKey) + " WHERE owner<0 AND id IN ("
	return queriesOf(c.spread(head, blobs(ids), ",", ")"+unlimited), func(rows *sql.Rows) error {
		var (
			id      string
			appends int64
		)
		err := rows.Scan(&id, &appends)
		if r := locked[id]; r != nil {
			r.Seq = max(r.Seq, appends)
		}
		return err
	})
}

// lockExactly is lock for a caller that needs the rows' Seq, or takes them from their owners. It skips a locked row.
func (c *conn) lockExactly(ids []string) (set rowSet, now int64, err error) {
	set = make(rowSet, len(ids))
	queries := append(c.selectRows(set, ids, c.LockOrSkip), c.countAppends(set, ids)...)
	err = c.query(append(queries, c.clock(&now))...)
	return set, now, err
}
