package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jmoiron/sqlx"
)

// slowDialler makes connections that can only be held and closed.
type slowDialler struct{ driver.Connector }

type unusedConn struct{ driver.Conn }

func (unusedConn) Close() error { return nil }

func (slowDialler) Connect(context.Context) (driver.Conn, error) {
	time.Sleep(2 * maxTurnWait)
	return unusedConn{}, nil
}

func TestPoolGrowsOnlyWhileCallsGetInEachOthersWay(t *testing.T) {
	for name, c := range map[string]struct {
		callers      int
		lasts, pause time.Duration
		want         int // connections
	}{
		"Chores":           {callers: 4, lasts: time.Millisecond, pause: time.Second, want: 1},
		"OneBusyCaller":    {callers: 1, lasts: time.Millisecond, want: 1},
		"TwoBusyCallers":   {callers: 2, lasts: time.Millisecond, want: 2},
		"BehindASlowQuery": {callers: 2, lasts: time.Second, pause: time.Hour, want: 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pool := sqlx.NewDb(sql.OpenDB(slowDialler{}), "")
				defer pool.Close() //nolint:errcheck // its connections are not real
				d := Demand{Resize: func(busy bool) {
					size := map[bool]int{false: 1, true: 16}[busy]
					pool.SetMaxOpenConns(size)
					pool.SetMaxIdleConns(size)
				}}
				d.Resize(false)
				call := func() {
					conn, err := d.takeTurn(t.Context(), pool)
					if err != nil {
						t.Error(err)
						return
					}
					time.Sleep(c.lasts)
					release(conn, true)
				}
				call()
				var callers sync.WaitGroup
				end := time.Now().Add(3 * time.Second)
				for i := range c.callers {
					callers.Go(func() {
						time.Sleep(time.Duration(i) * time.Microsecond)
						for call(); time.Until(end) > c.pause; call() {
							time.Sleep(c.pause)
						}
					})
				}
				callers.Wait()
				busy := pool.Stats().OpenConnections
				time.Sleep(busyFor + time.Second)
				if idle := pool.Stats().OpenConnections; busy != c.want || idle != 1 {
					t.Errorf("%d connections and then %d, want %d and then 1", busy, idle, c.want)
				}
			})
		})
	}
}
