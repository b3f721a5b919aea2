// Package vitess tests the MySQL store on a keyspace with two shards. The script run, beside this file, starts one.
package vitess

import (
	"fmt"
	"os"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
)

func keyspace(t *testing.T) string {
	dsn := os.Getenv("SAGA_VITESS_DSN")
	if dsn == "" {
		t.Skip("needs Vitess: use e2e/vitess/run")
	}
	return dsn
}

func connect(t *testing.T, dsn string) *sqlx.DB {
	db := sqlx.MustOpen("mysql", dsn)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// open returns the store, and leaves its tables empty when the test ends.
func open(t *testing.T) storage.Store {
	st, db := testdb.Open(t, keyspace(t)), connect(t, keyspace(t))
	t.Cleanup(func() {
		var tables []string
		if err := db.Select(&tables, "SHOW TABLES"); err != nil {
			t.Fatal(err)
		}
		for _, table := range tables {
			if table != "saga_schema" {
				db.MustExec("DELETE FROM " + table)
			}
		}
	})
	return hub.StoreForTest((*hub.Handle)(st))
}

func TestConformance(t *testing.T) { storagetest.Run(t, open) }

func TestInstancesSpreadOverTheShardsWithTheirHistories(t *testing.T) {
	f := &storagetest.Fixture{TB: t, Store: open(t)}
	var batch []storage.Write
	for i := range 100 {
		batch = append(batch, storagetest.Creation(fmt.Sprint(i)))
	}
	f.Batch(batch, storage.Applied)
	total := 0
	for _, shard := range []string{"-80", "80-"} {
		var n int
		f.Must(connect(t, keyspace(t)+":"+shard).Get(&n, "SELECT COUNT(*) FROM saga_instances JOIN saga_history USING (id)"))
		if total += n; n < 20 {
			t.Errorf("shard %s has %d of 100 instances", shard, n)
		}
	}
	f.Equal("instances that share a shard with their history", total, 100)
}
