package main

import (
	"cmp"
	"context"
	"log/slog"
	"regexp"

	"github.com/sagagen/saga/store"
	"github.com/sagagen/saga/store/mysql"
	"github.com/sagagen/saga/store/sqlite"
)

// mysqlSource matches a URL, a DSN with a network, or one with a user. A file whose name looks like one is given as ./name.
var mysqlSource = regexp.MustCompile(`(?is)^(mysql://|(tcp[46]?|unix)\(|[^./\\].*@.*/)`)

func (a *app) source() string { return cmp.Or(a.db, a.getenv("SAGA_DB"), "saga.db") }

// open opens the store, which execute closes. Only with migrate does it create or alter anything.
func (a *app) open(ctx context.Context, migrate bool) (st *store.Store, err error) {
	switch source := a.source(); {
	case a.store != nil:
	case mysqlSource.MatchString(source):
		opts := []mysql.Option{mysql.WithLogger(a.logger())}
		if !migrate {
			opts = append(opts, mysql.WithoutMigration())
		}
		a.store, err = mysql.Open(ctx, source, opts...)
	case migrate:
		a.store, err = sqlite.Open(ctx, source)
	default:
		a.store, err = sqlite.Open(ctx, source, sqlite.WithoutMigration())
	}
	return a.store, err
}

// logger logs to standard error.
func (a *app) logger() *slog.Logger {
	if a.json {
		return slog.New(slog.NewJSONHandler(a.stderr, nil))
	}
	return slog.New(slog.NewTextHandler(a.stderr, nil))
}
