package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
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

	connectTimeout = 10 * time.Second
	idleTimeout    = time.Minute
)

// ownPools returns pools for the store's use alone. It does not connect.
func ownPools(cfg *mysql.Config, logger *slog.Logger) (sqlstore.Backend, error) {
	cfg.MultiStatements = true
	cfg.Logger = driverLog{logger}
	base, err := mysql.NewConnector(cfg)
	if err != nil {
		return sqlstore.Backend{}, err
	}
	pool := func(size int) *sqlx.DB {
		db := sql.OpenDB(connector{base, cmp.Or(cfg.Timeout, connectTimeout)})
		db.SetMaxOpenConns(size)
		db.SetMaxIdleConns(size)
		db.SetConnMaxIdleTime(idleTimeout)
		return sqlx.NewDb(db, "mysql")
	}
	general, batches, leases := pool(generalConnections), pool(batchConnections), pool(leaseConnections)
	db := sqlstore.Backend{
		Reads: general, Changes: general, Batches: batches, Leases: leases,
		MaxStatement: maxStatement,
		Pipelined:    true,
		Close:        func() error { return errors.Join(general.Close(), batches.Close(), leases.Close()) },
	}
	if cfg.MaxAllowedPacket > 0 {
		db.MaxStatement = min(maxStatement, cfg.MaxAllowedPacket-packetOverhead)
	}
	return db, nil
}

// connector gives each connection the session that the store needs, whatever the DSN and the server set.
type connector struct {
	driver.Connector
	timeout time.Duration
}

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	// The driver's own timeout ends with the dial, and something that is not MySQL may accept and then say nothing.
	bounded, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	conn, err := c.Connector.Connect(bounded)
	if err == nil {
		if _, err = conn.(driver.ExecerContext).ExecContext(bounded, ownSession, nil); err == nil {
			return conn, nil
		}
		_ = conn.Close()
	}
	if bounded.Err() != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("no answer from a MySQL server within %v", c.timeout)
	}
	return nil, err
}

// driverLog keeps the driver off standard error. What matters in its messages also comes back as an error.
type driverLog struct{ logger *slog.Logger }

func (l driverLog) Print(v ...any) { l.logger.Debug("saga: MySQL driver: " + fmt.Sprint(v...)) }
