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
)

func (s *watchedStore) Replies(ctx context.Context, calls []storage.Call) ([]storage.CallProgress, error) {
	if s.queries.Add(1); s.down.Load() {
		return nil, errors.New("the database is down")
	}
	return s.Store.Replies(ctx, calls)
}

// call sends the instance "a" a call, and waits for the answer in the background.
func (e endingsTest) call(ctx context.Context, name string, isNew bool) *atomic.Pointer[hub.Answer] {
	caller := e.shared.ExpectReply(storage.Call{ID: "a", Key: storage.CallKey(name)}, isNew)
	e.Call("a", name)
	answer := new(atomic.Pointer[hub.Answer])
	go func() {
		defer caller.Close()
		answer.Store(new(caller.Wait(ctx)))
	}()
	return answer
}

func (e endingsTest) wantStored(answer *atomic.Pointer[hub.Answer], reply string) {
	e.Helper()
	time.Sleep(time.Second)
	e.Equal("answer", answer.Load(), &hub.Answer{Stored: storage.CallProgress{State: storage.Replied, Reply: []byte(reply)}})
}

func TestNewCallToAResidentInstanceCostsNoQuery(t *testing.T) {
	withEndings(t, hub.NewHandle, func(e endingsTest) {
		e.Start("a", storage.Keep)
		e.shared.Reside("a")
		answer := e.call(e.Context(), "k", true)
		time.Sleep(time.Minute)
		reply := history.Reply{Call: storage.CallKey("k"), Name: "Add"}
		e.shared.AnnounceReplies("a", []history.Reply{{Call: storage.CallKey("other")}, reply})
		synctest.Wait()
		e.Equal("answer", answer.Load(), &hub.Answer{Reply: &reply})
		e.Equal("queries", e.watched.queries.Load(), int64(0))
	})
}

func TestCallThatMayBeARepeatIsLookedUpOnce(t *testing.T) {
	for _, wrap := range []func(storage.Store) *hub.Handle{hub.NewHandle, hub.NewLocalHandle} {
		withEndings(t, wrap, func(e endingsTest) {
			e.Start("a", storage.Keep)
			e.shared.Reside("a")
			e.Call("a", "old")
			e.Reply("a", "old", []byte("yes"))
			e.wantStored(e.call(e.Context(), "old", false), "yes")
			e.call(e.Context(), "new", false)
			time.Sleep(time.Minute)
			e.Equal("queries", e.watched.queries.Load(), int64(2))
		})
	}
}

func TestReplyIsFoundThoughTheInstanceComesAndGoes(t *testing.T) {
	withEndings(t, hub.NewHandle, func(e endingsTest) {
		e.Start("a", storage.Keep)
		before := e.call(e.Context(), "before", true)
		time.Sleep(time.Minute)
		e.Reply("a", "before", []byte("before it came"))
		leave := e.shared.Reside("a")
		e.wantStored(before, "before it came")

		after := e.call(e.Context(), "after", true)
		synctest.Wait()
		leave()
		time.Sleep(time.Minute)
		e.Reply("a", "after", []byte("after it left"))
		e.wantStored(after, "after it left")
	})
}

func TestCallersShareOneQueryWhichSlowsDownAndEndsWithThem(t *testing.T) {
	withEndings(t, hub.NewHandle, func(e endingsTest) {
		e.Start("a", storage.Keep)
		ctx, giveUp := context.WithCancel(e.Context())
		for i := range 100 {
			e.call(ctx, fmt.Sprint(i%50), true)
		}
		time.Sleep(time.Minute)
		if n := e.watched.queries.Load(); n > 360 {
			t.Errorf("%d queries in a minute", n)
		}

		quick := e.call(ctx, "quick", true)
		time.Sleep(15 * time.Millisecond)
		e.Reply("a", "quick", []byte("yes"))
		time.Sleep(3 * time.Millisecond)
		if quick.Load() == nil {
			t.Error("a new call was polled for as slowly as the old ones")
		}

		giveUp()
		synctest.Wait()
		queries := e.watched.queries.Load()
		time.Sleep(time.Minute)
		e.Equal("queries", e.watched.queries.Load(), queries)
		e.Equal("instances with callers", e.shared.AwaitedByCallers(), 0)
	})
}

func TestCallerOutwaitsAnOutageButNotAClosedStore(t *testing.T) {
	for _, wrap := range []func(storage.Store) *hub.Handle{hub.NewHandle, hub.NewLocalHandle} {
		withEndings(t, wrap, func(e endingsTest) {
			e.Start("a", storage.Keep)
			e.Call("a", "k")
			e.Reply("a", "k", []byte("yes"))
			e.watched.down.Store(true)
			answer := e.call(e.Context(), "k", false)
			time.Sleep(time.Minute)
			e.watched.down.Store(false)
			e.wantStored(answer, "yes")

			e.watched.down.Store(true)
			answer = e.call(e.Context(), "unanswered", false)
			e.Must(e.Store.Close())
			e.watched.down.Store(false)
			time.Sleep(time.Second)
			e.Equal("answer", answer.Load(), &hub.Answer{Err: storage.ErrClosed})
		})
	}
}
