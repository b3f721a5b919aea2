package hub_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/memory"
	"github.com/sagagen/saga/internal/storage/storagetest"
)

const commitTime = 10 * time.Millisecond

var errPoison = errors.New("poison")

// slowStore is the memory store with commits that take time. It fails any batch with an id that begins with "poison", and
// finds the row "locked" locked for its first second.
type slowStore struct {
	storage.Store
	opened time.Time

	mu      sync.Mutex
	batches []int
	calls   []string // the ids in each call, after "write" or "send"
}

func (s *slowStore) Write(ctx context.Context, batch []storage.Write) ([]storage.Result, error) {
	s.mu.Lock()
	s.batches = append(s.batches, len(batch))
	s.calls = append(s.calls, "write"+idsOf(batch, func(w storage.Write) string { return w.ID }))
	s.mu.Unlock()
	time.Sleep(commitTime)
	if slices.ContainsFunc(batch, func(w storage.Write) bool { return strings.HasPrefix(w.ID, "poison") }) {
		return nil, errPoison
	}
	var results []storage.Result
	for _, w := range batch {
		if w.ID == "locked" && time.Since(s.opened) < time.Second {
			results = append(results, storage.Result{Status: storage.Blocked})
			continue
		}
		one, err := s.Store.Write(ctx, []storage.Write{w})
		if err != nil {
			return nil, err
		}
		results = append(results, one...)
	}
	return results, nil
}

func (s *slowStore) Send(ctx context.Context, batch []storage.Message) ([]error, error) {
	ids := idsOf(batch, func(m storage.Message) string { return m.ID })
	s.mu.Lock()
	s.calls = append(s.calls, "send"+ids)
	s.mu.Unlock()
	time.Sleep(commitTime)
	if strings.Contains(ids, "poison") {
		return nil, errPoison
	}
	var refusals []error
	for _, m := range batch {
		if m.ID == "locked" && time.Since(s.opened) < time.Second {
			refusals = append(refusals, storage.ErrLocked)
		} else {
			refusals = append(refusals, storagetest.SendOne(ctx, s.Store, m))
		}
	}
	return refusals, nil
}

func idsOf[T any](batch []T, id func(T) string) (ids string) {
	for _, item := range batch {
		ids += " " + id(item)
	}
	return ids
}

type commitTest struct {
	*storagetest.Fixture
	slow   *slowStore
	shared *hub.Hub
}

func withSlowStore(t *testing.T, test func(c commitTest)) {
	synctest.Test(t, func(t *testing.T) {
		slow := &slowStore{Store: memory.New(), opened: time.Now()}
		test(commitTest{&storagetest.Fixture{TB: t, Store: slow.Store}, slow, hub.Open(hub.NewLocalHandle(slow))})
	})
}

type committed struct {
	outcome storage.WriteStatus
	err     error
	after   time.Duration
}

// start begins a commit, and returns when it waits.
func (c commitTest) start(ctx context.Context, w storage.Write) <-chan committed {
	done := make(chan committed, 1)
	go func() {
		result, err := c.shared.Commit(ctx, w)
		done <- committed{result.Status, err, time.Since(c.slow.opened)}
	}()
	synctest.Wait()
	return done
}

func (c commitTest) create(id string) <-chan committed {
	return c.start(c.Context(), storagetest.Creation(id))
}

// occupyFlushers makes the writes that follow wait together.
func (c commitTest) occupyFlushers() {
	c.create("first")
	c.create("second")
}

func TestLoneWriteWaitsOnlyForItsCommit(t *testing.T) {
	withSlowStore(t, func(c commitTest) {
		c.Equal("commit", <-c.create("a"), committed{storage.Applied, nil, commitTime})
	})
}

func TestWaitingWritesShareACommitAndKeepTheirOwnResults(t *testing.T) {
	withSlowStore(t, func(c commitTest) {
		c.Start("taken", storage.Keep)
		c.occupyFlushers()
		a, taken, b := c.create("a"), c.create("taken"), c.create("b")
		time.Sleep(time.Second)
		c.Equal("outcomes", []storage.WriteStatus{(<-a).outcome, (<-taken).outcome, (<-b).outcome},
			[]storage.WriteStatus{storage.Applied, storage.Exists, storage.Applied})
		c.Equal("batches", c.slow.batches, []int{1, 1, 3})
	})
}

func TestBatchesAreBoundedInLengthAndSize(t *testing.T) {
	for size, want := range map[int][]int{1: {1, 1, 88, 512}, 1 << 20: {1, 1, 4, 8}} {
		withSlowStore(t, func(c commitTest) {
			c.occupyFlushers()
			for i := range want[2] + want[3] {
				w := storagetest.Creation(fmt.Sprint(i))
				w.Data = make([]byte, size)
				c.start(c.Context(), w)
			}
			time.Sleep(time.Second)
			synctest.Wait()
			c.Equal("batches", slices.Sorted(slices.Values(c.slow.batches)), want)
		})
	}
}

