package sqlstore

import "sync"

// maxCachedRows is the size at which the cache is emptied. Rows pile up in it when their instances leave without a
// write, as when a worker loses its lease.
const maxCachedRows = 1 << 16

// rowCache holds the rows that have an owner, as this store last committed them. Any of them may be out of date, so a
// write that goes by one has the database check it.
type rowCache struct {
	mu   sync.Mutex
	rows map[string]*row
}

// take moves each write's row out of the cache and into the write, so that a write that fails leaves no row behind.
func (o *rowCache) take(writes []pending) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for i := range writes {
		writes[i].row = o.rows[writes[i].ID]
		delete(o.rows, writes[i].ID)
	}
}

// keep adds committed rows. The caller must not use them afterwards.
func (o *rowCache) keep(rows []*row) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.rows == nil || len(o.rows) > maxCachedRows {
		o.rows = map[string]*row{}
	}
	for _, r := range rows {
		if r.Owner != 0 {
			o.rows[r.ID] = r
		}
	}
}

// noteMessages is given committed rows that have just had messages, and replaces their older versions in the cache. Such a
// row lacks what its owner's plain appends have changed, so that is carried over.
func (o *rowCache) noteMessages(rows []*row) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, r := range rows {
		old := o.rows[r.ID]
		if old == nil || old.InboxSent >= r.InboxSent {
			continue
		}
		if old.Token == r.Token && old.Epoch == r.Epoch && old.Owner == r.Owner {
			r.Seq = max(r.Seq, old.Seq)
			o.rows[r.ID] = r
		} else {
			delete(o.rows, r.ID)
		}
	}
}

// noteSignals is noteMessages for those that other processes have sent. A signal that shows more messages than a remembered row was
// read after that row's commit, so its count of unread events is the later one. It does not show what an order has done to the
// status, and the row is then dropped.
func (o *rowCache) noteSignals(signals []signalRow) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, signal := range signals {
		switch r := o.rows[signal.ID]; {
		case r == nil || r.InboxSent >= signal.InboxSent:
		case r.Token == signal.Token && r.statusPosition == signal.statusPosition:
			r.InboxSent, r.unread = signal.InboxSent, signal.unread
			r.stored.InboxSent, r.stored.unread = r.InboxSent, r.unread
		default:
			delete(o.rows, signal.ID)
		}
	}
}

// forget drops rows that are known to have changed, which spares their next batch a check that would fail.
func (o *rowCache) forget(ids ...string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, id := range ids {
		delete(o.rows, id)
	}
}

// remember keeps committed rows for the next optimistic write, if the backend allows those.
func (s *Store) remember(rows []*row) {
	if s.db.Optimistic {
		s.cache.keep(rows)
	}
}
