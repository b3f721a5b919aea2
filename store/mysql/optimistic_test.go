package mysql_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
)

// These tests are about a batch that is sent in one piece, because its store remembers the rows from its last write.

// unaware is a store whose writes are made by another, which hears of nothing else that happens.
type unaware struct {
	storage.Store
	writer storage.Store
}

func (u unaware) Write(ctx context.Context, batch []storage.Write) ([]storage.Result, error) {
	return u.writer.Write(ctx, batch)
}

// Register is how the tests read the time. A writer that had not seen that reading could stamp a row with an earlier one,
// because its estimate of the server's clock is behind by up to a round trip.
func (u unaware) Register(ctx context.Context, owner int64, lease time.Duration) (time.Time, error) {
	return u.writer.Register(ctx, owner, lease)
}

func (u unaware) Close() error { return errors.Join(u.Store.Close(), u.writer.Close()) }

func TestConformanceWhenRememberedRowsGoStale(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	conform(t, pool(t, dsn), func(t *testing.T) *storagetest.Fixture {
		f := open(t, dsn)
		f.Store = unaware{f.Store, open(t, dsn).Store}
		return f
	})
}

func TestEveryChangeByAnotherProcessIsNoticed(t *testing.T) {
	eachWay(t, func(t *testing.T, dsn string, connect func(string) *storagetest.Fixture) {
		f, other := connect(dsn), connect(dsn)
		release := func(id string) { other.Must(other.Store.Release(f.Context(), storagetest.Owner, []string{id})) }
		for _, c := range []struct {
			id     string
			meddle func(id string)
			want   storage.WriteStatus
		}{
			{"claimed anew by its owner", func(id string) {
				release(id)
				_, err := storagetest.ClaimDue(f.Context(), other.Store, storagetest.Owner, []string{storagetest.Workflow}, 1)
				other.Must(err)
			}, storage.Fenced},
			{"released", release, storage.Fenced},
			{"parked", func(id string) {
				w := storagetest.Change(other.Row(id))
				w.Data, w.Hold = nil, storage.Park
				other.Apply(w)
			}, storage.Fenced},
			{"deleted", other.Delete, storage.Fenced},
			{"reused", func(id string) {
				other.Delete(id)
				other.Start(id, storage.Keep)
			}, storage.Fenced},
			{"sent to", func(id string) { other.Send(storage.Message{ID: id}, nil) }, storage.Yielded},
			{"appended to", func(id string) { other.Apply(storagetest.Change(other.Row(id))) }, storage.Repeated},
		} {
			w, bystander := storagetest.Change(f.Start(c.id, storage.Keep)), storagetest.Change(f.Start(c.id+"'s neighbour", storage.Keep))
			w.Final = true
			c.meddle(c.id)
			f.Batch([]storage.Write{w, bystander}, c.want, storage.Applied)
		}
	})
}

func TestParkThatLacksAnAppendOfAnotherProcessIsFenced(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	f, other := open(t, dsn), open(t, dsn)
	w := storagetest.Change(f.Start("a", storage.Keep))
	other.Apply(w)
	w.Data, w.Hold = nil, storage.Park
	f.Write(w, storage.Fenced)
}

func TestBatchThatArrivesAfterItsRepeatChangesNothing(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	p := newProxy(t, dsn)
	f := open(t, p.dsn)
	w := storagetest.Change(f.Start("a", storage.Keep))
	w.Status = storage.Waiting
	stop := p.stopAt(`NOWAIT.*` + commitStatement)
	done := writeUntil(f.Context(), f, stop, w)
	stop.cutClient()
	unknownOutcome(f, <-done)

	next := storagetest.Change(f.Apply(w))
	next.Status = storage.RollingBack
	row := f.Apply(next)
	stop.passAndDropReply()
	<-stop.answered
	other := open(t, dsn)
	other.Equal("the row", other.Row("a"), row)
	other.History("a", storagetest.Creation("a").Data, w.Data, next.Data)
}

func TestWorkerThatFreezesAfterAFailedCheckLosesItsLocks(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	p := newProxy(t, dsn)
	frozen, other := open(t, p.dsn), open(t, dsn)
	frozen.Register(storagetest.Owner, time.Second)
	a, b := storagetest.Change(frozen.Start("a", storage.Keep)), storagetest.Change(frozen.Start("b", storage.Keep))
	other.Delete("b")
	stop := p.stopAt(`ROLLBACK`)
	done := writeUntil(frozen.Context(), frozen, stop, a, b)

	other.Send(storage.Message{ID: "a"}, nil) // returns once the server has freed the row
	stop.pass()
	got := <-done
	frozen.Must(got.err)
	frozen.Equal("the write that failed the check", got.results[1].Status, storage.Fenced)
}

func TestTimesInABatchFollowAServersClockThatJumps(t *testing.T) {
	t.Parallel()
	db := pool(t, testdb.MySQLDSN(t))
	db.SetMaxOpenConns(1)
	f := borrow(t, db)
	f.Start("first", storage.Keep)
	for _, jump := range []time.Duration{0, time.Minute, -time.Minute} {
		now := longAgo.Add(jump)
		exec(t, db, fmt.Sprint("SET timestamp=", now.Unix()))
		f.Equal("Created", f.Start(now.String(), storage.Keep).Created, now)
	}
}

// A large batch is sent before its COMMIT, and so is made again if its connection breaks.
func TestLargeBatchThatLosesItsConnectionIsAppliedOnce(t *testing.T) {
	t.Parallel()
	p := newProxy(t, testdb.MySQLDSN(t))
	f := open(t, p.dsn)
	w := storagetest.Change(f.Start("a", storage.Keep))
	w.Data = storagetest.Noise(300 << 10)
	stop := p.stopAt(`INSERT INTO saga_history`)
	done := writeUntil(f.Context(), f, stop, w)
	stop.passAndDropReply()
	got := <-done
	f.Must(got.err)
	if got.results[0].Status == storage.Blocked { // the server had not yet freed the lost connection's locks
		f.Send(storage.Message{ID: "a"}, nil)
		f.Apply(w)
	}
	f.Equal("Seq", f.Row("a").Seq, int64(2))
	f.History("a", storagetest.Creation("a").Data, w.Data)
}
