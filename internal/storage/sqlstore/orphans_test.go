package sqlstore_test

import (
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
)

// withOrphans runs a test after a program of format 1 has deleted the instance that the write made. It leaves the offers a/1,
// which is claimed, and a/2 and a/3, which are not.
func withOrphans(t *testing.T, test func(f *storagetest.Fixture, creation storage.Write)) {
	testdb.Each(t, func(t *testing.T, source string) {
		f := &storagetest.Fixture{TB: t, Store: hub.StoreForTest((*hub.Handle)(testdb.Open(t, source)))}
		w := storagetest.Offering("a", storagetest.NewOffer(1), storagetest.NewOffer(2), storagetest.NewOffer(3))
		w.Offers[0].Data = storagetest.Noise(300 << 10)
		f.Apply(w)
		f.ClaimOffers(storagetest.ClaimOf(storagetest.Outsider, 1), "a/1")
		db := openPlainly(f, source)
		for _, table := range []string{"saga_history", "saga_instances"} {
			_, err := db.Exec("DELETE FROM " + table)
			f.Must(err)
		}
		w.Offers = nil
		test(f, w)

		var left int
		f.Must(db.QueryRow("SELECT COUNT(*) FROM saga_offers").Scan(&left))
		f.Equal("rows that are left", left, 0)
	})
}

func wantOrphansToEnd(f *storagetest.Fixture, _ storage.Write) {
	f.OffersOf("a")
	_, err := f.Store.ExtendOffer(f.Context(), "a", 1, storagetest.Outsider, time.Now().Add(time.Hour))
	f.Equal("error of an extension", err, storage.ErrOfferGone)
	f.Send(storagetest.ReportOn("a", 1, storagetest.Outsider), storage.ErrOfferGone)
	f.ClaimOffers(storagetest.ClaimOf(storagetest.Rival, 1))
	f.Inbox("a")
}

func TestOffersOfAnInstanceThatAnOldProgramDeletedEnd(t *testing.T) { withOrphans(t, wantOrphansToEnd) }

func TestOrphansDoNotReachAChildThatIsCreatedAgainWithItsToken(t *testing.T) {
	withOrphans(t, func(f *storagetest.Fixture, creation storage.Write) {
		w := storagetest.Change(f.Apply(creation))
		w.Recalls = []storage.Recall{{Key: 2, Kind: storage.Withdraw}}
		f.Apply(w)
		wantOrphansToEnd(f, creation)
	})
}

func TestOfferTakesThePlaceOfAnOrphanWithItsKey(t *testing.T) {
	withOrphans(t, func(f *storagetest.Fixture, creation storage.Write) {
		creation.Offers = []storage.Offer{storagetest.NewOffer(1)}
		f.Apply(creation)
		claimed := f.ClaimOffers(storagetest.ClaimOf(storagetest.Rival, 9), "a/1")
		f.Equal("offer", claimed[0].Offer, creation.Offers[0])
		f.Send(storagetest.ReportOn("a", 1, storagetest.Rival), nil)
	})
}
