package mysql

import (
	"cmp"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net"

	"github.com/go-sql-driver/mysql"

	"github.com/sagagen/saga/internal/storage/sqlstore"
)

// The server's error numbers.
const (
	codeShutdown            = 1053
	codeNoSuchColumn        = 1054
	codeDuplicateKey        = 1062
	codeSyntax              = 1064
	codeCommandDenied       = 1142
	codeNoSuchTable         = 1146
	codeAborted             = 1152
	codeNetRead             = 1158
	codeNetReadTimeout      = 1159
	codeNetWrite            = 1160
	codeNetWriteTimeout     = 1161
	codeLockWaitTimeout     = 1205 // also MariaDB's answer to NOWAIT
	codeDeadlock            = 1213
	codeReadOnlyServer      = 1290
	codeInTransaction       = 1568
	codeOutOfRange          = 1690
	codeReadOnlyTransaction = 1792
	codeReadOnlyMode        = 1836
	codeConnectionKilled    = 1927 // MariaDB's
	codeServerGone          = 2006 // a proxy's, about its own connection to the server
	codeServerLost          = 2013 // likewise
	codeLockNoWait          = 3572
	codeIdleTimeout         = 4031
)

// commonDialect is the SQL that all servers share. A profile adds Delete.
var commonDialect = sqlstore.Dialect{
	// UNIX_TIMESTAMP(NOW()) would be ambiguous for an hour a year in a session's time zone.
	Now:        func() string { return "TIMESTAMPDIFF(MICROSECOND,'1970-01-01',UTC_TIMESTAMP(6))" },
	Table:      forceIndex,
	Overwrite:  func(assignment string) string { return " ON DUPLICATE KEY UPDATE " + assignment },
	InsertNew:  "INSERT IGNORE",
	LockOrWait: " FOR UPDATE",
	LockOrSkip: " FOR UPDATE SKIP LOCKED",
	LockOrFail: " FOR UPDATE NOWAIT",
	// An overflow is an error under every SQL mode.
	FailIf:   func(condition string) string { return "18446744073709551615+(" + condition + ")" },
	Classify: classify,
}

// forceIndex keeps the planner from scanning a table that looks small, which would meet other instances' locks.
func forceIndex(table, index string) string {
	return table + " FORCE INDEX (" + cmp.Or(index, "PRIMARY") + ")"
}

// deleteWithHint is for MySQL, which accepts FORCE INDEX in the multi-table form of DELETE but scans the table anyway.
func deleteWithHint(table string) string {
	return "DELETE /*+ INDEX(" + table + " PRIMARY) */ FROM " + table
}

// deleteWithForcedIndex is for MariaDB, which has no optimizer hints but does heed FORCE INDEX. Its safe update mode
// mistakes a range of keys in this form for a scan, so the statement turns that off.
func deleteWithForcedIndex(table string) string {
	return "SET STATEMENT sql_safe_updates=0 FOR DELETE " + table + " FROM " + forceIndex(table, "")
}

func classify(err error) sqlstore.Fault {
	switch code(err) {
	case codeLockWaitTimeout, codeLockNoWait:
		return sqlstore.Locked
	case codeOutOfRange:
		return sqlstore.CheckFailed
	case codeDeadlock:
		return sqlstore.Contended
	case codeDuplicateKey:
		return sqlstore.Duplicate
	case codeReadOnlyServer, codeReadOnlyTransaction, codeReadOnlyMode:
		return sqlstore.Demoted
	case codeShutdown, codeAborted, codeNetRead, codeNetReadTimeout, codeNetWrite, codeNetWriteTimeout,
		codeConnectionKilled, codeServerGone, codeServerLost, codeIdleTimeout:
		return sqlstore.Disconnected
	}
	if isBroken(err) {
		return sqlstore.Disconnected
	}
	return sqlstore.Unknown
}

// isBroken reports whether err is how the driver tells of a connection that was open and no longer works.
func isBroken(err error) bool {
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Op != "dial"
	}
	return errors.Is(err, mysql.ErrInvalidConn) || errors.Is(err, mysql.ErrPktSync) || errors.Is(err, driver.ErrBadConn) ||
		errors.Is(err, sql.ErrConnDone)
}

// code returns the server's number for an error, or 0 if it is not the server's.
func code(err error) uint16 {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number
	}
	return 0
}
