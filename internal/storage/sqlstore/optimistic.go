package sqlstore

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/storage"
)

// maxDelay is how many microseconds after it was made an optimistic write may reach the database. A later one
// fails its check: the times in it are wrong, and its writer may have given up.
const maxDelay = 1_000_000

// writeOptimistically tries the writes without reading their rows. It assumes that the ids to create are free and that the
// other rows are as this store left them, and sends the changes behind statements that lock the rows and fail if that is not
// so. That takes one round trip, or two if some of the writes need their rows read all the same.
//
// If it returns false and no error, it has changed nothing, and all the writes must be made by reading their rows.
func (s *Store) writeOptimistically(ctx context.Context, writes []pending) (done bool, err error) {
	now, clockKnown := s.clock.now()
	if !s.db.Optimistic || !clockKnown || len(writes) > maxTerms {
		return false, nil
	}
	assumed, toRead := partition(writes)
	if len(assumed) == 0 {
		return false, nil
	}
	checks := append([]string{s.db.optimisticCheck(assumed, now)}, s.db.appendsCheck(assumed)...)
	if slices.ContainsFunc(checks, func(check string) bool { return len(check) > s.db.MaxStatement }) {
		return false, nil
	}
	var e *effects
	err = s.transactOnce(ctx, s.db.Batches, func(tx *conn) (err error) {
		if len(toRead) == 0 {
			e = newEffects(tx, now)
		} else if e, err = decide(tx, toRead); err != nil {
			return err
		}
		for _, w := range assumed {
			e.add(w)
		}
		tx.queue(checks...)
		e.queue()
		// The remembered rows have been changed. If the connection is lost, the next try must not start from them.
		assumed, toRead, checks = nil, writes, nil
		return nil
	})
	if err == nil {
		s.remember(e.rows)
		return true, nil
	}
	if fault := s.db.Classify(err); fault == Unknown || fault == Demoted || fault == Disconnected {
		return false, err
	}
	return false, nil
}

func partition(writes []pending) (assumed, toRead []pending) {
	assumed = make([]pending, 0, len(writes))
	for _, w := range writes {
		if w.needsReading() {
			toRead = append(toRead, w)
		} else {
			assumed = append(assumed, w)
		}
	}
	return assumed, toRead
}

// needsReading reports whether the write's status depends on something that the checks do not cover.
//
// A copy of the transaction may be held up on its way, and must not undo later writes when it arrives. If the write has an
// append, the copy's INSERT finds its key taken. If it gives the instance up, the copy finds another owner. A write that does
// neither leaves no trace by which its copy could tell.
func (w pending) needsReading() bool {
	if w.Create {
		needsExactTime := w.Gate != "" || w.Message != nil // for a place in line, or for when the message was sent
		return len(w.Data) == 0 || needsExactTime
	}
	if w.Relabel || len(w.Recalls) > 0 {
		return true // for the labels that it replaces, or the offers that it wants back
	}
	if len(w.Data) == 0 && w.Hold == storage.Keep {
		return true
	}
	return !w.passesFence() || w.InboxSeen > w.row.InboxSent || w.yields() || w.checkLine() != nil
}

// version is the columns by which a change to an owned row is noticed. Whatever anyone but the owner does to the row
// changes at least one of them.
type version struct{ owner, epoch, inboxSent int64 }

// optimisticCheck returns the statement that locks the writes' rows, and fails if one has changed or the time is not
// close to now. An id to create is only checked for a lock: if it is taken, its INSERT fails. Nor does the statement count
// appends: if there has been another, the INSERT of the write's own fails.
func (b *Backend) optimisticCheck(writes []pending, now int64) string {
	var (
		versions []version
		tokens   = map[version][]int64{}
		rows     int
	)
	for _, w := range writes {
		if w.Create {
			continue
		}
		v := version{w.row.ownerColumn(), w.row.Epoch, w.row.InboxSent}
		if tokens[v] == nil {
			versions = append(versions, v)
		}
		tokens[v] = append(tokens[v], w.Token)
		rows++
	}
	wrong := "COUNT(*)<>" + number(rows) + " OR " + b.Now() + " NOT BETWEEN " + number(now) + " AND " + number(now+maxDelay)

	buffer := spareRowBuffers.Get().(*rowBuffer)
	defer spareRowBuffers.Put(buffer)
	list := buffer.row[:0]
	for _, w := range writes {
		list = list.text(w.ID)
	}
	text := list.appendTo(append(buffer.text, "SELECT "+b.FailIf(wrong)+" FROM "+b.Table("saga_instances", primaryKey)+" WHERE id IN "...))
	separator := " AND ("
	for _, v := range versions {
		text = fmt.Appendf(text, "%sowner=%d AND epoch=%d AND inbox_sent=%d AND token IN ", separator, v.owner, v.epoch, v.inboxSent)
		list = list[:0].numbers(tokens[v]...)
		text, separator = list.appendTo(text), " OR "
	}
	if rows > 0 {
		text = append(text, ')')
	}
	buffer.text, buffer.row = text[:0], list
	return string(append(text, " LIMIT 1"+b.LockOrFail...))
}

// appendsCheck returns a statement, if one is needed, that fails unless two kinds of instance have as many appends as the
// writers believe: the parents of the children to create, and those whose writes have no append. It takes no lock.
func (b *Backend) appendsCheck(writes []pending) []string {
	type belief struct {
		id                string
		token, epoch, seq int64
	}
	var (
		ids    tuple
		values []string
		seen   = map[belief]bool{}
	)
	for _, w := range writes {
		var next belief
		switch parent := w.ParentRow; {
		case w.Create && parent != nil:
			next = belief{parent.ID, parent.Token, parent.Epoch, parent.Seq}
		case len(w.Data) == 0:
			next = belief{w.ID, w.Token, w.Epoch, w.Seq}
		default:
			continue
		}
		if !seen[next] {
			seen[next] = true
			ids, values = ids.text(next.id), append(values, tuple{}.text(next.id).numbers(next.token, next.epoch, next.seq).String())
		}
	}
	if len(values) == 0 {
		return nil
	}
	return []string{"SELECT " + b.FailIf("COUNT(*)<>"+number(len(values))) + " FROM " + b.Table("saga_instances", primaryKey) +
		" WHERE id IN " + ids.String() + " AND (id,token,epoch," + b.appendCount() + ") IN (" + strings.Join(values, ",") + ") LIMIT 1"}
}

// CanWriteOptimistically sends a check that must fail, and reports whether it did. Something that stands in for MySQL
// might let it pass, and would then let a worker write to an instance that it has lost.
func (b *Backend) CanWriteOptimistically(ctx context.Context) bool {
	writes := make([]pending, 2)
	for i := range writes {
		writes[i] = pending{Write: &storage.Write{ID: number(i)}, row: &row{state: state{Instance: storage.Instance{Epoch: -1}}}}
	}
	err := New(*b).inFrame(ctx, b.Changes, reading, func(tx *conn) error {
		tx.queue(strings.TrimSuffix(b.optimisticCheck(writes, 0), b.LockOrFail))
		return nil
	})
	return b.Classify(err) == CheckFailed
}
