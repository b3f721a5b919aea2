package mysql_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
)

func TestNoCallReadsMoreAsOffersPileUp(t *testing.T) {
	t.Parallel()
	db := pool(t, with(testdb.MySQLDSN(t), "optimizer_switch=%27index_condition_pushdown%3Doff%27"))
	db.SetMaxOpenConns(1)
	f := borrow(t, db)
	ctx, later := f.Context(), f.Register(storagetest.Rival, time.Hour).Add(time.Hour)
	pile := func(from, to int) {
		f.Batch(storagetest.PileOfOffers(from, to, later), storage.Applied)
		exec(t, db, "ANALYZE TABLE saga_instances,saga_offers")
	}
	ok := func(_ any, err error) { f.Must(err) }
	routes := func(queues ...string) {
		_, _, err := f.Store.Routes(ctx, queues)
		f.Must(err)
	}
	count := func(s storage.Selection) { ok(f.Store.Count(ctx, s, 3)) }
	calls := []struct {
		name string
		call func()
	}{
		{"idle LapsedOffers", func() { f.Lapsed() }},
		{"Write", func() {
			f.Apply(storagetest.Offering("a", storagetest.NewOffer(1), storagetest.NewOffer(2), storagetest.NewOffer(3)))
		}},
		{"Routes", func() { routes(); routes("pci", "empty") }},
		{"ClaimOffers", func() {
			f.ClaimOffers(storagetest.ClaimOf(storagetest.Outsider, 1), "a/1")
			f.ClaimOffers(storagetest.ClaimOf(storagetest.Rival, 1), "a/2")
		}},
		{"idle ClaimOffers", func() {
			claim := storagetest.ClaimOf(storagetest.Rival, 256)
			claim.Shares[0].Route = storagetest.Refund
			f.ClaimOffers(claim)
		}},
		{"ExtendOffer", func() { ok(f.Store.ExtendOffer(ctx, "a", 1, storagetest.Outsider, later)) }},
		{"LapsedOffers", func() { f.Lapsed() }},
		{"HeldOffers", func() { ok(f.Store.HeldOffers(ctx, storagetest.Rival)) }},
		{"Offer and OffersOf", func() { f.StoredOffer("a", 1); f.OffersOf("a", "a/1", "a/2", "a/3") }},
		{"CountOffers", func() { ok(f.Store.CountOffers(ctx, 3)) }},
		{"Count", func() {
			count(storage.Selection{Workflows: []string{storagetest.Workflow}})
			count(storage.Selection{Version: "v1"})
		}},
		{"report", func() { f.Send(storagetest.ReportOn("a", 2, storagetest.Rival), nil) }},
		{"recalls", func() {
			w := storagetest.Change(f.Row("a"))
			w.Recalls = []storage.Recall{{Key: 1, Kind: storage.Interrupt}, {Key: 3, Kind: storage.Withdraw}}
			f.Apply(w)
		}},
		{"Delete", func() { f.Delete("a") }},
	}
	measure := func() (reads []int) {
		for _, c := range calls {
			before := rowsRead(t, db)
			c.call()
			reads = append(reads, rowsRead(t, db)-before)
		}
		return reads
	}

	pile(0, 12)
	measure() // the first use of a table reads the data dictionary
	few := measure()
	pile(12, 300)
	measure()
	for i, many := range measure() {
		t.Logf("%s: %d reads among 120 offers, %d among 3000", calls[i].name, few[i], many)
		if many > few[i]+5 {
			t.Errorf("%s reads more", calls[i].name)
		}
	}
}

func TestRoundTripsOfARemoteStepDoNotGrowWithTheBatch(t *testing.T) {
	t.Parallel()
	p := newProxy(t, testdb.MySQLDSN(t))
	f := open(t, p.dsn)
	roundTrips := func(what string, want int64, call func()) {
		t.Helper()
		before := p.packets.Load()
		call()
		f.Equal("round trips of "+what, p.packets.Load()-before, want)
	}
	routes := func() {
		_, _, err := f.Store.Routes(f.Context(), []string{"pci", "gpu"})
		f.Must(err)
	}
	f.Start("the first calls open connections", storage.Keep)
	f.ClaimOffers(storagetest.ClaimOf(storagetest.Rival, 1))
	routes()
	roundTrips("idle Routes", 1, routes)
	roundTrips("idle LapsedOffers", 1, func() { f.Lapsed() })
	for _, n := range []int{1, 256} {
		var (
			creations, changes []storage.Write
			reports            []storage.Message
			names              []string
		)
		for i := range int64(n) {
			w := storagetest.Offering(fmt.Sprint(n, "-", i), storagetest.NewOffer(i+1))
			change := storagetest.Change(storage.Instance{ID: w.ID, Token: w.Token, Owner: w.Owner, Seq: 1, InboxSeen: 1})
			change.Offers = []storage.Offer{{Key: 1000, Route: storage.Route{Queue: "pci", Handler: fmt.Sprint(i % 4)}, Data: []byte("d")}}
			creations, changes = append(creations, w), append(changes, change)
			reports, names = append(reports, storagetest.ReportOn(w.ID, i+1, storagetest.Rival)), append(names, fmt.Sprint(w.ID, "/", i+1))
		}
		roundTrips("the first offers", 1, func() { f.Batch(creations, storage.Applied) })
		roundTrips("a claim", 3, func() { f.ClaimOffers(storagetest.ClaimOf(storagetest.Rival, n), names...) })
		roundTrips("reports", 2, func() {
			refusals, err := f.Store.Send(f.Context(), reports)
			f.Must(errors.Join(append(refusals, err)...))
		})
		roundTrips("the next offers", 1, func() { f.Batch(changes, storage.Applied) })
		routes()
		roundTrips("Routes that finds the same routes again", 1, routes)
	}
}

func TestOpenTransactionHoldsUpOnlyTheOffersOfItsInstances(t *testing.T) {
	eachWay(t, func(t *testing.T, dsn string, connect func(string) *storagetest.Fixture) {
		f := connect(newProxy(t, dsn).dsn)
		var many []storage.Offer
		for key := range int64(500) {
			many = append(many, storagetest.NewOffer(key+1))
		}
		f.Apply(storagetest.Offering("b", many...))
		for i, id := range []string{"a", "c", "d", "e"} {
			f.Apply(storagetest.Offering(id, storagetest.NewOffer(int64(600+i))))
		}
		f.ClaimOffers(storagetest.ClaimOf(storagetest.Rival, 1), "b/1")

		tx := begin(t, pool(t, dsn))
		sendTx(f, tx, storage.Message{ID: "b", StartsRollback: true}, nil)
		sendTx(f, tx, storage.Message{ID: "d"}, nil)
		sendTx(f, tx, storagetest.ReportOn("b", 1, storagetest.Rival), storage.ErrJoinedOffer)
		f.ClaimOffers(storagetest.ClaimOf(storagetest.Rival, 1), "a/600")
		f.ClaimOffers(storagetest.ClaimOf(storagetest.Rival, 2), "c/601", "e/603")
		refusals, err := f.Store.Send(f.Context(), []storage.Message{
			storagetest.ReportOn("a", 600, storagetest.Rival), storagetest.ReportOn("b", 1, storagetest.Rival), storagetest.ReportOn("c", 601, storagetest.Rival),
		})
		f.Must(err)
		f.Equal("refusals", refusals, []error{nil, storage.ErrLocked, nil})

		must(t, tx.Commit())
		f.Equal("is halted", f.ClaimOffers(storagetest.ClaimOf(storagetest.Rival, 1), "b/2")[0].IsHalted, true)
	})
}
