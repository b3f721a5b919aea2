package sqlstore

import (
	"database/sql"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// The indexes of saga_instances.
const (
	primaryKey = ""
	byOwner    = "saga_instances_by_owner" // for workers; under owner 0 it is the queue
	byGroup    = "saga_instances_by_group" // for operators
)

var (
	changingColumns = [...]string{
		"workflow", "status", "epoch", "owner", "seq", "run_start", "inbox_sent", "inbox_seen", "status_position",
		"unread", "signalled", "dirty", "losses", "due_us", "updated_us", "outcome", "step", "note", "gate",
	}
	storedColumns = "id,parent,token,created_us," + strings.Join(changingColumns[:], ",")
	insertRows    = "INSERT INTO saga_instances (" + storedColumns + ") VALUES "
	// rowColumns is what scanRow reads. The last is a count of the appends, which only exactRowColumns makes.
	rowColumns = storedColumns + ",0"
)

// row is a row of saga_instances.
type row struct {
	state
	stored state // as it was read or last saved
}

// state is the values of a row's columns.
type state struct {
	storage.Instance
	statusPosition int64 // the position of the last message that was an order
	unread         int64 // the events that count against Message.MaxUnread
	due            int64 // see dueIn
	keepsSeq       bool  // its owner updates the row with every append; see plain_append.go
}

func scanRow(rows *sql.Rows) (*row, error) {
	var (
		r                                                  row
		created, updated, owner, signalled, dirty, appends int64
	)
	err := rows.Scan(&r.ID, &r.Parent, &r.Token, &created, &r.Workflow, (*string)(&r.Status), &r.Epoch, &owner, &r.Seq,
		&r.RunStart, &r.InboxSent, &r.InboxSeen, &r.statusPosition, &r.unread, &signalled, &dirty, &r.Losses, &r.due, &updated,
		(*string)(&r.Rollback), &r.Step, &r.Note, &r.Gate, &appends)
	r.Created, r.Updated, r.Dirty = instant(created), instant(updated), dirty != 0
	r.Workflow, r.Version = storage.SplitLine(r.Workflow)
	r.setOwner(owner)
	r.stored = r.state
	r.Seq = max(r.Seq, appends)
	return &r, err
}

// cells returns the values of changingColumns.
func (r *state) cells() [len(changingColumns)]cell {
	return [...]cell{
		{isText: true, text: r.Line()}, {isText: true, text: string(r.Status)},
		{number: r.Epoch}, {number: r.ownerColumn()}, {number: r.Seq}, {number: r.RunStart},
		{number: r.InboxSent}, {number: r.InboxSeen},
		{number: r.statusPosition}, {number: r.unread}, {number: bit(r.Owner != 0 && r.signalled())}, {number: bit(r.Dirty)},
		{number: int64(r.Losses)}, {number: r.due}, {number: r.Updated.UnixMicro()},
		{isText: true, text: string(r.Rollback)}, {isText: true, text: r.Step}, {isText: true, text: r.Note},
		{isText: true, text: r.Gate},
	}
}

// values adds the row to t, for an INSERT.
func (r *state) values(t tuple) tuple {
	t = t.text(r.ID).text(r.Parent).numbers(r.Token, r.Created.UnixMicro())
	for _, c := range r.cells() {
		if c.isText {
			t = t.text(c.text)
		} else {
			t = t.numbers(c.number)
		}
	}
	return t
}

func (r *state) signalled() bool { return r.InboxSent > r.InboxSeen }

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func instant(micros int64) time.Time { return time.UnixMicro(micros).UTC() }

// rowSet is rows by id.
type rowSet map[string]*row

func (set rowSet) scan(rows *sql.Rows) error {
	r, err := scanRow(rows)
	set[r.ID] = r
	return err
}

// selectRows returns the queries that add the rows with these ids to set. lock is a locking clause, or empty. With a
// lock, the Seq of a row that has an owner may be behind: see countAppends.
func (c *conn) selectRows(set rowSet, ids []string, lock string) []query {
	if len(ids) == 0 {
		return nil
	}
	columns := rowColumns
	if lock == "" {
		columns = c.exactRowColumns()
	}
	head := "SELECT " + columns + " FROM " + c.Table("saga_instances", primaryKey) + " WHERE id IN ("
	return queriesOf(c.spread(head, blobs(slices.Sorted(slices.Values(ids))), ",", ")"+unlimited+lock), set.scan)
}

// lock returns the rows that it could lock, and the time after it had done so.
func (c *conn) lock(ids []string, how string) (set rowSet, now int64, err error) {
	set = make(rowSet, len(ids))
	err = c.query(append(c.selectRows(set, ids, how), c.clock(&now))...)
	return set, now, err
}

// skipped returns the rows that LockOrSkip has passed over because another transaction has locked them. ids are those that it
// was asked for, and locked is what it gave.
func (c *conn) skipped(ids []string, locked rowSet) (rowSet, error) {
	missing := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return locked[id] != nil })
	busy := rowSet{}
	return busy, c.query(c.selectRows(busy, missing, "")...)
}
