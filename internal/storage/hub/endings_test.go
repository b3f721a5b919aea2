package hub_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/memory"
	"github.com/sagagen/saga/internal/storage/storagetest"
)

// watchedStore is the memory store with a count of the calls to Progress, which can be made to fail.
type watchedStore struct {
	storage.Store
	queries atomic.Int64
	down    atomic.Bool
}

func (s *watchedStore) Progress(ctx context.Context, ids []string) ([]storage.Progress, error) {
	if s.queries.Add(1); s.down.Load() {
		return nil, errors.New("the database is down")
	}
	return s.Store.Progress(ctx, ids)
}

// endingsTest has a Fixture that plays another process.
type endingsTest struct {
	*storagetest.Fixture
	watched *watchedStore
	shared  *hub.Hub
}

func withEndings(t *testing.T, wrap func(storage.Store) *hub.Handle, test func(e endingsTest)) {
	synctest.Test(t, func(t *testing.T) {
		watched := &watchedStore{Store: memory.New()}
		test(endingsTest{&storagetest.Fixture{TB: t, Store: watched.Store}, watched, hub.Open(wrap(watched))})
		time.Sleep(time.Second) // the bubble fails if the poller outlives this
	})
}

func (e endingsTest) end(id string) {
	w := storagetest.Change(e.Row(id))
	w.Status, w.Hold = storage.Complete, storage.Retire
	e.Apply(w)
}

func (e endingsTest) await(id string) <-chan hub.News {
	c, _ := e.shared.Await(id)
	return c
}

// woken returns how many of the waiters have been woken a second later.
func woken(waiters ...<-chan hub.News) (n int) {
	time.Sleep(time.Second)
	synctest.Wait()
	for _, c := range waiters {
		n += len(c)
	}
	return n
}

func TestResidentInstanceIsAnnouncedWithNoQuery(t *testing.T) {
	withEndings(t, hub.NewHandle, func(e endingsTest) {
		leave := e.shared.Reside("a")
		first := e.await("a")
		second := e.await("a")
		e.Equal("woken", woken(first, second), 0)
		ending := new(history.Ending)
		e.shared.AnnounceEnding("a", ending, e.shared.Arrivals())
		leave()
		e.Equal("both have the ending", (<-first).Ending == ending && (<-second).Ending == ending, true)
		e.Equal("queries", e.watched.queries.Load(), int64(0))
	})
}

func TestOneSlowingQueryServesAllWhoWaitForOtherProcesses(t *testing.T) {
	withEndings(t, hub.NewHandle, func(e endingsTest) {
		var waiters []<-chan hub.News
		for i := range 100 {
			waiters = append(waiters, e.await(e.Start(fmt.Sprint(i), storage.Keep).ID))
		}
		e.Equal("woken", woken(waiters...), 0)
		before := e.watched.queries.Load()
		e.end("0")
		e.Delete("1")
		e.Equal("woken", []int{woken(waiters[:2]...), woken(waiters[2:]...)}, []int{2, 0})
		e.Equal("queries in two seconds", e.watched.queries.Load()-before, int64(10))
		e.Must(e.Store.Close())
		e.Equal("woken by the store's closing", woken(waiters...), 100)
	})
}

func TestPollingEndsWithTheLastWaiter(t *testing.T) {
	withEndings(t, hub.NewHandle, func(e endingsTest) {
		c, stop := e.shared.Await(e.Start("a", storage.Keep).ID)
		e.Equal("woken", woken(c), 0)
		stop()
		before := e.watched.queries.Load()
		e.end("a")
		e.Equal("woken", woken(c), 0)
		e.Equal("queries", e.watched.queries.Load(), before)
	})
}

func TestFailingQueryWakesNobodyAndIsTriedAgain(t *testing.T) {
	withEndings(t, hub.NewHandle, func(e endingsTest) {
		e.end(e.Start("a", storage.Keep).ID)
		e.watched.down.Store(true)
		c := e.await("a")
		e.Equal("woken while the database is down", woken(c), 0)
		e.watched.down.Store(false)
		e.Equal("woken", woken(c), 1)
	})
}

func TestEndingIsFoundAfterTheWorkerLetGoWithoutKnowingIt(t *testing.T) {
	for _, wrap := range []func(storage.Store) *hub.Handle{hub.NewHandle, hub.NewLocalHandle} {
		withEndings(t, wrap, func(e endingsTest) {
			leave := e.shared.Reside(e.Start("a", storage.Keep).ID)
			c := e.await("a")
			e.end("a")
			leave()
			e.Equal("woken", woken(c), 1)
		})
	}
}

func TestLocalHandleLooksOnceAndHearsATermination(t *testing.T) {
	withEndings(t, hub.NewLocalHandle, func(e endingsTest) {
		c := e.await(e.Start("a", storage.Park).ID)
		e.Equal("woken", woken(c), 0)
		e.Must(e.shared.Post(e.Context(), storage.Message{ID: "a", Status: storage.Terminated}))
		e.Equal("woken", woken(c), 1)
		e.Equal("queries", e.watched.queries.Load(), int64(1))
	})
}

// laggingStore answers Progress with what it read a second ago.
type laggingStore struct{ storage.Store }

func (s laggingStore) Progress(ctx context.Context, ids []string) ([]storage.Progress, error) {
	defer time.Sleep(time.Second)
	return s.Store.Progress(ctx, ids)
}

func TestWaiterIsNotGivenTheAnswerToAQueryThatBeganBeforeItCame(t *testing.T) {
	slow := func(s storage.Store) *hub.Handle { return hub.NewHandle(laggingStore{s}) }
	withEndings(t, slow, func(e endingsTest) {
		e.Start("a", storage.Keep)
		e.end("a")
		early := e.await("a")
		time.Sleep(time.Second / 2)
		again := storagetest.Change(e.Row("a"))
		again.NewRun, again.Status, again.Hold = true, storage.Queued, storage.Enqueue
		e.Apply(again)
		late := e.await("a")
		e.Equal("woken early and late", []int{woken(early), woken(late)}, []int{1, 0})
		e.end("a")
		<-late
	})
}
