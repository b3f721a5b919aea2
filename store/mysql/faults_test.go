package mysql_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
)

type answer struct {
	results []storage.Result
	err     error
}

// writeUntil starts a batch, and returns when it has reached the trap.
func writeUntil(ctx context.Context, f *storagetest.Fixture, stop *trap, batch ...storage.Write) <-chan answer {
	f.Helper()
	done := make(chan answer, 1)
	go func() {
		results, err := f.Store.Write(ctx, batch)
		done <- answer{results, err}
	}()
	select {
	case <-stop.sprung:
	case a := <-done:
		f.Fatalf("the write returned %+v without sending %s", a, stop.pattern)
	}
	return done
}

func unknownOutcome(f *storagetest.Fixture, a answer) {
	f.Helper()
	if a.err == nil || storage.IsRefusal(a.err) {
		f.Fatalf("got %+v, want an error that leaves the outcome open", a)
	}
}

// commitUntilUnblocked makes a write until it is not Blocked.
func commitUntilUnblocked(f *storagetest.Fixture, w storage.Write) storage.WriteStatus {
	f.Helper()
	result, err := hub.Open(hub.NewHandle(f.Store)).Commit(f.Context(), w)
	f.Must(err)
	return result.Status
}

func TestNothingIsAcknowledgedOrSeenBeforeItsCommit(t *testing.T) {
	eachWay(t, func(t *testing.T, dsn string, connect func(string) *storagetest.Fixture) {
		p := newProxy(t, dsn)
		f, other := connect(p.dsn), connect(with(dsn, isolationVariable(t, pool(t, dsn))+"=%27READ-UNCOMMITTED%27"))
		stop := p.stopAt(commitStatement)
		w := storagetest.Creation("a")
		done := writeUntil(f.Context(), f, stop, w)
		other.History("a")
		f.Equal("answers before the commit", len(done), 0)
		stop.pass()
		f.Equal("answer", <-done, answer{results: []storage.Result{{Status: storage.Applied}}})
		other.History("a", w.Data)
	})
}

func TestCommitWhoseReplyWasLostIsFoundByItsToken(t *testing.T) {
	eachWay(t, func(t *testing.T, dsn string, connect func(string) *storagetest.Fixture) {
		p := newProxy(t, dsn)
		f := connect(p.dsn)
		creation, change := storagetest.Creation("new"), storagetest.Change(f.Start("old", storage.Keep))
		stop := p.stopAt(commitStatement)
		done := writeUntil(f.Context(), f, stop, creation, change)
		stop.passAndDropReply()
		unknownOutcome(f, <-done)

		f.Equal("outcomes", []storage.WriteStatus{commitUntilUnblocked(f, creation), commitUntilUnblocked(f, change)}, []storage.WriteStatus{storage.Repeated, storage.Repeated})
		f.Write(storagetest.Creation("new"), storage.Exists) // the same content from another creator
		f.History("new", creation.Data)
		f.History("old", storagetest.Creation("old").Data, change.Data)
	})
}

func TestCommitThatLandsLateIsWaitedFor(t *testing.T) {
	eachWay(t, func(t *testing.T, dsn string, connect func(string) *storagetest.Fixture) {
		p := newProxy(t, dsn)
		f := connect(p.dsn)
		w := storagetest.Change(connect(dsn).Start("a", storage.Keep)) // f has to lock and read the row before it writes
		stop := p.stopAt(commitStatement)
		done := writeUntil(f.Context(), f, stop, w)
		stop.cutClient()
		unknownOutcome(f, <-done)

		f.Write(w, storage.Blocked)
		f.Reap(0)
		stop.pass()
		f.Equal("outcome", commitUntilUnblocked(f, w), storage.Repeated)
		f.History("a", storagetest.Creation("a").Data, w.Data)
	})
}

