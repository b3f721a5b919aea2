package mysql_test

import (
	"database/sql"
	"errors"
	"fmt"
	"testing"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
)

func joiner(f *storagetest.Fixture) storage.Joiner { return f.Store.(storage.Joiner) }

func createTx(f *storagetest.Fixture, tx *sql.Tx, w storage.Write, want storage.WriteStatus) storage.Result {
	f.Helper()
	result, err := joiner(f).CreateTx(f.Context(), tx, w)
	f.Must(err)
	f.Equal("outcome", result.Status, want)
	return result
}

func sendTx(f *storagetest.Fixture, tx *sql.Tx, m storage.Message, want error) {
	f.Helper()
	if err := joiner(f).SendTx(f.Context(), tx, m); !errors.Is(err, want) {
		f.Fatalf("got error %v, want %v", err, want)
	}
}

func TestJoinedWritesExistOnlyIfTheApplicationCommits(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	db := watchedPool(t, with(dsn, hostile))
	f := borrow(t, db)
	f.Start("parked", storage.Park)
	w, m := storagetest.Creation("new"), storage.Message{ID: "parked", Key: "k", Data: storagetest.Noise(40 << 10)}
	w.Hold, w.Data = storage.Enqueue, storagetest.Noise(50<<10)
	for _, ending := range []string{"ROLLBACK", "COMMIT"} {
		tx, err := db.Begin()
		must(t, err)
		createTx(f, tx, w, storage.Applied)
		createTx(f, tx, w, storage.Repeated)
		sendTx(f, tx, m, nil)
		sendTx(f, tx, m, nil)
		sendTx(f, tx, storage.Message{ID: "new"}, nil)
		f.History("new")
		f.Inbox("parked")
		f.Claim(5)
		exec(t, tx, ending)
		must(t, tx.Rollback())
	}
	f.History("new", w.Data)
	f.Inbox("new", nil)
	f.Inbox("parked", m.Data)
	f.Claim(5, "new", "parked")
}

func TestJoinedWritesSeePastTheApplicationsSnapshot(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	f := open(t, dsn)
	f.Start("deleted", storage.Keep)
	tx := begin(t, pool(t, dsn))
	f.Equal("instances in the snapshot", value[int](t, tx, "SELECT COUNT(*) FROM saga_instances"), 1)

	w := storagetest.Creation("a")
	w.Data = storagetest.Noise(600 << 10)
	f.Apply(w)
	f.Send(storage.Message{ID: "a", Key: "seen", MaxUnread: 1}, nil)
	f.Delete("deleted")

	f.Equal("First", createTx(f, tx, storagetest.Creation("a"), storage.Exists).First, w.Data)
	sendTx(f, tx, storage.Message{ID: "a", Key: "seen"}, nil)
	sendTx(f, tx, storage.Message{ID: "a", Key: "refused", MaxUnread: 1}, storage.ErrInboxFull)
	sendTx(f, tx, storage.Message{ID: "deleted"}, storage.ErrNotFound)
	must(t, tx.Commit())

	f.Send(storage.Message{ID: "a", Key: "refused"}, nil)
	f.Inbox("a", nil, nil)
	f.Write(storagetest.Creation("deleted"), storage.Applied)
}

func TestJoinedWriteThatFailsLeavesOnlyTheApplicationsOwnWork(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	f, db := open(t, dsn), pool(t, dsn)
	exec(t, db, "INSERT INTO saga_history VALUES ('bad',0,0,0,1,'x')") // makes the creation's last statement fail
	tx := begin(t, db)
	createTx(f, tx, storagetest.Creation("good"), storage.Applied)
	if _, err := joiner(f).CreateTx(f.Context(), tx, storagetest.Creation("bad")); err == nil {
		t.Fatal("the creation succeeded")
	}
	must(t, tx.Commit())
	f.Equal("instances", value[string](t, db, "SELECT GROUP_CONCAT(id) FROM saga_instances"), "good")
}

