package memory_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/memory"
	"github.com/sagagen/saga/internal/storage/storagetest"
)

func TestTransactionHoldsUpTheOffersOfItsInstance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := memory.New()
		f := &storagetest.Fixture{TB: t, Store: st}
		f.Apply(storagetest.Offering("a", storagetest.NewOffer(1), storagetest.NewOffer(2)))
		f.Apply(storagetest.Offering("b", storagetest.NewOffer(3)))
		f.ClaimOffers(storagetest.ClaimOf(storagetest.Outsider, 1), "a/1")

		tx := st.Begin()
		f.Equal("error of a report", tx.Send(t.Context(), storagetest.ReportOn("a", 1, storagetest.Outsider)), storage.ErrJoinedOffer)
		f.Must(tx.Send(t.Context(), storage.Message{ID: "a", StartsRollback: true}))
		f.ClaimOffers(storagetest.ClaimOf(storagetest.Rival, 1), "b/3")
		extended := make(chan error, 1)
		go func() {
			_, err := st.ExtendOffer(t.Context(), "a", 1, storagetest.Outsider, time.Now())
			extended <- err
		}()
		synctest.Wait()
		f.Equal("extensions during the transaction", len(extended), 0)

		tx.Commit()
		f.Must(<-extended)
		f.Equal("is halted", f.ClaimOffers(storagetest.ClaimOf(storagetest.Rival, 1), "a/2")[0].IsHalted, true)
	})
}
