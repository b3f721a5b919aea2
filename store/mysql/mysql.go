// Package mysql opens the production store, on MySQL 8.0 or later or MariaDB 10.6 or later.
//
// It owns the connections, their sessions and the schema, whose tables all start with saga_. It must not know what a
// workflow is.
package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"

	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/sqlstore"
	"github.com/sagagen/saga/store"
)

// Option changes how a store is opened.
type Option interface{ apply(*options) }

type options struct {
	logger  *slog.Logger
	migrate bool
}

func collect(opts []Option) options {
	o := options{logger: slog.Default(), migrate: true}
	for _, opt := range opts {
		opt.apply(&o)
	}
	return o
}

// WithLogger sets where warnings about the server go. The default is slog.Default.
func WithLogger(l *slog.Logger) Option { return loggerOption{l} }

type loggerOption struct{ logger *slog.Logger }

func (l loggerOption) apply(o *options) {
	if l.logger != nil {
		o.logger = l.logger
	}
}

// WithoutMigration makes opening create and alter nothing, and fail unless the schema is up to date. See
// MigrationScript.
func WithoutMigration() Option { return noMigration{} }

type noMigration struct{}

func (noMigration) apply(o *options) { o.migrate = false }

// Open connects to a database that exists, and brings the saga tables in it up to date. dsn is in the driver's form,
// user:password@tcp(host:3306)/database?param=value, or is a URL, mysql://user:password@host:3306/database?param=value.
//
// Besides the driver's parameters it takes those with which providers ask for TLS: ssl-mode, sslaccept, useSSL and ssl-ca.
//
// The store opens connections of its own as it needs them, 24 at most, and keeps two while it is idle. ctx bounds only
// the opening.
func Open(ctx context.Context, dsn string, opts ...Option) (*store.Store, error) {
	cfg, err := parseDSN(dsn)
	if err != nil {
		return nil, fmt.Errorf("saga: open MySQL: %w", err)
	}
	return open(ctx, cfg, collect(opts))
}

// OpenConfig is Open with the driver's own configuration, for what a DSN cannot say: a password or a token that
// BeforeConnect fetches for each new connection, a tls.Config, or a DialFunc. Begin with the driver's NewConfig or
// ParseDSN.
//
// The store works on a copy of cfg, in which it sets MultiStatements, RejectReadOnly and Logger. BeforeConnect must leave
// those as they are, may be called by several goroutines at once, and must return when its context ends.
func OpenConfig(ctx context.Context, cfg *mysql.Config, opts ...Option) (*store.Store, error) {
	if cfg == nil {
		return nil, errors.New("saga: open MySQL: the configuration is nil")
	}
	cfg = cfg.Clone()
	if err := vet(cfg); err != nil {
		return nil, fmt.Errorf("saga: open MySQL: %w", err)
	}
	return open(ctx, cfg, collect(opts))
}

func open(ctx context.Context, cfg *mysql.Config, o options) (*store.Store, error) {
	db, err := ownPools(cfg, o.logger)
	if err == nil {
		if err = start(ctx, &db, o, fitOwnPools); err != nil {
			_ = db.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("saga: open MySQL database %q at %s: %w", cfg.DBName, cfg.Addr, err)
	}
	return handle(db), nil
}

// New is Open on the application's own pool, which must use github.com/go-sql-driver/mysql and name a database.
//
// The store borrows a connection for one call at a time and gives it back with its session as it was. That costs round
// trips, and a pool that the application exhausts delays the renewal of leases, so prefer Open where speed matters.
// Closing the store leaves db open.
func New(ctx context.Context, db *sql.DB, opts ...Option) (*store.Store, error) {
	if db == nil {
		return nil, errors.New("saga: open MySQL: the pool is nil")
	}
	pool := sqlx.NewDb(db, "mysql")
	backend := sqlstore.Backend{Reads: pool, Batches: pool, Leases: pool, Changes: pool, Close: func() error { return nil }}
	backend.Network = &sqlstore.Network{Pools: []*sqlx.DB{pool}, Borrowed: true, Probes: pool, Running: runningStatements}
	if err := start(ctx, &backend, collect(opts), fitBorrowedPool); err != nil {
		return nil, fmt.Errorf("saga: open MySQL on the application's pool: %w", err)
	}
	return handle(backend), nil
}

// start checks the server, completes db to suit it, and migrates. fit fills in what depends on who owns the pools.
func start(ctx context.Context, db *sqlstore.Backend, o options, fit func(sqlstore.Session, *sqlstore.Backend, *server) error) error {
	db.Dialect = commonDialect
	var srv *server
	err := db.WithSession(ctx, func(s sqlstore.Session) (err error) {
		if srv, err = inspect(s); err != nil {
			return err
		}
		return fit(s, db, srv)
	})
	if err != nil {
		return err
	}
	db.Delete, db.Sharded = srv.profile.delete, srv.profile.sharded
	if db.MaxStatement < sqlstore.MinStatement {
		return errors.New("the server's max_allowed_packet and the DSN's maxAllowedPacket must be at least 16384")
	}
	if err := db.WithSession(ctx, func(s sqlstore.Session) error { return migrate(s, o.migrate, srv.autocommit) }); err != nil {
		return err
	}
	// A proxy or another database may claim to be MySQL. The fence relies on the optimistic check, so that is tried once
	// and not taken on trust from the profile.
	db.Optimistic = !srv.profile.sharded && db.CanWriteOptimistically(ctx)
	srv.warn(ctx, o.logger)
	return nil
}

// fitOwnPools is for pools that the store opened, whose DSN and sessions it controls.
func fitOwnPools(s sqlstore.Session, db *sqlstore.Backend, srv *server) error {
	db.MaxStatement = min(db.MaxStatement, srv.maxStatement())
	db.Frame = ownFrame(srv.timeouts)
	if srv.profile.sharded {
		return nil
	}
	chains, err := canChain(s)
	if chains {
		db.CommitAndChain = commitAndChain
	}
	return err
}

// fitBorrowedPool is for the application's pool, which may have any DSN and any session.
func fitBorrowedPool(s sqlstore.Session, db *sqlstore.Backend, srv *server) (err error) {
	db.Frame = borrowedFrame
	db.FrameReads = !srv.autocommit || srv.isolation == "READ-UNCOMMITTED"
	db.MaxStatement, db.Pipelined, err = probeDriver(s, srv.maxStatement())
	return err
}

func handle(db sqlstore.Backend) *store.Store {
	return (*store.Store)(hub.NewHandle(sqlstore.Joining{Store: sqlstore.New(db)}))
}
