package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/internal/storage/sqlstore"
	"github.com/sagagen/saga/store"
	"github.com/sagagen/saga/store/mysql"
	"github.com/sagagen/saga/store/sqlite"
)

// mysqlSource matches whatever is meant for a server, even if it is mistyped: as a file's name, its password would be
// shown, or end up on the disk. A file whose name looks like that is given as ./name.
var mysqlSource = regexp.MustCompile(`(?is)^(\w+://|(tcp[46]?|unix)\(|@.*/|[^./\\].*@.*/|[^./\\]{2}.*:.*@|.*(password|pwd)=)`)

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
		a.store, err = mysql.Open(ctx, withCA(source, cmp.Or(a.caFile, a.getenv("SAGA_DB_CA"))), opts...)
	case a.caFile != "":
		err = invalid("--db-ca is for MySQL, and the database is a SQLite file")
	case migrate:
		a.store, err = sqlite.Open(ctx, source)
	default:
		a.store, err = sqlite.Open(ctx, source, sqlite.WithoutMigration())
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("%w; name the database with --db or SAGA_DB", err)
	case errors.Is(err, sqlstore.ErrNeedsMigration):
		err = fmt.Errorf("%w with saga migrate, if this is the right database", err)
	}
	return a.store, err
}

// hasParameters matches a DSN or a URL with a question mark that is not in its password.
var hasParameters = regexp.MustCompile(`\?[^@]*$`)

// withCA adds a CA file, if there is one, to the parameters of a DSN or a URL.
func withCA(source, file string) string {
	switch {
	case file == "":
		return source
	case hasParameters.MatchString(source):
		return source + "&ssl-ca=" + url.QueryEscape(file)
	}
	return source + "?ssl-ca=" + url.QueryEscape(file)
}

// logger logs to standard error.
func (a *app) logger() *slog.Logger {
	if a.json {
		return slog.New(slog.NewJSONHandler(a.stderr, nil))
	}
	return slog.New(slog.NewTextHandler(a.stderr, nil))
}

var password = regexp.MustCompile(`(?s)^(?:.*?://)?[^:]*(:.+@).*/`)

// withoutPasswords is for a DSN that was typed in the wrong place, which the error about that then quotes.
func withoutPasswords(message string, args []string) string {
	for _, arg := range args {
		if found := password.FindStringSubmatch(arg); found != nil {
			quoted := strconv.Quote(found[1])
			message = strings.NewReplacer(found[1], ":***@", quoted[1:len(quoted)-1], ":***@").Replace(message)
		}
	}
	return message
}

func migrateCommand(a *app) *cobra.Command {
	var (
		script bool
		from   uint16
	)
	cmd := &cobra.Command{
		Use: "migrate", GroupID: groupSetUp, Args: arguments(),
		Short: "Create the schema or bring it up to date",
		Long: "Create the schema or bring it up to date. With --print, write the SQL for an administrator instead;\n" +
			"that connects to nothing, and --db only chooses between MySQL and SQLite.",
		Example: "  saga migrate --db mysql://app@db.example.com/bank --print",
		RunE: func(cmd *cobra.Command, _ []string) error {
			dialect, sql := "sqlite", sqlite.MigrationScript
			if mysqlSource.MatchString(a.source()) {
				dialect, sql = "mysql", mysql.MigrationScript
			}
			switch {
			case script:
				return a.show(wire.Migration{Dialect: dialect, SQL: sql(int(from))}, func(p *printer) { p.WriteString(sql(int(from))) })
			case cmd.Flags().Changed("from"):
				return invalid("--from goes with --print; a migration finds the version by itself")
			}
			if _, err := a.open(cmd.Context(), true); err != nil {
				return err
			}
			return a.show(wire.Migration{Dialect: dialect, Applied: true}, func(p *printer) { p.line("The schema is up to date.") })
		},
	}
	cmd.Flags().BoolVar(&script, "print", false, "write the SQL, and apply nothing")
	cmd.Flags().Uint16Var(&from, "from", 0, "with --print, the `version` that the schema has now: SELECT MAX(version) FROM saga_schema")
	return cmd
}
