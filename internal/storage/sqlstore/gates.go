package sqlstore

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// The column caller is empty while a ticket is in line. After that it is the instance whose Pass granted it a slot. The
// column place is the priority, negated so that the highest comes first in the index.
const intoTickets = " INTO saga_tickets (gate,id,caller,place,since_us) VALUES "

func (t tuple) ticket(k storage.Ticket) tuple {
	return t.text(k.Gate).text(k.ID).text("").numbers(-int64(k.Priority), k.Since.UnixMicro())
}

// gate is a row of saga_gates that a transaction has locked. Only that transaction changes or removes the gate's
// tickets.
type gate struct {
	*conn
	key            string // as a literal
	slots, held    int
	nextStart, now int64 // in microseconds; nextStart is the earliest time for the next reservation
}

// atGate locks a gate's row, runs f, and saves the row. A gate that has no held slot and no reservation keeps no row.
func (s *Store) atGate(ctx context.Context, key string, f func(*gate) error) error {
	lock := s.gateLocks[int(key[0])%len(s.gateLocks)]
	select {
	case lock <- struct{}{}:
		defer func() { <-lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return s.transact(ctx, s.db.Changes, func(tx *conn) error {
		g := gate{conn: tx, key: blob(key)}
		where := " WHERE id=" + g.key
		tx.queue("INSERT INTO saga_gates (id,slots,held,next_us) VALUES (" + g.key + ",1,0,0)" + tx.Overwrite("slots=slots"))
		if err := tx.query(into("SELECT slots,held,next_us FROM saga_gates"+where+" LIMIT 1"+tx.LockOrWait, &g.slots, &g.held, &g.nextStart), tx.clock(&g.now)); err != nil {
			return err
		}
		err := f(&g)
		if g.held == 0 && g.nextStart == 0 {
			tx.queue(tx.Delete("saga_gates") + where)
		} else {
			tx.queue("UPDATE saga_gates SET slots=" + number(g.slots) + ",held=" + number(g.held) + ",next_us=" + number(g.nextStart) + where)
		}
		return err
	})
}

// Pass implements storage.Gates.
func (s *Store) Pass(ctx context.Context, t storage.Ticket, limit int) (p storage.PassResult, err error) {
	err = s.atGate(ctx, t.Gate, func(g *gate) (err error) {
		g.slots = cmp.Or(limit, g.slots)
		if p, err = g.updateTicket(t); err != nil {
			return err
		}
		most := min(g.slots, g.held+storage.MaxGranted)
		for more := true; g.held < most && more; {
			var granted []string
			if granted, more, err = g.grant(t, most-g.held); err != nil {
				return err
			}
			p.Granted = append(p.Granted, granted...)
		}
		if i := slices.Index(p.Granted, t.ID); i >= 0 {
			p.Granted = slices.Delete(p.Granted, i, i+1)
			if p.State != storage.NoTicket {
				p.State = storage.HasSlot
			}
		}
		return nil
	})
	if err != nil {
		return storage.PassResult{}, err
	}
	return p, nil
}

// grantedBy returns a SELECT for the tickets that got their slots from an instance, or with "" for those in line.
func (g *gate) grantedBy(id string) string {
	return "SELECT id FROM " + g.Table("saga_tickets", "saga_tickets_in_line") + " WHERE gate=" + g.key + " AND caller=" + blob(id)
}

// updateTicket adds or removes the instance's ticket, as its row says.
func (g *gate) updateTicket(t storage.Ticket) (p storage.PassResult, err error) {
	var callers []string
	rows := rowSet{}
	err = g.query(append(g.selectRows(rows, []string{t.ID}, ""), column(g.grantedBy(t.ID)+unlimited, &p.Granted),
		column("SELECT caller FROM saga_tickets WHERE gate="+g.key+" AND id="+blob(t.ID)+" LIMIT 1", &callers))...)
	switch hasSlot := len(callers) > 0 && callers[0] != ""; {
	case !rows.wantsTicket(t.ID, t.Gate):
		if len(callers) > 0 {
			g.remove(t.ID)
			g.held -= int(bit(hasSlot))
		}
	case hasSlot:
		p.State = storage.HasSlot
	default:
		p.State = storage.InLine
		if len(callers) == 0 {
			g.queue(g.InsertNew + intoTickets + tuple{}.ticket(t).String())
		}
	}
	return p, err
}

func (set rowSet) wantsTicket(id, gate string) bool {
	return set[id] != nil && set[id].WantsTicket(gate)
}

func (g *gate) remove(id string) {
	g.queue(g.Delete("saga_tickets") + " WHERE gate=" + g.key + " AND id=" + blob(id))
}

// grant goes through the first n in line. It gives each a slot, or removes its ticket if it no longer wants one.
// more says that the line may have others behind them.
func (g *gate) grant(by storage.Ticket, n int) (granted []string, more bool, err error) {
	var first []string
	rows := rowSet{}
	if err = g.query(column(g.grantedBy("")+" ORDER BY place,since_us,id LIMIT "+number(n), &first)); err == nil {
		err = g.query(g.selectRows(rows, first, "")...)
	}
	for _, id := range first {
		if !rows.wantsTicket(id, by.Gate) {
			g.remove(id)
			continue
		}
		g.queue("UPDATE " + g.Table("saga_tickets", primaryKey) + " SET caller=" + blob(by.ID) + " WHERE gate=" + g.key + " AND id=" + blob(id))
		granted = append(granted, id)
		g.held++
	}
	return granted, len(first) == n, err
}

// Reserve implements storage.Rates.
func (s *Store) Reserve(ctx context.Context, key string, interval time.Duration) (reservation time.Time, err error) {
	err = s.atGate(ctx, key, func(g *gate) error {
		reservation = time.Time{}
		if g.nextStart > g.now {
			reservation = instant(g.nextStart)
		}
		g.nextStart = max(g.nextStart, g.now) + interval.Microseconds()
		return nil
	})
	return reservation, err
}
