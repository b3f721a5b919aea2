package sqlstore

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// One call of Expire looks at no more than this many runs, keys or replies, and deletes no more than this many appends.
const (
	maxExpiring       = 100
	maxExpiredAppends = 1000
)

// aged is what the rows of saga_earlier_runs, saga_key_times and saga_replies have in common. They have the instance's token
// because a program that knows only version 1 of the schema leaves them behind when it deletes the instance, and its id may be reused.
type aged struct {
	id           string
	token, since int64
}

func (a aged) agedSince() int64 { return a.since }

// expirePage reads the oldest rows with the statement, and has remove delete what it can of them in one transaction. It returns
// what Expire does.
func expirePage[Row interface{ agedSince() int64 }](ctx context.Context, s *Store, statement string, fields func(*Row) []any,
	remove func(tx *conn, page []Row) (deleted int, err error),
) (time.Time, error) {
	page, err := read(ctx, s, func(c *conn) (page []Row, err error) {
		err = c.query(query{statement, collect(&page, fields)})
		return page, err
	})
	if err != nil || len(page) == 0 {
		return time.Time{}, err
	}
	var deleted int
	err = s.transact(ctx, s.db.Changes, func(tx *conn) (err error) {
		deleted, err = remove(tx, page)
		return err
	})
	return nextPage(len(page), page[len(page)-1].agedSince(), deleted > 0), err
}

// Expire implements storage.Expirer.
func (s *Store) Expire(ctx context.Context, e storage.Expiry) (time.Time, error) {
	switch e.Kind {
	case storage.MessageKeys:
		return s.expireKeys(ctx, e)
	case storage.RepliedCalls:
		return s.expireReplies(ctx, e)
	}
	return s.expireRuns(ctx, e)
}

// oldestFirst returns the end of a query for one page of what e selects, given the column that has the time.
func oldestFirst(e storage.Expiry, column string) string {
	return "workflow=" + blob(e.Workflow) + " AND " + column + ">=" + number(microsOf(e.From)) + " AND " + column + "<" + number(microsOf(e.Before)) +
		" ORDER BY " + column + " LIMIT " + number(maxExpiring)
}

// nextPage returns where to go on after a page that had size rows and ended at the time last. Further rows may have the
// same time, so the next page begins with it. If this page made no progress that would read the same rows for ever.
func nextPage(size int, last int64, madeProgress bool) time.Time {
	switch {
	case size < maxExpiring:
		return time.Time{}
	case madeProgress:
		return instant(last)
	}
	return instant(last + 1)
}

// lockIdle locks the rows of those instances that no other transaction has locked. busy has the others, so an id that is
// in neither set has no instance.
func (c *conn) lockIdle(ids map[string]bool) (locked, busy rowSet, err error) {
	list := slices.Collect(maps.Keys(ids))
	if locked, _, err = c.lock(list, c.LockOrSkip); err != nil {
		return nil, nil, err
	}
	busy, err = c.skipped(list, locked)
	return locked, busy, err
}

// deleteEach queues the deletion of the rows that meet one of the conditions. always is a condition on a column outside the
// primary key that every row meets, followed by AND. Dialect.Delete says why it is there.
func (c *conn) deleteEach(table, always string, conditions []string) {
	c.queue(c.spread(c.Delete(table)+" WHERE "+always+"(", conditions, " OR ", ")")...)
}
