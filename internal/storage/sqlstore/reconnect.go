package sqlstore

import (
	"context"
	"errors"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/sagagen/saga/internal/backoff"
)

const (
	// maxConnections is how many connections one call may lose.
	maxConnections = 6
	// maxLeniency is how many times its usual idle timeout a slow client's transaction may be given.
	maxLeniency = 8
)

// try is one run of a call, on one connection.
type try struct {
	ctx         context.Context
	watch       *watch // nil if the backend has no network
	idleTimeout time.Duration
	// mayHaveCommitted says that the try has sent a COMMIT of changes, and so must not be repeated.
	mayHaveCommitted bool
}

// reconnecting runs f under a watch, and again if it loses its connection before it may have committed.
//
// Both the watch and the server's idle timeout can take a slow peer for a dead one. So whichever of them may have ended
// a try waits twice as long in the next.
func (b *Backend) reconnecting(ctx context.Context, idleTimeout time.Duration, f func(*try) error) error {
	t, n := &try{ctx: ctx, idleTimeout: idleTimeout}, b.Network
	if n == nil {
		return f(t)
	}
	patience, pauses := max(n.Patience, defaultPatience), backoff.Default()
	for lost := 1; ; lost++ {
		began := time.Now()
		t.watch = newWatch(ctx, patience, n.isRunning)
		t.ctx = t.watch.ctx
		err := f(t)
		switch silent := t.watch.stop(); {
		case err == nil:
			return nil
		case errors.Is(ctx.Err(), context.DeadlineExceeded) && time.Since(began) >= watchTick:
			// Callers whose deadlines are shorter than the watch's would otherwise meet the silent connections one by one.
			go n.dropDeadConnections(ctx)
			return err
		case ctx.Err() != nil:
			return err
		case silent:
			err, patience = errSilent, 2*patience
		case b.Classify(err) != Disconnected:
			return err
		case time.Since(began) >= t.idleTimeout:
			t.idleTimeout = min(2*t.idleTimeout, maxLeniency*idleTimeout)
		}
		n.dropDeadConnections(ctx)
		if t.mayHaveCommitted || lost == maxConnections {
			return err
		}
		if err := pauses.Wait(ctx); err != nil {
			return err
		}
	}
}

// onConnection runs f on one connection, with no transaction around it. f must be safe to repeat.
func (b *Backend) onConnection(ctx context.Context, pool *sqlx.DB, f func(*conn) error) error {
	return b.reconnecting(ctx, maxIdleTimeout, func(t *try) (err error) {
		sender, err := b.acquire(t.ctx, pool)
		if err != nil {
			return err
		}
		defer func() { release(sender, err == nil || b.Classify(err) != Disconnected) }()
		return f(&conn{Backend: b, ctx: t.ctx, watch: t.watch, sender: sender})
	})
}

// Session is one connection, on which a backend inspects its server and migrates the schema before there is a store.
type Session struct{ conn *conn }

// WithSession runs f on a connection whose statements have the same deadlines as a store's. If the connection is lost
// it runs f again on another.
func (b *Backend) WithSession(ctx context.Context, f func(Session) error) error {
	return b.onConnection(ctx, b.Changes, func(c *conn) error { return f(Session{c}) })
}

// Exec runs a statement.
func (s Session) Exec(statement string) error {
	s.conn.queue(statement)
	return s.conn.flush()
}

// Get runs a query, and scans its row, if it has one, into dest.
func (s Session) Get(text string, dest ...any) error { return s.conn.query(into(text, dest...)) }

// Undo runs a statement that tidies the session up, even if the context has ended.
func (s Session) Undo(statement string) error { return s.conn.undo(statement) }
