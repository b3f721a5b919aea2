package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"

	"github.com/sagagen/saga/internal/storage/sqlstore"
)

const (
	// Batches and leases have pools of their own, so that no crowd of clients can hold them up.
	generalConnections = 16
	batchConnections   = 4
	leaseConnections   = 2

	// maxAge bounds how long a process that only reads can go on reading an old primary.
	maxAge = time.Minute
)

// ownPools returns pools for the store's use alone. It does not connect.
func ownPools(cfg *mysql.Config, logger *slog.Logger) (sqlstore.Backend, error) {
	cfg.MultiStatements = true
	cfg.RejectReadOnly = false // it would hide the error that tells of a failover
	cfg.Logger = driverLog{logger}
	base, err := mysql.NewConnector(cfg)
	if err != nil {
		return sqlstore.Backend{}, err
	}
	failovers := new(atomic.Int64)
	timeouts := sqlstore.ConnectTimeouts()
	if cfg.Timeout > 0 {
		timeouts = []time.Duration{cfg.Timeout}
	}
	pool := func() *sqlx.DB {
		db := sql.OpenDB(connector{base, timeouts, failovers})
		db.SetConnMaxLifetime(maxAge)
		return sqlx.NewDb(db, "mysql")
	}
	general, batches, leases := pool(), pool(), pool()
	probes := pool()
	probes.SetMaxIdleConns(0) // so that each probe reaches the server that the address leads to now
	resize := func(busy bool) {
		if busy {
			setSize(general, generalConnections, generalConnections)
			setSize(batches, batchConnections, batchConnections)
			setSize(leases, leaseConnections, leaseConnections)
		} else {
			setSize(general, 1, 1)
			setSize(batches, batchConnections, 0)
			setSize(leases, leaseConnections, 1)
		}
	}
	resize(false)
	db := sqlstore.Backend{
		Reads: general, Changes: general, Batches: batches, Leases: leases,
		Network: &sqlstore.Network{
			Pools: []*sqlx.DB{general, batches, leases}, Probes: probes, Running: runningStatements, Patience: cfg.ReadTimeout,
			Demand: sqlstore.Demand{Resize: resize},
		},
		MaxStatement:    maxStatement,
		Pipelined:       true,
		DropConnections: func() { failovers.Add(1) },
		Close:           func() error { return errors.Join(general.Close(), batches.Close(), leases.Close(), probes.Close()) },
	}
	if cfg.MaxAllowedPacket > 0 {
		db.MaxStatement = min(maxStatement, cfg.MaxAllowedPacket-packetOverhead)
	}
	return db, nil
}

func setSize(pool *sqlx.DB, open, idle int) {
	pool.SetMaxOpenConns(open)
	pool.SetMaxIdleConns(idle)
}

// connector gives each connection the session that the store needs, whatever the DSN and the server set.
type connector struct {
	driver.Connector
	timeouts  []time.Duration
	failovers *atomic.Int64 // how often a server has been found read-only
}

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	// The driver's own timeout ends with the dial, and something that is not MySQL may accept and then say nothing.
	return sqlstore.Reach(ctx, c.timeouts, c.connect)
}

func (c connector) connect(ctx context.Context) (driver.Conn, error) {
	born := c.failovers.Load()
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	own := ownConn{conn.(driverConn), c.failovers, born}
	if _, err = own.ExecContext(ctx, ownSession, nil); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return own, nil
}

// driverConn is what the store needs of the driver's connections.
type driverConn interface {
	driver.Conn
	driver.ExecerContext
	driver.Pinger
	driver.QueryerContext
	driver.SessionResetter
	driver.Validator
}

// ownConn is a connection that is not used again once any other has met a read-only server. It may lead there too, and
// its reads would give no sign of that.
type ownConn struct {
	driverConn
	failovers *atomic.Int64
	born      int64 // failovers, before the dial
}

func (c ownConn) ResetSession(ctx context.Context) error {
	if c.failovers.Load() != c.born {
		return driver.ErrBadConn
	}
	return c.driverConn.ResetSession(ctx)
}

// driverLog keeps the driver off standard error. What matters in its messages also comes back as an error.
type driverLog struct{ logger *slog.Logger }

func (l driverLog) Print(v ...any) { l.logger.Debug("saga: MySQL driver: " + fmt.Sprint(v...)) }
