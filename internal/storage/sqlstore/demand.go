package sqlstore

import (
	"context"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"
)

const (
	// busyFor is how long after the last sign of work a store keeps its connections.
	busyFor = 10 * time.Second
	// maxTurnWait is how long a call waits for an idle store's one connection. That is about what a new one can cost.
	maxTurnWait = 100 * time.Millisecond
	// busyOverlaps is how many calls within a second must overlap another to make a store busy. The polls and chores of an
	// idle worker do so once or twice.
	busyOverlaps = 8
)

// Demand tells a busy store from an idle one, so that the idle one can do with few connections. A store is idle at first.
// It is busy from the moment at which it writes a history, or at which its other calls get in each other's way.
type Demand struct {
	// Resize is called when the store becomes busy or idle.
	Resize func(busy bool)

	mu       sync.Mutex
	calming  *time.Timer // not nil while the store is busy
	lastWork time.Time
	overlaps int // since second
	second   time.Time
}

// noteWork makes the store busy, or keeps it so.
func (d *Demand) noteWork() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastWork = time.Now()
	if d.calming == nil {
		d.Resize(true)
		d.calming = time.AfterFunc(busyFor, d.calmDown)
	}
}

func (d *Demand) calmDown() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if left := busyFor - time.Since(d.lastWork); left > 0 {
		d.calming.Reset(left)
		return
	}
	d.calming = nil
	d.Resize(false)
}

// noteOverlap counts a call that has begun during another.
func (d *Demand) noteOverlap() {
	d.mu.Lock()
	if time.Since(d.second) >= time.Second {
		d.second, d.overlaps = time.Now(), 0
	}
	d.overlaps++
	crowded := d.overlaps >= busyOverlaps
	d.mu.Unlock()
	if crowded {
		d.noteWork()
	}
}

// takeTurn takes a connection from the pool that has only one while the store is idle.
func (d *Demand) takeTurn(ctx context.Context, pool *sqlx.DB) (*sqlx.Conn, error) {
	before := pool.Stats()
	if before.InUse > 0 {
		d.noteOverlap()
	}
	if before.MaxOpenConnections > 1 {
		return pool.Connx(ctx)
	}
	// A pool that grows gives nothing to those who are waiting already, so a call that has waited too long asks again.
	turn, giveUp := context.WithCancel(ctx)
	defer giveUp()
	defer time.AfterFunc(maxTurnWait, func() {
		if isWaiting := pool.Stats().WaitCount > before.WaitCount; isWaiting { // and not just dialling
			giveUp()
		}
	}).Stop()
	conn, err := pool.Connx(turn)
	if err == nil || turn.Err() == nil || ctx.Err() != nil {
		return conn, err
	}
	d.noteWork()
	return pool.Connx(ctx)
}
