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
	// chainLife is how long one connection goes from batch to batch. It is well below a second, the least time after which
	// a server ends a silent connection.
	chainLife = 250 * time.Millisecond
	// maxChained leaves connections in the pool for those who wait there.
	maxChained = 2
)

// link is a connection that is out of its pool, with the frame for its transactions.
type link struct {
	conn     *sqlx.Conn
	frame    Frame
	patience time.Duration
	born     time.Time
	expiry   *time.Timer // not nil once a commit has begun the next transaction
}

// chains holds connections whose last commit has begun the next transaction, which is still empty and has no locks. A
// lone saga's time goes into statements, and a batch on one of these needs three fewer.
type chains struct {
	mu     sync.Mutex
	idle   []*link
	closed bool
}

// take returns the link that was used last, or nil.
func (c *chains) take() *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle) == 0 {
		return nil
	}
	l := c.idle[len(c.idle)-1]
	c.idle = c.idle[:len(c.idle)-1]
	return l
}

// remove reports whether the link was idle.
func (c *chains) remove(l *link) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := len(c.idle)
	c.idle = slices.DeleteFunc(c.idle, func(other *link) bool { return other == l })
	return len(c.idle) < n
}

// resume returns a chained link that is fit for use, or nil.
func (s *Store) resume(ctx context.Context, patience time.Duration) *link {
	for {
		l := s.chains.take()
		if l == nil {
			return nil
		}
		// This is the check that the pool would make. An error ends the connection.
		if l.conn.Raw(func(conn any) error { return conn.(driver.SessionResetter).ResetSession(ctx) }) != nil {
			l.release(false)
		} else if l.patience != patience || time.Since(l.born) >= chainLife {
			s.unchain(l)
		} else {
			return l
		}
	}
}

// suspend keeps a link whose commit has begun the next transaction, for the rest of its life.
func (s *Store) suspend(l *link) {
	c := &s.chains
	c.mu.Lock()
	left := chainLife - time.Since(l.born)
	kept := !c.closed && len(c.idle) < maxChained && left > 0
	if kept {
		if c.idle = append(c.idle, l); l.expiry == nil {
			l.expiry = time.AfterFunc(left, func() {
				if c.remove(l) {
					s.unchain(l)
				}
			})
		}
	}
	c.mu.Unlock()
	if !kept {
		s.unchain(l)
	}
}

// unchain ends a link's empty transaction, and gives the connection back.
func (s *Store) unchain(l *link) {
	tx := &session{Backend: &s.db, ctx: context.Background(), conn: l.conn}
	statements := slices.Clone(l.frame.Rollback)
	statements[0] = "/* idle */ " + statements[0] // tells it from a failure, in the server's logs
	l.release(tx.undo(statements...) == nil)
}

func (s *Store) closeChains() {
	s.chains.mu.Lock()
	idle := s.chains.idle
	s.chains.idle, s.chains.closed = nil, true
	s.chains.mu.Unlock()
	for _, l := range idle {
		s.unchain(l)
	}
}

// release gives the connection back to its pool, which drops it unless it is clean.
func (l *link) release(clean bool) {
	if l.expiry != nil {
		l.expiry.Stop()
	}
	if !clean {
		_ = l.conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	_ = l.conn.Close()
}
