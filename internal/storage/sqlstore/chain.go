package sqlstore

import (
	"context"
	"database/sql/driver"
	"slices"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"
)

const (
	// chainLife is how long one connection goes from batch to batch. It is well below a second, which is the shortest
	// idle timeout that a server can be given.
	chainLife = 250 * time.Millisecond
	// maxChained leaves connections in the pool for those who wait there.
	maxChained = 2
)

// heldConn is a connection that is out of its pool, with the frame for its transactions.
type heldConn struct {
	conn        *sqlx.Conn
	frame       Frame
	idleTimeout time.Duration
	born        time.Time
	expiry      *time.Timer // not nil once a commit has begun the next transaction
}

// chains holds connections whose last commit has begun the next transaction, which is still empty and has no locks. A
// batch on such a connection needs three statements fewer, and statements are most of the time that a lone saga takes.
type chains struct {
	mu     sync.Mutex
	idle   []*heldConn
	closed bool
}

// take returns the connection that was used last, or nil.
func (c *chains) take() *heldConn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle) == 0 {
		return nil
	}
	h := c.idle[len(c.idle)-1]
	c.idle = c.idle[:len(c.idle)-1]
	return h
}

// remove takes a connection out, and reports whether it was there.
func (c *chains) remove(h *heldConn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := len(c.idle)
	c.idle = slices.DeleteFunc(c.idle, func(other *heldConn) bool { return other == h })
	return len(c.idle) < n
}

// resume returns a chained connection that is fit for use, or nil.
func (s *Store) resume(ctx context.Context, idleTimeout time.Duration) *heldConn {
	for {
		h := s.chains.take()
		if h == nil {
			return nil
		}
		// This is the check that the pool would make. An error ends the connection.
		if h.conn.Raw(func(raw any) error { return raw.(driver.SessionResetter).ResetSession(ctx) }) != nil {
			h.release(false)
		} else if h.idleTimeout != idleTimeout || time.Since(h.born) >= chainLife {
			s.unchain(h)
		} else {
			return h
		}
	}
}

// suspend keeps a connection whose commit has begun the next transaction, until it is chainLife old.
func (s *Store) suspend(h *heldConn) {
	c := &s.chains
	c.mu.Lock()
	left := chainLife - time.Since(h.born)
	kept := !c.closed && len(c.idle) < maxChained && left > 0
	if kept {
		c.idle = append(c.idle, h)
		if h.expiry == nil {
			h.expiry = time.AfterFunc(left, func() {
				if c.remove(h) {
					s.unchain(h)
				}
			})
		}
	}
	c.mu.Unlock()
	if !kept {
		s.unchain(h)
	}
}

// unchain ends a connection's empty transaction, and gives the connection back.
func (s *Store) unchain(h *heldConn) {
	tx := &conn{Backend: &s.db, ctx: context.Background(), sender: h.conn}
	statements := slices.Clone(h.frame.Rollback)
	statements[0] = "/* idle */ " + statements[0] // so that it does not look like a failure in the server's logs
	h.release(tx.undo(statements...) == nil)
}

func (s *Store) closeChains() {
	s.chains.mu.Lock()
	idle := s.chains.idle
	s.chains.idle, s.chains.closed = nil, true
	s.chains.mu.Unlock()
	for _, h := range idle {
		s.unchain(h)
	}
}

// release gives the connection back to its pool, which drops it unless it is clean.
func (h *heldConn) release(clean bool) {
	if h.expiry != nil {
		h.expiry.Stop()
	}
	release(h.conn, clean)
}

func release(conn *sqlx.Conn, clean bool) {
	if !clean {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	_ = conn.Close()
}
