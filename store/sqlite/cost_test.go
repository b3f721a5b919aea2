package sqlite

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"modernc.org/sqlite"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/sqlstore"
	"github.com/sagagen/saga/internal/storage/storagetest"
)

// pagesRead returns how many pages a pool of one connection has read since the last call.
func pagesRead(f *storagetest.Fixture, db *sqlx.DB) (total int) {
	conn, err := db.Conn(f.Context())
	f.Must(err)
	for _, counter := range []sqlite.DBStatusOp{sqlite.DBStatusCacheHit, sqlite.DBStatusCacheMiss} {
		f.Must(conn.Raw(func(c any) error {
			n, _, err := c.(sqlite.DBStatus).Status(counter, true)
			total += n
			return err
		}))
	}
	f.Must(conn.Close())
	return total
}

func TestWorkerReadsNoMoreAsInstancesPileUp(t *testing.T) {
	db, err := open(t.Context(), filepath.Join(t.TempDir(), "saga.db"), options{migrate: true})
	if err != nil {
		t.Fatal(err)
	}
	db.Reads = db.Batches
	f := &storagetest.Fixture{TB: t, Store: sqlstore.New(*db)}
	defer func() { f.Must(f.Store.Close()) }()
	wake := f.Register(storagetest.Rival, time.Hour).Add(time.Hour)

	// Long ids fill many pages with few rows. Both piles make trees of about the same depth.
	var pages []int
	for _, n := range []int{500, 3000} {
		batch := make([]storage.Write, n)
		for i := range batch {
			batch[i] = storagetest.Creation(fmt.Sprintf("%d-%0200d", n, i))
			batch[i].Hold, batch[i].Wake = []storage.Hold{storage.Retire, storage.ParkUntil, storage.Park}[i%3], wake
		}
		f.Batch(batch, storage.Applied)
		pagesRead(f, db.Reads)

		_, err := f.Store.Glance(f.Context(), storagetest.Rival, storage.View{
			Workflows: []string{storagetest.Workflow, "Other"}, Until: wake.Add(-time.Minute),
			Heads: []storage.Head{{Workflow: storagetest.Workflow, Lane: storage.Unstarted, Due: wake}},
		})
		f.Must(err)
		f.Claim(500)
		w := storagetest.Change(f.Start("a", storage.Keep))
		f.Send(storage.Message{ID: "a", Key: "k"}, nil)
		w.InboxSeen = 1
		f.Apply(w)
		f.Reap(1)
		f.Claim(500, "a")
		f.Delete("a")
		pages = append(pages, pagesRead(f, db.Reads))
	}
	if pages[1] > pages[0]*3/2 {
		t.Errorf("read %d pages among 500 instances, and %d among 3500", pages[0], pages[1])
	}
}