func TestCommitWithNoAnswerEndsWithItsContext(t *testing.T) {
	eachWay(t, func(t *testing.T, dsn string, connect func(string) *storagetest.Fixture) {
		p := newProxy(t, dsn)
		f := connect(p.dsn)
		ctx, cancel := context.WithCancel(f.Context())
		done := writeUntil(ctx, f, p.stopAt(commitStatement), storagetest.Creation("a"))
		cancel()
		if a := <-done; !errors.Is(a.err, context.Canceled) {
			t.Fatalf("got %+v, want the context's error", a)
		}
		f.Start("b", storage.Keep)
	})
}

func TestFrozenWorkerLosesItsLocksAndAddsNothing(t *testing.T) {
	eachWay(t, func(t *testing.T, dsn string, connect func(string) *storagetest.Fixture) {
		p := newProxy(t, dsn)
		frozen, other := connect(p.dsn), connect(dsn)
		frozen.Register(storagetest.Owner, time.Second)
		w := storagetest.Change(other.Start("a", storage.Keep)) // frozen has to lock and read the row before it writes
		stop := p.stopAt(commitStatement)
		done := writeUntil(frozen.Context(), frozen, stop, w)

		other.Must(other.Store.Deregister(other.Context(), storagetest.Owner))
		other.Send(storage.Message{ID: "a"}, nil) // returns once the server has freed the row
		other.Reap(1)
		other.Claim(1, "a")

		stop.pass()
		unknownOutcome(frozen, <-done)
		other.Write(w, storage.Fenced)
		other.History("a", storagetest.Creation("a").Data)
	})
}

func TestReapSparesAWorkerWhoseRenewalIsCommitting(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	p := newProxy(t, dsn)
	open(t, at(dsn, 0)).Register(storagetest.Owner, time.Minute)
	worker, reaper := open(t, at(p.dsn, 59)), open(t, at(dsn, 61))
	worker.Start("a", storage.Keep)
	stop := p.stopAt(commitStatement)
	renewed := make(chan error)
	go func() {
		_, err := worker.Store.Renew(worker.Context(), storagetest.Owner, time.Minute)
		renewed <- err
	}()
	<-stop.sprung
	reaper.Reap(0)
	stop.pass()
	must(t, <-renewed)
	reaper.Reap(0)
}

func TestCreatorThatLosesARaceFindsTheWinner(t *testing.T) {
	eachWay(t, func(t *testing.T, dsn string, connect func(string) *storagetest.Fixture) {
		p := newProxy(t, dsn)
		f, winner := connect(p.dsn), storagetest.Creation("a")
		winner.Data = []byte("the winner's")
		stop := p.stopAt(carrying(storagetest.Workflow))
		done := writeUntil(f.Context(), f, stop, storagetest.Creation("a"), storagetest.Creation("b"))
		connect(dsn).Apply(winner)
		stop.pass()
		f.Equal("answer", <-done, answer{results: []storage.Result{{Status: storage.Exists, First: winner.Data}, {Status: storage.Applied}}})
	})
}

func TestDeadlockIsRetried(t *testing.T) {
	eachWay(t, func(t *testing.T, dsn string, connect func(string) *storagetest.Fixture) {
		p := newProxy(t, dsn)
		f := connect(p.dsn)
		a, b := storagetest.Change(connect(dsn).Start("a", storage.Keep)), storagetest.Creation("b")
		b.Workflow = "Contested"
		stop := p.stopAt(carrying(b.Workflow))
		done := writeUntil(f.Context(), f, stop, a, b, storagetest.Creation("c"))

		// The batch holds a and will want b. The application takes b and wants a, and has done more, so InnoDB spares it.
		tx := begin(t, pool(t, dsn))
		for _, id := range []string{"b", "w", "x", "y", "z"} {
			createTx(f, tx, storagetest.Creation(id), storage.Applied)
		}
		stop.pass()
		must(t, joiner(f).SendTx(f.Context(), tx, storage.Message{ID: "a"}))
		f.Equal("answer", <-done, answer{results: []storage.Result{{Status: storage.Blocked}, {Status: storage.Blocked}, {Status: storage.Applied}}})
	})
}

