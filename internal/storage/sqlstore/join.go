package sqlstore

import (
	"context"
	"database/sql"
	"errors"

	"github.com/sagagen/saga/internal/storage"
)

// Joining is a Store that can also write in the application's transactions.
//
// Such a transaction may be REPEATABLE READ, and may stay open for long. Its plain reads are then stale, and a locking
// read of a range or of a missing row locks a gap, which would hold up other instances. So all reads here lock, and name
// by its whole key a row that exists.
type Joining struct{ *Store }

var _ storage.Joiner = Joining{}

// join runs f in the application's transaction. If f fails, what it wrote is undone, and nothing else.
func (s Joining) join(ctx context.Context, tx *sql.Tx, f func(*conn) error) error {
	if s.closed.Load() {
		return storage.ErrClosed
	}
	db := s.db
	db.Pipelined = false // the transaction may come from any pool
	c := &conn{Backend: &db, ctx: ctx, sender: tx}
	if _, err := c.count("SAVEPOINT saga_join"); err != nil {
		return err
	}
	err := f(c)
	if err == nil || storage.IsRefusal(err) {
		// After a refusal f has deleted what it inserted, because rolling back an insert would leave a gap locked.
		c.queue("RELEASE SAVEPOINT saga_join")
		failure := c.flush()
		if failure == nil {
			return err
		}
		err = failure
	}
	_ = c.undo("ROLLBACK TO SAVEPOINT saga_join", "RELEASE SAVEPOINT saga_join") // fails if the whole transaction is gone
	return err
}

// CreateTx implements storage.Joiner.
func (s Joining) CreateTx(ctx context.Context, tx *sql.Tx, w storage.Write) (storage.Result, error) {
	if !w.Create && !w.Reuse {
		return storage.Result{}, errors.New("only a creation or a reuse can join a transaction")
	}
	if err := checkWrite(&w); err != nil {
		return storage.Result{}, err
	}
	if len(w.Offers) > 0 || len(w.Recalls) > 0 {
		return storage.Result{}, storage.ErrJoinedOffer
	}
	if w.Reuse {
		return s.reuseJoined(ctx, tx, &w)
	}
	var result storage.Result
	err := s.join(ctx, tx, func(c *conn) error {
		r, now, err := c.lockID(w.ID)
		switch {
		case err != nil:
		case r == nil:
			e := newEffects(c, now)
			e.create(&w)
			c.removePlaceholder(w.ID)
			e.queue()
			result.Status = storage.Applied
		case r.Token == w.Token:
			c.forceLogFlush(w.ID)
			result = storage.Result{Status: storage.Repeated, InboxSent: r.InboxSent}
		default:
			c.forceLogFlush(w.ID)
			result.Status = storage.Exists
			if result.First, err = c.lockAppend(w.ID, 0); err == nil && r.RunStart > 0 {
				result.Current, err = c.lockAppend(w.ID, r.RunStart)
			}
		}
		return err
	})
	if err != nil {
		return storage.Result{}, err
	}
	return result, nil
}

// LockTx implements storage.Joiner.
func (s Joining) LockTx(ctx context.Context, tx *sql.Tx, id string) (locked *storage.Instance, err error) {
	err = s.joinAt(ctx, tx, id, func(_ *conn, r *row, _ int64) error {
		locked = &r.Instance
		return nil
	})
	return locked, err
}

// SendTx implements storage.Joiner.
func (s Joining) SendTx(ctx context.Context, tx *sql.Tx, m storage.Message) error {
	if err := checkStatus(m.Status); err != nil {
		return err
	}
	if m.Report != nil {
		return storage.ErrJoinedOffer
	}
	return s.joinAt(ctx, tx, m.ID, func(c *conn, r *row, now int64) error { return c.deliverJoined(r, &m, now) })
}

// deliverJoined adds a message to the inbox of a locked row. A refusal leaves no change to roll back.
//
// The key is looked up by inserting it. A plain read may be stale, and a locking read of a key that is not there locks the
// gap that other instances' keys go in.
func (c *conn) deliverJoined(r *row, m *storage.Message, now int64) error {
	key, refusal := keyOf(m), r.refusalOf(m)
	if m.Key != "" {
		switch inserted, err := c.count(c.InsertNew + intoMessageKeys + key.values(nil).String()); {
		case err != nil:
			return err
		case inserted == 0:
			c.forceLogFlush(r.ID)
			return nil
		case refusal != nil:
			c.deleteKey(key)
		}
	}
	if refusal != nil {
		return refusal
	}
	added := newArrivals(c, now)
	added.add(r, m, key)
	added.queue()
	return nil
}

// joinAt is join for a function that needs an instance's row, locked.
func (s Joining) joinAt(ctx context.Context, tx *sql.Tx, id string, f func(c *conn, r *row, now int64) error) error {
	return s.join(ctx, tx, func(c *conn) error {
		if len(id) > maxName {
			return storage.ErrNotFound
		}
		r, now, err := c.lockID(id)
		if err != nil {
			return err
		}
		if r == nil {
			c.removePlaceholder(id)
			return storage.ErrNotFound
		}
		return f(c, r, now)
	})
}

// lockID locks an id and nothing around it, and returns its row. If there is none it leaves a placeholder row,
// and the caller must call removePlaceholder.
func (c *conn) lockID(id string) (r *row, now int64, err error) {
	placeholder := state{Instance: storage.Instance{ID: id, Seq: -1}, due: retired}
	c.queue(insertRows + placeholder.values(nil).String() + c.Overwrite("id=id"))
	rows, now, err := c.lock([]string{id}, c.LockOrWait)
	r = rows[id]
	if err != nil || r == nil || r.stored.Seq == placeholder.Seq {
		return nil, now, err
	}
	return r, now, nil
}

func (c *conn) removePlaceholder(id string) {
	c.queue(c.Delete("saga_instances") + " WHERE id=" + blob(id))
}

// lockAppend returns one of an instance's appends. It reads with a lock, part by part, for the reason given at Joining.
func (c *conn) lockAppend(id string, seq int64) ([]byte, error) {
	var whole assembly
	for part := 0; part == 0 || len(whole.data) < whole.size; part++ {
		var (
			size int
			data []byte
		)
		err := c.query(into("SELECT size,data FROM "+c.Table("saga_history", primaryKey)+" WHERE id="+blob(id)+
			" AND seq="+number(seq)+" AND part="+number(part)+" LIMIT 1"+c.LockOrWait, &size, &data))
		if err != nil || len(data) == 0 {
			return nil, err
		}
		whole.add(size, data)
	}
	return whole.bytes(), nil
}
