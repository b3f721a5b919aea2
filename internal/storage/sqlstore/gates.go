package sqlstore

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// A ticket's caller is empty while it is in line, and then the instance whose Pass gave it a slot.
const intoTickets = " INTO saga_tickets (gate,id,caller,place,since_us) VALUES "

func (t tuple) ticket(k storage.Ticket) tuple {
	return t.text(k.Gate).text(k.ID).text("").numbers(-int64(k.Priority), k.Since.UnixMicro())
}

// gate is a row of saga_gates that a transaction has locked. Only that transaction changes or removes the gate's tickets.
type gate struct {
	*session
	key           string // as a literal
	slots, held   int
	nextTurn, now int64
}

// atGate runs f with the gate's row, and then stores that. A gate with nothing to remember has no row.
func (s *Store) atGate(ctx context.Context, key string, f func(*gate) error) error {
	turnstile := s.turnstiles[int(key[0])%len(s.turnstiles)]
	select {
	case turnstile <- struct{}{}:
		defer func() { <-turnstile }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return s.transact(ctx, s.db.Changes, func(tx *session) error {
		g := gate{session: tx, key: blob(key)}
		where := " WHERE id=" + g.key
		tx.queue("INSERT INTO saga_gates (id,slots,held,next_us) VALUES (" + g.key + ",1,0,0)" + tx.Overwrite("slots=slots"))
		if err := tx.query(into("SELECT slots,held,next_us FROM saga_gates"+where+" LIMIT 1"+tx.LockOrWait, &g.slots, &g.held, &g.nextTurn), tx.clock(&g.now)); err != nil {
			return err
		}
		err := f(&g)
		if g.held == 0 && g.nextTurn == 0 {
			tx.queue(tx.Delete("saga_gates") + where)
		} else {
			tx.queue("UPDATE saga_gates SET slots=" + number(g.slots) + ",held=" + number(g.held) + ",next_us=" + number(g.nextTurn) + where)
		}
		return err
	})
}

// Pass implements storage.Gates.
func (s *Store) Pass(ctx context.Context, t storage.Ticket, limit int) (p storage.PassResult, err error) {
	err = s.atGate(ctx, t.Gate, func(g *gate) (err error) {
		g.slots = cmp.Or(limit, g.slots)
		if p, err = g.settle(t); err != nil {
			return err
		}
		for most, more := min(g.slots, g.held+storage.MaxGranted), true; g.held < most && more; {
			var called []string
			if called, more, err = g.call(t, most-g.held); err != nil {
				return err
			}
			p.Granted = append(p.Granted, called...)
		}
		if i := slices.Index(p.Granted, t.ID); i >= 0 {
			if p.Granted = slices.Delete(p.Granted, i, i+1); p.State != storage.NoTicket {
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

func (g *gate) calledBy(id string) string {
	return "SELECT id FROM " + g.Table("saga_tickets", "saga_tickets_in_line") + " WHERE gate=" + g.key + " AND caller=" + blob(id)
}

// settle adds or removes the instance's ticket, as its row says.
func (g *gate) settle(t storage.Ticket) (p storage.PassResult, err error) {
	var callers []string
	rows := rowSet{}
	err = g.query(append(g.selectRows(rows, []string{t.ID}, ""), column(g.calledBy(t.ID)+unlimited, &p.Granted),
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
		if p.State = storage.InLine; len(callers) == 0 {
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

// call goes through the first n in line. It gives each a slot, or removes its ticket if it has ended or gone.
func (g *gate) call(by storage.Ticket, n int) (called []string, more bool, err error) {
	var first []string
	rows := rowSet{}
	if err = g.query(column(g.calledBy("")+" ORDER BY place,since_us,id LIMIT "+number(n), &first)); err == nil {
		err = g.query(g.selectRows(rows, first, "")...)
	}
	for _, id := range first {
		if !rows.wantsTicket(id, by.Gate) {
			g.remove(id)
			continue
		}
		g.queue("UPDATE " + g.Table("saga_tickets", primaryKey) + " SET caller=" + blob(by.ID) + " WHERE gate=" + g.key + " AND id=" + blob(id))
		called = append(called, id)
		g.held++
	}
	return called, len(first) == n, err
}

// Reserve implements storage.Gates.
func (s *Store) Reserve(ctx context.Context, key string, interval time.Duration) (turn time.Time, err error) {
	err = s.atGate(ctx, key, func(g *gate) error {
		if turn = (time.Time{}); g.nextTurn > g.now {
			turn = instant(g.nextTurn)
		}
		g.nextTurn = max(g.nextTurn, g.now) + interval.Microseconds()
		return nil
	})
	return turn, err
}