func TestWriteThatFailsItsBatchFailsAlone(t *testing.T) {
	withSlowStore(t, func(c commitTest) {
		c.occupyFlushers()
		a, poison, b, d := c.create("a"), c.create("poison"), c.create("b"), c.create("d")
		c.Equal("error", (<-poison).err, errPoison)
		for _, other := range []committed{<-a, <-b, <-d} {
			c.Equal("outcome", other.outcome, storage.Applied)
		}
	})
}

func TestBlockedWriteIsTriedAgainAndHoldsUpNoOther(t *testing.T) {
	withSlowStore(t, func(c commitTest) {
		c.occupyFlushers()
		locked, other := c.create("locked"), c.create("other")
		c.Equal("the other", <-other, committed{storage.Applied, nil, 2 * commitTime})
		got := <-locked
		if got.outcome != storage.Applied || got.after < time.Second || len(c.slow.batches) > 20 {
			t.Errorf("got %+v after %d batches", got, len(c.slow.batches))
		}
	})
}

func TestWriteIsDroppedIfItsCallerLeavesBeforeItIsSent(t *testing.T) {
	withSlowStore(t, func(c commitTest) {
		c.occupyFlushers()
		ctx, cancel := context.WithCancel(c.Context())
		abandoned, kept := c.start(ctx, storagetest.Creation("abandoned")), c.create("kept")
		cancel()
		c.Equal("commit", <-abandoned, committed{err: context.Canceled})
		c.Equal("outcome", (<-kept).outcome, storage.Applied)
		c.History("abandoned")
	})
}

func TestWorkersAreSignalledWhenAWriteLeavesThemWork(t *testing.T) {
	withSlowStore(t, func(c commitTest) {
		signals := make(chan struct{}, 1)
		stop := c.shared.Watch(signals)
		for i, test := range []struct {
			hold         storage.Hold
			unseen, want bool
		}{
			{storage.Keep, false, false}, {storage.Park, false, false}, {storage.Retire, false, false},
			{storage.Enqueue, false, true}, {storage.ParkUntil, false, true}, {storage.Park, true, true}, {storage.Retire, true, true},
		} {
			w := storagetest.Change(c.Start(fmt.Sprint(i), storage.Keep))
			if w.Hold = test.hold; test.unseen {
				c.Send(storage.Message{ID: w.ID}, nil)
			}
			<-c.start(c.Context(), w)
			synctest.Wait()
			c.Equal(fmt.Sprintf("signalled after %+v", test), len(signals) == 1, test.want)
			if test.want {
				<-signals
			}
		}
		c.Must(c.shared.Post(c.Context(), storage.Message{ID: "0"}))
		<-signals
		stop()
		c.shared.Signal()
		c.Equal("signals after stop", len(signals), 0)
	})
}

func TestOffersRecallsAndReferralsWakeTheWorkersOfAllProcesses(t *testing.T) {
	withSlowStore(t, func(c commitTest) {
		signals, wakeUps := make(chan struct{}, 1), make(chan struct{}, 1)
		defer c.shared.Watch(signals)()
		c.shared.WakeOthersWith(func() { wakeUps <- struct{}{} })
		offers := []storage.Offer{storagetest.NewOffer(1)}
		for name, change := range map[string]func(*storage.Write){
			"offer":          func(w *storage.Write) { w.Offers = offers },
			"offer and park": func(w *storage.Write) { w.Offers, w.Hold = offers, storage.Park },
			"recall":         func(w *storage.Write) { w.Recalls = []storage.Recall{{Key: 1, Kind: storage.Interrupt}} },
			"referral":       func(w *storage.Write) { w.Hold, w.Lane = storage.Refer, storage.ReferredTo(storagetest.Rival) },
		} {
			w := storagetest.Change(c.Start(name, storage.Keep))
			change(&w)
			<-c.start(c.Context(), w)
			synctest.Wait()
			c.Equal("signals and wake-ups after "+name, []int{len(signals), len(wakeUps)}, []int{1, 1})
			<-signals
			<-wakeUps
		}
	})
}

func TestBatchIsNotTriedWriteByWriteWhenTheStoreIsDown(t *testing.T) {
	withSlowStore(t, func(c commitTest) {
		c.occupyFlushers()
		var commits []<-chan committed
		for i := range 64 {
			commits = append(commits, c.create(fmt.Sprint("poison", i)))
		}
		for _, done := range commits {
			c.Equal("error", (<-done).err, errPoison)
		}
		c.Equal("batches", c.slow.batches, []int{1, 1, 64, 32, 16, 8, 4, 2, 1, 1})
	})
}
