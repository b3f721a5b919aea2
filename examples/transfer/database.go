package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sagagen/saga/store"
	"github.com/sagagen/saga/store/mysql"
	"github.com/sagagen/saga/store/sqlite"
)

// looksLikeDSN matches user@…/database and tcp(host)/database, but not a path with an @ in a folder's name.
var looksLikeDSN = regexp.MustCompile(`^[^/]*[@(]|@(tcp|unix)\(`)

// open returns the saga store that source names, and the database for the banks' books: on MySQL the same one, and
// on SQLite a second file beside the first.
func open(ctx context.Context, source string) (st *store.Store, books *sql.DB, err error) {
	driver, name := "mysql", source
	switch {
	case strings.Contains(source, "://"):
		return nil, nil, errors.New("SAGA_DB is a URL: give a file's path, or a DSN such as user:password@tcp(host:3306)/database")
	case looksLikeDSN.MatchString(source):
		st, err = mysql.Open(ctx, source)
	default:
		driver, name = "sqlite", "file:"+url.PathEscape(filepath.ToSlash(source)+"-banks")+"?_pragma=busy_timeout(10000)"
		st, err = sqlite.Open(ctx, source)
	}
	if err != nil {
		return nil, nil, err
	}
	if books, err = sql.Open(driver, name); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("open the banks' database: %w", err), st.Close())
	}
	return st, books, nil
}
