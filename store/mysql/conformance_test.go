package mysql_test

import (
	"context"
	"database/sql"
	"maps"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
)

// hostile is every setting of the driver and the session that could trip the store up.
const hostile = "parseTime=true&loc=Pacific%2FAuckland&time_zone=%27-11%3A30%27&clientFoundRows=true&interpolateParams=true" +
	"&columnsWithAlias=true&charset=latin1&maxAllowedPacket=16384&autocommit=0&completion_type=%27CHAIN%27" +
	"&sql_mode=%27ANSI%2CNO_BACKSLASH_ESCAPES%27&sql_select_limit=1&sql_safe_updates=1"

func isolationVariable(t *testing.T, db *sql.DB) string {
	if strings.HasPrefix(value[string](t, db, "SELECT VERSION()"), "10.") {
		return "tx_isolation" // MariaDB's older name
	}
	return "transaction_isolation"
}

func serializable(t *testing.T, dsn string) string {
	return isolationVariable(t, pool(t, dsn)) + "=%27SERIALIZABLE%27"
}

func TestConformance(t *testing.T) {
	for name, connect := range map[string]func(*testing.T, string) *storagetest.Fixture{
		"Open": func(t *testing.T, dsn string) *storagetest.Fixture { return open(t, dsn) },
		"OpenHostile": func(t *testing.T, dsn string) *storagetest.Fixture {
			return open(t, with(dsn, hostile, serializable(t, dsn)))
		},
		"NewMultiStatements": func(t *testing.T, dsn string) *storagetest.Fixture {
			return borrow(t, watchedPool(t, with(dsn, "multiStatements=true")))
		},
		"NewHostile": func(t *testing.T, dsn string) *storagetest.Fixture {
			return borrow(t, watchedPool(t, with(dsn, hostile, serializable(t, dsn))))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dsn := testdb.MySQLDSN(t)
			conform(t, pool(t, dsn), func(t *testing.T) *storagetest.Fixture { return connect(t, dsn) })
		})
	}
}

// conform runs the conformance suite in one database. Emptying the tables is several times quicker than creating them.
func conform(t *testing.T, admin *sql.DB, connect func(*testing.T) *storagetest.Fixture) {
	storagetest.Run(t, func(t *testing.T) storage.Store {
		st := connect(t).Store
		for _, table := range tables(t, admin) {
			if table != "saga_schema" {
				exec(t, admin, "DELETE FROM "+table)
			}
		}
		return st
	})
}

// watchedPool returns a pool of two connections, and checks when the test ends that they are the same two, with their
// sessions as they were and no transaction open.
func watchedPool(t *testing.T, dsn string) *sql.DB {
	db := pool(t, dsn)
	variable := isolationVariable(t, db)
	db.SetMaxOpenConns(2)
	// Values that are no server's defaults tell a session that was restored from one that was reset.
	const marks = "SET SESSION wait_timeout=1234,net_read_timeout=123,net_write_timeout=234,innodb_lock_wait_timeout=34"
	sessions := func(first string) map[string]bool {
		found := map[string]bool{}
		for range 2 {
			conn, err := db.Conn(context.Background())
			must(t, err)
			defer conn.Close() //nolint:errcheck // it only goes back to the pool
			exec(t, conn, first)
			found[value[string](t, conn, "SELECT CONCAT_WS(' ',CONNECTION_ID(),@@wait_timeout,@@net_read_timeout,@@net_write_timeout,"+
				"@@innodb_lock_wait_timeout,@@autocommit,@@completion_type,@@sql_mode,@@time_zone,@@"+variable+")")] = true
		}
		return found
	}
	before := sessions(marks)
	t.Cleanup(func() {
		// The server refuses this statement inside a transaction.
		if after := sessions("SET TRANSACTION READ WRITE"); !maps.Equal(after, before) {
			t.Errorf("the pool's sessions were\n%v\nand are\n%v", before, after)
		}
	})
	return db
}
