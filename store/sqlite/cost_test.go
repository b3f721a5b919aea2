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

// openCounted returns a store that makes all its calls on one pool.
func openCounted(t *testing.T) (*storagetest.Fixture, *sqlx.DB) {
	db, err := open(t.Context(), filepath.Join(t.TempDir(), "saga.db"), options{migrate: true})
	if err != nil {
		t.Fatal(err)
	}
	db.Reads = db.Batches
	f := &storagetest.Fixture{TB: t, Store: sqlstore.New(*db)}
	t.Cleanup(func() { f.Must(f.Store.Close()) })
	return f, db.Reads
}

func TestWorkerReadsNoMoreAsInstancesPileUp(t *testing.T) {
	f, db := openCounted(t)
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
		pagesRead(f, db)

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
		pages = append(pages, pagesRead(f, db))
	}
	if pages[1] > pages[0]*3/2 {
		t.Errorf("read %d pages among 500 instances, and %d among 3500", pages[0], pages[1])
	}
}

func TestWorkerReadsNoMoreAsOffersPileUp(t *testing.T) {
	f, db := openCounted(t)
	later := f.Register(storagetest.Rival, time.Hour).Add(time.Hour)
	var pages []int
	for _, pile := range [][2]int{{0, 200}, {200, 1500}} {
		f.Batch(storagetest.PileOfOffers(pile[0], pile[1], later), storage.Applied)
		pagesRead(f, db)

		f.Apply(storagetest.Offering("a", storagetest.NewOffer(1), storagetest.NewOffer(2), storagetest.NewOffer(3)))
		_, _, err := f.Store.Routes(f.Context(), nil)
		f.Must(err)
		f.ClaimOffers(storagetest.ClaimOf(storagetest.Outsider, 1), "a/1")
		f.ClaimOffers(storagetest.ClaimOf(storagetest.Rival, 2), "a/2", "a/3")
		claimed, err := f.Store.ClaimOffers(f.Context(), storagetest.ClaimOf(storagetest.Rival, 1)) // one of many that are due at once
		f.Must(err)
		f.Send(storagetest.ReportOn(claimed[0].ID, claimed[0].Key, storagetest.Rival), nil)
		f.Lapsed()
		f.Delete("a")
		pages = append(pages, pagesRead(f, db))
	}
	if pages[1] > pages[0]*3/2 {
		t.Errorf("read %d pages among 2,000 offers, and %d among 15,000", pages[0], pages[1])
	}
}
