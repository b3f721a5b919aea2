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
		driver := "mysql"
		if filepath.IsAbs(source) {
			driver = "sqlite"
		}
		db, err := sql.Open(driver, source)
		f.Must(err)
		defer func() { f.Must(db.Close()) }()
		_, err = db.Exec("UPDATE saga_instances SET owner=0,due_us=1,dirty=1,epoch=epoch+1")
		f.Must(err)

		claimed, err := storagetest.ClaimDue(f.Context(), f.Store, storagetest.Rival, []string{storagetest.Workflow}, 1)
		f.Must(err)
		f.Equal("Seq", claimed[0].Seq, int64(3))
		f.Write(storagetest.Change(claimed[0]), storage.Applied)
	})
}
