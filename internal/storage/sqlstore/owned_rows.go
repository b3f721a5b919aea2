package sqlstore

import "sync"

// maxOwnedRows bounds the rows of instances that were dropped without a write, as when a worker loses its lease.
const maxOwnedRows = 1 << 16

// ownedRows holds the rows that have an owner, as this store last committed them. Any of them may be out of date, so a
// write that goes by one has the database check it.
type ownedRows struct {
	mu   sync.Mutex
	rows map[string]*row
}

// take returns the writes' rows and forgets them, so that a write whose outcome is unknown leaves none behind.
func (o *ownedRows) take(writes []pending) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for i := range writes {
		writes[i].row = o.rows[writes[i].ID]
		delete(o.rows, writes[i].ID)
	}
}

// keep takes over rows that have been committed.
func (o *ownedRows) keep(rows []*row) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.rows == nil || len(o.rows) > maxOwnedRows {
		o.rows = map[string]*row{}
	}
	for _, r := range rows {
		if r.Owner != 0 {
			r.stored = r.state
			o.rows[r.ID] = r
		}
	}
}

// forget drops rows that are known to have changed, which spares their next batch a check that would fail.
func (o *ownedRows) forget(ids ...string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, id := range ids {
		delete(o.rows, id)
	}
}

// remember keeps committed rows for the next write, if that can use them.
func (s *Store) remember(rows []*row) {
	if s.db.Presume {
		s.known.keep(rows)
	}
}
