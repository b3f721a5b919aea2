package testdb

import (
	"database/sql"
	"testing"

	"github.com/jmoiron/sqlx"
)

// RowsRead returns how many rows and index entries the MySQL server has read for a pool of one connection.
func RowsRead(tb testing.TB, db *sql.DB) (total int) {
	tb.Helper()
	var counters []struct {
		Name  string `db:"Variable_name"`
		Value int    `db:"Value"`
	}
	if err := sqlx.NewDb(db, "mysql").Select(&counters, "SHOW SESSION STATUS LIKE 'Handler_read%'"); err != nil {
		tb.Fatal(err)
	}
	for _, c := range counters {
		total += c.Value
	}
	return total
}