func TestOpenTransactionHoldsUpOnlyTheInstancesItTouched(t *testing.T) {
	eachWay(t, func(t *testing.T, dsn string, connect func(string) *storagetest.Fixture) {
		f := connect(newProxy(t, dsn).dsn)
		// The ids alternate between free and held, so that a lock on a neighbour or on a gap is in the way.
		before, held, after := f.Start("a", storage.Keep), f.Start("b", storage.Keep), f.Start("c", storage.Keep)
		found := f.Start("d", storage.Keep)
		const backlog = 100 // so large a share of the inbox that the planner would rather scan the table
		for range backlog {
			f.Send(storage.Message{ID: "a"}, nil)
		}
		f.Send(storage.Message{ID: "c"}, nil)

		tx := begin(t, pool(t, dsn))
		sendTx(f, tx, storage.Message{ID: "b", Key: "k"}, nil)
		createTx(f, tx, storagetest.Creation("d"), storage.Exists)
		sendTx(f, tx, storage.Message{ID: "d", Key: "k"}, nil)
		uncommitted := storagetest.Creation("f")
		createTx(f, tx, uncommitted, storage.Applied)
		sendTx(f, tx, storage.Message{ID: "h"}, storage.ErrNotFound)

		a, c := storagetest.Change(before), storagetest.Change(after)
		a.InboxSeen, c.InboxSeen = backlog, 1
		f.Batch([]storage.Write{
			a, storagetest.Change(held), c, storagetest.Creation("d"),
			storagetest.Creation("e"), storagetest.Creation("f"), storagetest.Creation("g"), storagetest.Creation("i"),
		},
			storage.Applied, storage.Blocked, storage.Applied, storage.Blocked,
			storage.Applied, storage.Blocked, storage.Applied, storage.Applied)
		for _, id := range []string{"a", "c", "e"} {
			f.Send(storage.Message{ID: id, Key: "k"}, nil)
			f.Delete(id)
		}
		f.Must(f.Store.Release(f.Context(), storagetest.Owner, []string{"b", "g"}))
		f.Reap(1)
		f.Claim(5, "g", "i")

		must(t, tx.Commit())
		f.Batch([]storage.Write{storagetest.Change(held), storagetest.Change(found), storagetest.Creation("f")},
			storage.Applied, storage.Applied, storage.Exists)
	})
}

// With one message each for nearly all the instances in a small inbox, a scan looks cheaper than finding each.
func TestBatchThatEmptiesTheInboxPassesAnOpenTransaction(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	f, db := open(t, newProxy(t, dsn).dsn), pool(t, dsn)
	f.Start("held", storage.Keep)
	batch := make([]storage.Write, 100)
	for i := range batch {
		batch[i] = storagetest.Change(f.Start(fmt.Sprint(i), storage.Keep))
		batch[i].InboxSeen = 1
		f.Send(storage.Message{ID: batch[i].ID}, nil)
	}
	exec(t, db, "ANALYZE TABLE saga_inbox")
	sendTx(f, begin(t, db), storage.Message{ID: "held"}, nil)
	f.Batch(batch, storage.Applied)
}

func TestClaimLooksPastLockedRows(t *testing.T) {
	eachWay(t, func(t *testing.T, dsn string, connect func(string) *storagetest.Fixture) {
		f := connect(newProxy(t, dsn).dsn)
		batch := make([]storage.Write, 8)
		for i := range batch {
			batch[i] = storagetest.Creation(fmt.Sprint(i))
			batch[i].Hold = storage.Enqueue
		}
		f.Batch(batch, storage.Applied)
		tx := begin(t, pool(t, dsn))
		for _, id := range []string{"0", "1", "2", "4"} {
			sendTx(f, tx, storage.Message{ID: id}, nil)
		}
		f.Claim(2, "3", "5")
		f.Claim(5, "6", "7")
		must(t, tx.Commit())
		f.Claim(5, "0", "1", "2", "4")
	})
}

func TestParkingWaitsForAnUncommittedSendAndThenWakes(t *testing.T) {
	eachWay(t, func(t *testing.T, dsn string, connect func(string) *storagetest.Fixture) {
		f := connect(dsn)
		w := storagetest.Change(f.Start("a", storage.Keep))
		w.Hold = storage.Park
		tx := begin(t, pool(t, dsn))
		sendTx(f, tx, storage.Message{ID: "a"}, nil)
		f.Write(w, storage.Blocked)
		must(t, tx.Commit())
		f.Equal("InboxSent", f.Write(w, storage.Applied).InboxSent, int64(1))
		f.Claim(1, "a")
	})
}

func TestMessageStaysIfTheCommitThatTakesItFails(t *testing.T) {
	eachWay(t, func(t *testing.T, dsn string, connect func(string) *storagetest.Fixture) {
		p := newProxy(t, dsn)
		f := connect(p.dsn)
		w := storagetest.Change(f.Start("a", storage.Keep))
		w.InboxSeen = 1
		f.Send(storage.Message{ID: "a"}, nil)
		stop := p.stopAt(commitStatement)
		done := writeUntil(f.Context(), f, stop, w)
		stop.cutClient()
		unknownOutcome(f, <-done)
		f.Inbox("a", nil)
		f.History("a", storagetest.Creation("a").Data)
	})
}
