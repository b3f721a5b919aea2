package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/sagagen/saga/internal/storage"
)

// The widths of the columns. A lax SQL mode would cut a longer value short, and so merge two ids.
const (
	maxName   = 255
	maxStatus = 32
)

// pending is a write and the place for its result.
type pending struct {
	*storage.Write
	result *storage.Result
}

// doneBefore reports whether the result tells the writer to rely on an earlier commit.
func (w pending) doneBefore() bool {
	return w.result.Outcome == storage.Repeated || w.result.Outcome == storage.Exists
}

// Write implements storage.Instances.
func (s *Store) Write(ctx context.Context, batch []storage.Write) ([]storage.Result, error) {
	results := make([]storage.Result, len(batch))
	writes := make([]pending, len(batch))
	for i := range batch {
		if err := checkWrite(&batch[i]); err != nil {
			return nil, err
		}
		results[i].Outcome = storage.Blocked
		writes[i] = pending{&batch[i], &results[i]}
	}
	slices.SortStableFunc(writes, func(a, b pending) int { return cmp.Compare(a.ID, b.ID) })
	writes = slices.CompactFunc(writes, func(a, b pending) bool { return a.ID == b.ID })
	if err := s.writeAround(ctx, writes); err != nil {
		return nil, err
	}
	return results, nil
}

func checkWrite(w *storage.Write) error {
	if n := max(len(w.ID), len(w.Workflow), len(w.Parent), len(w.Step)); n > maxName {
		return fmt.Errorf("an id or a name has %d bytes; the limit is %d", n, maxName)
	}
	if len(w.Note) > storage.MaxNote {
		return fmt.Errorf("a note has %d bytes; the limit is %d", len(w.Note), storage.MaxNote)
	}
	return checkStatus(w.Status)
}

func checkStatus(status storage.Status) error {
	if len(status) > maxStatus {
		return fmt.Errorf("a status has %d bytes; the limit is %d", len(status), maxStatus)
	}
	return nil
}

// writeAround makes the writes, all but those that need a lock. SKIP LOCKED cannot tell a free id from one that an open
// transaction has inserted, so creations fail on a lock instead, and halving finds the one that did.
func (s *Store) writeAround(ctx context.Context, writes []pending) error {
	err := s.retry(ctx, s.db.Batches, false, func(tx *session) error { return write(tx, writes) })
	if err == nil || s.db.Classify(err) != Locked {
		return err
	}
	if len(writes) == 1 {
		*writes[0].result = storage.Result{Outcome: storage.Blocked}
		return nil
	}
	if err := s.writeAround(ctx, writes[:len(writes)/2]); err != nil {
		return err
	}
	return s.writeAround(ctx, writes[len(writes)/2:])
}

func write(tx *session, writes []pending) error {
	var creating, changing, sponsoring []string
	for _, w := range writes {
		if w.Sponsor != nil {
			sponsoring = append(sponsoring, w.Sponsor.ID)
		}
		if w.Create {
			creating = append(creating, w.ID)
		} else {
			changing = append(changing, w.ID)
		}
	}
	var now int64
	rows, sponsors := make(rowSet, len(changing)), rowSet{}
	locks := slices.Concat(tx.selectRows(rows, creating, tx.LockOrFail), tx.selectRows(rows, changing, tx.LockOrSkip),
		tx.selectRows(sponsors, sponsoring, ""))
	if err := tx.query(append(locks, tx.clock(&now))...); err != nil {
		return err
	}

	var (
		e       effects
		refused []pending
	)
	for _, w := range writes {
		switch r := rows[w.ID]; {
		case w.Create && r == nil && w.Sponsor != nil && !sponsors[w.Sponsor.ID].is(w.Sponsor):
			*w.result = storage.Result{Outcome: storage.Fenced}
		case w.Create && r == nil:
			e.create(tx, w.Write, now)
			*w.result = storage.Result{Outcome: storage.Applied}
		case w.Create || r == nil || r.Token != w.Token || r.Epoch != w.Epoch || r.Owner != w.Owner || r.Seq != w.Seq:
			refused = append(refused, w)
		case w.Final && r.InboxSent > max(w.InboxSeen, r.InboxSeen):
			*w.result = storage.Result{Outcome: storage.Yielded, InboxSent: r.InboxSent}
		default:
			e.apply(tx, r, w.Write, now)
			e.changed = append(e.changed, r)
			*w.result = storage.Result{Outcome: storage.Applied, InboxSent: r.InboxSent}
		}
	}
	if err := explain(tx, refused, rows); err != nil {
		return err
	}
	if i := slices.IndexFunc(refused, pending.doneBefore); i >= 0 {
		tx.confirm(refused[i].ID)
	}
	e.queueOn(tx)
	return nil
}

func (r *row) is(in *storage.Instance) bool {
	return r != nil && r.Token == in.Token && r.Epoch == in.Epoch && r.Seq == in.Seq
}