func TestConnectionThatTakesNoWritesIsDropped(t *testing.T) {
	t.Parallel()
	db := pool(t, testdb.MySQLDSN(t))
	db.SetMaxOpenConns(1)
	f := borrow(t, db)
	exec(t, db, "SET SESSION TRANSACTION READ ONLY")
	w := storagetest.Creation("a")
	results, err := f.Store.Write(f.Context(), []storage.Write{w})
	unknownOutcome(f, answer{results, err})
	f.Write(w, storage.Applied)
}

func TestAppendWithAMissingPartIsMissing(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	f, w := open(t, dsn), storagetest.Creation("a")
	w.Data = storagetest.Noise(600 << 10)
	next := storagetest.Change(f.Apply(w))
	f.Apply(next)
	exec(t, pool(t, dsn), "DELETE FROM saga_history WHERE part=1")
	f.History("a", nil, next.Data)
}

func TestOverlongIDIsRefusedAndNotCutShort(t *testing.T) {
	t.Parallel()
	f := open(t, with(testdb.MySQLDSN(t), "sql_mode=%27%27"))
	id := string(storagetest.Noise(256))
	if _, err := f.Store.Write(f.Context(), []storage.Write{storagetest.Creation(id)}); err == nil {
		t.Fatal("an id of 256 bytes was accepted")
	}
	f.History(id[:255])
}

// InnoDB shows a commit to others before it has flushed it, and flushes nothing for a transaction that only reads.
func TestAnswerThatRestsOnAnEarlierCommitWaitsForTheLog(t *testing.T) {
	t.Parallel()
	db := pool(t, testdb.MySQLDSN(t))
	db.SetMaxOpenConns(1)
	f, creation, message := borrow(t, db), storagetest.Creation("a"), storage.Message{ID: "a", Key: "k"}
	change := storagetest.Change(f.Apply(creation))
	f.Apply(change)
	f.Send(message, nil)
	joined := func(call func(*sql.Tx)) func() {
		return func() {
			tx := begin(t, db)
			call(tx)
			must(t, tx.Commit())
		}
	}
	updates := func() (n int) {
		must(t, db.QueryRow("SHOW SESSION STATUS LIKE 'Handler_update'").Scan(new(string), &n))
		return n
	}
	row := f.Row("a")
	for name, repeat := range map[string]func(){
		"creation":        func() { f.Write(creation, storage.Repeated) },
		"append":          func() { f.Write(change, storage.Repeated) },
		"start":           func() { f.Write(storagetest.Creation("a"), storage.Exists) },
		"send":            func() { f.Send(message, nil) },
		"joined creation": joined(func(tx *sql.Tx) { createTx(f, tx, creation, storage.Repeated) }),
		"joined start":    joined(func(tx *sql.Tx) { createTx(f, tx, storagetest.Creation("a"), storage.Exists) }),
		"joined send":     joined(func(tx *sql.Tx) { sendTx(f, tx, message, nil) }),
	} {
		before := updates()
		if repeat(); updates() == before {
			t.Errorf("a repeated %s was acknowledged by a transaction that wrote nothing", name)
		}
		f.Equal("the row after a repeated "+name, f.Row("a"), row)
	}
}

func TestListAndCountMissNoInstanceThatChangesItsStatusMeanwhile(t *testing.T) {
	eachWay(t, func(t *testing.T, dsn string, connect func(string) *storagetest.Fixture) {
		p := newProxy(t, dsn)
		f, worker := connect(p.dsn), connect(dsn)
		in := worker.Start("a", storage.Keep)
		for status, look := range map[storage.Status]func() (int, error){
			storage.Waiting: func() (int, error) {
				found, err := f.Store.List(f.Context(), storage.Filter{}, 10)
				return len(found), err
			},
			storage.RollingBack: func() (int, error) {
				found, err := f.Store.Count(f.Context(), storage.Selection{}, 10)
				return len(found), err
			},
		} {
			stop := p.stopAt(`created_us>=`) // the groups have been found, and are about to be read
			var n int
			done := make(chan error)
			go func() {
				var err error
				n, err = look()
				done <- err
			}()
			<-stop.sprung
			w := storagetest.Change(in)
			w.Status = status
			in = worker.Apply(w)
			stop.pass()
			f.Must(<-done)
			f.Equal("found", n, 1)
		}
	})
}
