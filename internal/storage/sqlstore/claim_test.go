package sqlstore_test

import (
	"database/sql"
	"path/filepath"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
)

func TestClaimCountsTheAppendsOfARowThatAnOldWorkerHasFreed(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		f := &storagetest.Fixture{TB: t, Store: hub.StoreForTest((*hub.Handle)(testdb.Open(t, source)))}
		f.Register(storagetest.Rival, time.Hour)
		for in := f.Start("a", storage.Keep); in.Seq < 3; in.Seq++ {
			f.Write(storagetest.Change(in), storage.Applied)
		}
		_, err := openPlainly(f, source).Exec("UPDATE saga_instances SET owner=0,due_us=1,dirty=1,epoch=epoch+1")
		f.Must(err)

		claimed, err := storagetest.ClaimDue(f.Context(), f.Store, storagetest.Rival, []string{storagetest.Workflow}, 1)
		f.Must(err)
		f.Equal("Seq", claimed[0].Seq, int64(3))
		f.Write(storagetest.Change(claimed[0]), storage.Applied)
	})
}

// A worker of the last release may have found the instance under its dead owner, and be about to free it whoever has it now.
func TestRowOfAnInstanceThatWasTakenOverStaysAsAnOldWorkerExpectsIt(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		f := &storagetest.Fixture{TB: t, Store: hub.StoreForTest((*hub.Handle)(testdb.Open(t, source)))}
		f.Register(storagetest.Rival, time.Hour)
		f.Start("a", storage.Keep)
		f.Reap(1)
		f.Claim(1, "a")
		for in := f.Row("a"); in.Seq < 4; in.Seq++ {
			f.Write(storagetest.Change(in), storage.Applied)
		}
		var owner, seq int64
		f.Must(openPlainly(f, source).QueryRow("SELECT owner,seq FROM saga_instances").Scan(&owner, &seq))
		f.Equal("the columns owner and seq", []int64{owner, seq}, []int64{storagetest.Rival, 4})

		f.Send(storage.Message{ID: "a"}, nil)
		news, err := f.Store.Glance(f.Context(), storagetest.Rival, f.View(storagetest.Workflow))
		f.Must(err)
		owned, err := f.Store.Owned(f.Context(), storagetest.Rival)
		f.Must(err)
		f.Equal("signals and owned instances", []int{len(news.Signals), len(owned)}, []int{1, 1})
		f.Reap(0)
	})
}

func openPlainly(f *storagetest.Fixture, source string) *sql.DB {
	driver := "mysql"
	if filepath.IsAbs(source) {
		driver = "sqlite"
	}
	db, err := sql.Open(driver, source)
	f.Must(err)
	f.Cleanup(func() { f.Must(db.Close()) })
	return db
}
