package sqlite

import (
	"errors"
	"strconv"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/sagagen/saga/internal/storage/sqlstore"
)

// A transaction holds the whole file from its start, so there are no locking clauses.
var dialect = sqlstore.Dialect{
	// The database's clock is this machine's, and SQLite reads it only to the millisecond.
	Now: func() string { return strconv.FormatInt(time.Now().UnixMicro(), 10) },
	Table: func(name, index string) string {
		if index == "" {
			return name
		}
		return name + " INDEXED BY " + index
	},
	Delete:    func(table string) string { return "DELETE FROM " + table },
	Overwrite: func(assignment string) string { return " ON CONFLICT DO UPDATE SET " + assignment },
	InsertNew: "INSERT OR IGNORE",
	Classify: func(err error) sqlstore.Fault {
		if code(err) == sqlite3.SQLITE_BUSY {
			return sqlstore.Contended
		}
		return sqlstore.Unknown
	},
}

// code returns SQLite's primary result code for an error, or 0 if it is not SQLite's.
func code(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}
