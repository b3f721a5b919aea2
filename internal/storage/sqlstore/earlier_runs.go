package sqlstore

import (
	"context"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

const intoEarlierRuns = " INTO saga_earlier_runs (id,token,next_start,epoch,workflow,failed,ended_us) VALUES "

// earlierRun is a row of saga_earlier_runs. It stands for the appends from the nextStart of the instance's previous row, or
// else from 1, up to its own. So it also stands for the runs before it that a program ended without adding a row.
type earlierRun struct {
	aged
	nextStart, epoch int64
	// first is the first of its appends that is still there. It is nextStart if none is.
	first int64
}

// noteEarlierRun adds a row for the run that a write with NewRun is about to end.
func (e *effects) noteEarlierRun(r *row, w *storage.Write) {
	if hasAppendsToExpire := r.Seq > 1; hasAppendsToExpire {
		failed := bit(storage.KindOfRun(r.Status) == storage.FailedRuns)
		e.earlierRuns.add(e.earlierRuns.next().text(r.ID).numbers(r.Token, r.Seq, r.Epoch).text(w.Workflow).numbers(failed, e.now))
	}
}

func (s *Store) expireRuns(ctx context.Context, e storage.Expiry) (next time.Time, err error) {
	// Nothing is added to an earlier run, so its appends are found before any instance is locked.
	page, err := read(ctx, s, func(c *conn) ([]earlierRun, error) { return c.dueRuns(e) })
	if err != nil || len(page) == 0 {
		return next, err
	}
	err = s.transact(ctx, s.db.Changes, func(tx *conn) (err error) {
		next, err = tx.deleteRuns(page)
		return err
	})
	return next, err
}

// dueRuns returns the oldest runs that e selects.
func (c *conn) dueRuns(e storage.Expiry) (page []earlierRun, err error) {
	err = c.query(query{
		"SELECT id,token,next_start,epoch,ended_us FROM " + c.Table("saga_earlier_runs", "saga_earlier_runs_by_age") +
			" WHERE failed=" + number(bit(e.Kind == storage.FailedRuns)) + " AND " + oldestFirst(e, "ended_us"),
		collect(&page, func(r *earlierRun) []any { return []any{&r.id, &r.token, &r.nextStart, &r.epoch, &r.since} }),
	})
	if err != nil {
		return nil, err
	}
	starts, queries := slices.Repeat([]int64{1}, len(page)), make([]query, len(page))
	for i, r := range page {
		queries[i] = into("SELECT next_start FROM "+c.Table("saga_earlier_runs", primaryKey)+" WHERE id="+blob(r.id)+" AND token="+number(r.token)+
			" AND next_start<"+number(r.nextStart)+" ORDER BY next_start DESC LIMIT 1", &starts[i])
	}
	if err := c.query(queries...); err != nil {
		return nil, err
	}
	for i, r := range page {
		page[i].first = r.nextStart
		queries[i] = into("SELECT seq FROM "+c.Table("saga_history", primaryKey)+" WHERE "+appendsOf(r.id, starts[i], r.nextStart)+
			" ORDER BY seq LIMIT 1", &page[i].first)
	}
	return page, c.query(queries...)
}

// deleteRuns deletes as much of the runs as one transaction may, and returns where to go on.
func (c *conn) deleteRuns(page []earlierRun) (next time.Time, err error) {
	ids := map[string]bool{}
	for _, run := range page {
		ids[run.id] = true
	}
	locked, busy, err := c.lockIdle(ids)
	if err != nil {
		return next, err
	}
	var appends, finished []string
	room := int64(maxExpiredAppends)
	for _, run := range page {
		r := locked[run.id]
		isOrphan := r == nil || r.Token != run.token || r.RunStart < run.nextStart
		if busy[run.id] != nil || !isOrphan && r.Epoch <= run.epoch {
			continue
		}
		if !isOrphan {
			// InnoDB locks the row after a range. That is the instance's own, since its current run follows.
			n := min(run.nextStart-run.first, room)
			appends, room = append(appends, appendsOf(run.id, run.first, run.first+n)), room-n
			if run.first+n < run.nextStart {
				next = instant(run.since)
				break
			}
		}
		finished = append(finished, "(id="+blob(run.id)+" AND token="+number(run.token)+" AND next_start="+number(run.nextStart)+")")
	}
	c.deleteEach("saga_history", "size>=0 AND ", appends)
	c.deleteEach("saga_earlier_runs", "epoch>=0 AND ", finished)
	if next.IsZero() {
		next = nextPage(len(page), page[len(page)-1].since, len(finished) > 0)
	}
	return next, nil
}

// appendsOf returns the condition on saga_history for an instance's appends, from one number up to but not including another.
func appendsOf(id string, from, to int64) string {
	return "(id=" + blob(id) + " AND seq>=" + number(from) + " AND seq<" + number(to) + ")"
}
