package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"
)

const (
	// pingTimeout is how long an idle connection has to show that it works. Dropping a good one costs only a new dial.
	pingTimeout = time.Second
	// fullPoolTimeout is how long a probe waits for a pool whose connections are all in use. They may all be silent.
	fullPoolTimeout = 2 * time.Second
)

// ConnectTimeouts returns how long each try at connecting may take. The first is short, because a dial or a handshake
// that has met a failover is never answered, while the next one is answered at once.
func ConnectTimeouts() []time.Duration { return []time.Duration{3 * time.Second, 7 * time.Second} }

var errNoAnswer = errors.New("no answer from a MySQL server")

// Reach calls connect with each timeout in turn, until a call ends for another reason than its timeout.
func Reach[T any](ctx context.Context, timeouts []time.Duration, connect func(context.Context) (T, error)) (reached T, err error) {
	var total time.Duration
	for _, timeout := range timeouts {
		deadline := time.Now().Add(timeout)
		bounded, cancel := context.WithDeadline(ctx, deadline)
		reached, err = connect(bounded)
		cancel()
		if err == nil || ctx.Err() != nil || time.Now().Before(deadline) {
			return reached, err
		}
		total += timeout
	}
	return reached, fmt.Errorf("%w within %v", errNoAnswer, total)
}

// Network is the way to a database whose connections can break or go silent.
type Network struct {
	// Pools are the backend's pools, each named once.
	Pools []*sqlx.DB
	// Borrowed says that the pools are the application's, and so may put no limit on the time that connecting takes.
	Borrowed bool
	// Demand sizes the pools, unless they are Borrowed.
	Demand Demand
	// Probes is the pool through which the server is asked what it is doing.
	Probes *sqlx.DB
	// Running returns the first characters of each statement that the server is working on.
	Running func(context.Context, *sqlx.DB) ([]string, error)
	// Patience, if it is longer than the default, is how long a call may hear nothing before the server is asked.
	Patience time.Duration

	setUp  sync.Once
	probes sharedReads[string, bool]
}

// acquire takes a connection from one of the backend's pools.
func (b *Backend) acquire(ctx context.Context, pool *sqlx.DB) (*sqlx.Conn, error) {
	switch n := b.Network; {
	case n == nil:
	case n.Borrowed:
		return borrow(ctx, pool)
	case pool == b.Batches:
		n.Demand.noteWork()
	case pool != b.Leases:
		return n.Demand.takeTurn(ctx, pool)
	}
	return pool.Connx(ctx)
}

// borrow waits for as long as the application's pool is full, but not for a silent handshake.
func borrow(ctx context.Context, pool *sqlx.DB) (*sqlx.Conn, error) {
	for {
		conn, err := Reach(ctx, ConnectTimeouts(), pool.Connx)
		if !errors.Is(err, errNoAnswer) || !isFull(pool) {
			return conn, err
		}
	}
}

func isFull(pool *sqlx.DB) bool {
	stats := pool.Stats()
	return stats.MaxOpenConnections > 0 && stats.InUse >= stats.MaxOpenConnections
}

// dropDeadConnections pings all idle connections at once, and the pools drop those that do not answer. Connections
// usually fail together, and each would otherwise cost another call a try.
func (n *Network) dropDeadConnections(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pingTimeout)
	defer cancel()
	var idle []*sqlx.Conn
	for _, pool := range n.Pools {
		for left := pool.Stats().Idle; left > 0; left = min(left-1, pool.Stats().Idle) {
			if conn, err := pool.Connx(ctx); err == nil {
				idle = append(idle, conn)
			}
		}
	}
	var pings sync.WaitGroup
	for _, conn := range idle {
		pings.Go(func() { release(conn, conn.PingContext(ctx) == nil) })
	}
	pings.Wait()
}

// isRunning asks the server whether it is working on a statement that has the tag.
func (n *Network) isRunning(ctx context.Context, tag string) (bool, error) {
	n.setUp.Do(func() { n.probes.read = n.probe })
	return n.probes.ask(ctx, tag)
}

func (n *Network) probe(ctx context.Context, tags []string) ([]bool, error) {
	n.dropDeadConnections(ctx)
	timeouts := ConnectTimeouts()
	if n.Borrowed && isFull(n.Probes) {
		timeouts = []time.Duration{fullPoolTimeout}
	}
	statements, err := Reach(ctx, timeouts, func(ctx context.Context) ([]string, error) { return n.Running(ctx, n.Probes) })
	running := make([]bool, len(tags))
	for i, tag := range tags {
		running[i] = slices.ContainsFunc(statements, func(statement string) bool { return strings.Contains(statement, tag) })
	}
	return running, err
}