// explain gives a result to each write that cannot be applied. rows holds those that the transaction has locked.
func explain(tx *session, refused []pending, rows rowSet) error {
	var (
		missing, appends, firsts []string
		byID                     = make(map[string]pending, len(refused))
	)
	for _, w := range refused {
		byID[w.ID] = w
		*w.result = storage.Result{Outcome: storage.Fenced}
		switch r := rows[w.ID]; {
		case r == nil:
			missing = append(missing, w.ID)
		case w.Create && r.Token == w.Token:
			*w.result = storage.Result{Outcome: storage.Repeated, InboxSent: r.InboxSent}
		case w.Create:
			w.result.Outcome = storage.Exists
			firsts = append(firsts, blob(w.ID))
		case r.Token == w.Token && len(w.Data) > 0 && w.Seq < r.Seq:
			appends = append(appends, "(id="+blob(w.ID)+" AND seq="+number(w.Seq)+" AND part=0 AND epoch="+number(w.Epoch)+")")
		}
	}

	var repeated []string
	skipped, first := rowSet{}, map[string]*whole{}
	history := tx.Table("saga_history", primaryKey)
	queries := tx.selectRows(skipped, missing, "")
	for _, text := range tx.spread("SELECT id FROM "+history+" WHERE ", appends, " OR ", unlimited) {
		queries = append(queries, column(text, &repeated))
	}
	for _, text := range tx.spread("SELECT id,size,data FROM "+history+" WHERE seq=0 AND id IN (", firsts, ",", ") ORDER BY id,seq,part"+unlimited) {
		queries = append(queries, query{text, func(rows *sql.Rows) error { return scanPart(rows, first) }})
	}
	if err := tx.query(queries...); err != nil {
		return err
	}
	for id := range skipped {
		byID[id].result.Outcome = storage.Blocked
	}
	for _, id := range repeated {
		*byID[id].result = storage.Result{Outcome: storage.Repeated, InboxSent: rows[id].InboxSent}
	}
	for id, data := range first {
		byID[id].result.First = data.bytes()
	}
	return nil
}

// scanPart reads a key, a size and a part, and adds the part to that key's value.
func scanPart[K comparable](rows *sql.Rows, values map[K]*whole) error {
	var (
		key  K
		size int
		part []byte
	)
	if err := rows.Scan(&key, &size, &part); err != nil {
		return err
	}
	if values[key] == nil {
		values[key] = new(whole)
	}
	values[key].add(size, part)
	return nil
}

// effects is what a batch does to the tables.
type effects struct {
	created []string // rows of saga_instances
	labels  []string // rows of saga_labels
	tickets []string // rows of saga_tickets
	changed []*row
	appends []string // rows of saga_history
	taken   []string // conditions on saga_inbox
}

func (e *effects) create(tx *session, w *storage.Write, now int64) {
	r := &row{Instance: storage.Instance{ID: w.ID, Workflow: w.Workflow, Parent: w.Parent, Token: w.Token, Created: instant(now)}}
	e.apply(tx, r, w, now)
	e.created = append(e.created, r.values())
	if w.Gate != "" {
		e.tickets = append(e.tickets, ticketValues(storage.Ticket{Gate: w.Gate, ID: w.ID, Priority: w.Priority, Since: instant(now)}))
	}
	for _, label := range w.Labels {
		e.labels = append(e.labels, tuple{}.text(w.ID).bytes(label[:]).numbers(now).String())
	}
}

func (e *effects) apply(tx *session, r *row, w *storage.Write, now int64) {
	if w.NewRun {
		r.Workflow, r.RunStart = w.Workflow, r.Seq
	}
	if len(w.Data) > 0 {
		e.appends = tx.split(e.appends, tuple{}.text(r.ID).numbers(r.Seq, r.Epoch), w.Data)
		r.Seq++
		r.unread = max(r.unread-int64(w.Consumed), 0)
	}
	// Each message is named. To find the end of a range InnoDB locks the row after it, which may be another instance's,
	// inserted by an application's open transaction.
	for r.InboxSeen < min(w.InboxSeen, r.InboxSent) {
		r.InboxSeen++
		e.taken = append(e.taken, "(id="+blob(r.ID)+" AND position="+number(r.InboxSeen)+")")
	}
	if w.Status != "" && r.statusPosition <= r.InboxSeen {
		r.Status, r.Summary = w.Status, w.Summary
	}
	if w.Progress {
		r.Losses = 0
	}
	r.Dirty, r.Updated, r.Gate, r.Owner, r.due = false, instant(now), w.Gate, 0, never
	switch {
	case w.Hold == storage.Keep && w.Owner != 0:
		r.Owner = w.Owner
	case w.Hold == storage.Enqueue || r.signalled():
		r.due = now
	case w.Hold == storage.ParkUntil:
		r.due = dueAt(w.Wake)
	case w.Hold == storage.Retire:
		r.due = retired
	}
}

func (e *effects) queueOn(tx *session) {
	// A plain INSERT, which fails if another creator has won since the ids were found free.
	tx.queue(tx.spread(insertRows, e.created, ",", "")...)
	tx.queue(tx.spread("INSERT INTO saga_labels (id,digest,created_us) VALUES ", e.labels, ",", "")...)
	tx.queue(tx.spread(tx.InsertNew+intoTickets, e.tickets, ",", "")...)
	tx.save(e.changed...)
	tx.queue(tx.spread("INSERT INTO saga_history (id,seq,epoch,part,size,data) VALUES ", e.appends, ",", "")...)
	tx.queue(tx.spread(tx.Delete("saga_inbox")+" WHERE size>=0 AND (", e.taken, " OR ", ")")...)
}
