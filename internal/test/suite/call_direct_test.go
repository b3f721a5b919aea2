package suite

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// whenIdle runs a test on a tally that waits in its worker's memory, and on one that is parked. It has had no call.
func whenIdle(t *testing.T, test func(t *testing.T, c *tally, w *rig.Worker)) {
	for name, idle := range map[string]time.Duration{"in memory": time.Millisecond, "parked": time.Minute} {
		t.Run(name, func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				c := newTally(r)
				w := r.Worker()
				c.start()
				time.Sleep(idle)
				test(t, c, w)
			})
		})
	}
}

// beforeDirectCall has f decide what becomes of the worker's first write of a direct call.
func beforeDirectCall(r *rig.Rig, w *rig.Worker, f func(write func() ([]storage.Result, error)) ([]storage.Result, error)) {
	var isDone atomic.Bool
	w.Intercept(func(batch []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error) {
		if batch[0].DirectCall != "" && !isDone.Swap(true) {
			r.Note("direct")
			return f(write)
		}
		return write()
	})
}

func TestLocalCallToAnIdleInstanceTakesOneWrite(t *testing.T) {
	whenIdle(t, func(t *testing.T, c *tally, w *rig.Worker) {
		var writes atomic.Int64
		w.Intercept(func(batch []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error) {
			writes.Add(int64(len(batch)))
			return write()
		})
		began := time.Now()
		c.wantReply(w.Client(), "x", "one", "x 1")
		rows, err := c.DB().Get(c.Ctx, []string{"t"})
		if c.Must(err); writes.Load() != 1 || rows[0].InboxSent != 0 || time.Since(began) > 0 {
			t.Errorf("the call took %d writes, %d messages and %s", writes.Load(), rows[0].InboxSent, time.Since(began))
		}
		time.Sleep(time.Millisecond)
		c.wantReply(w.Client(), "step", "two", "step 2") // the worker goes on under the epoch that it has claimed
	})
}

func TestLocalCallComesAfterAMessageThatTheWorkerHasNotSeen(t *testing.T) {
	whenIdle(t, func(_ *testing.T, c *tally, w *rig.Worker) {
		beforeDirectCall(c.Rig, w, func(write func() ([]storage.Result, error)) ([]storage.Result, error) {
			if err := c.outsider().Send(c.Ctx, "t", "Add", "first"); err != nil {
				return nil, err
			}
			return write()
		})
		c.wantReply(w.Client(), "step", "one", "step 2")
		c.WantCalls("direct", "A")
	})
}

func TestLocalCallDoesNotOvertakeATermination(t *testing.T) {
	whenIdle(t, func(_ *testing.T, c *tally, w *rig.Worker) {
		beforeDirectCall(c.Rig, w, func(write func() ([]storage.Result, error)) ([]storage.Result, error) {
			if err := runtime.NewAdmin(c.Store()).Terminate(c.Ctx, "t"); err != nil {
				return nil, err
			}
			return write()
		})
		c.WantError(c.errorOf(w.Client(), "step", "one"), runtime.ErrFinished)
		c.WantCalls("direct")
	})
}

func TestLocalCallRunsOnceAndSoonThoughItsAcknowledgementIsLost(t *testing.T) {
	whenIdle(t, func(t *testing.T, c *tally, w *rig.Worker) {
		beforeDirectCall(c.Rig, w, func(write func() ([]storage.Result, error)) ([]storage.Result, error) {
			_, _ = write()
			return nil, errors.New("the acknowledgement was lost")
		})
		began := time.Now()
		c.wantReply(w.Client(), "step", "one", "step 1")
		if c.WantCalls("direct", "A"); time.Since(began) > time.Second {
			t.Errorf("the call took %s", time.Since(began))
		}
	})
}

func TestLocalRepeatOfAnEarlierRunsCallRunsNothing(t *testing.T) {
	whenIdle(t, func(_ *testing.T, c *tally, w *rig.Worker) {
		c.wantReply(w.Client(), "step", "one", "step 1")
		c.wantReply(w.Client(), "continue", "two", "continue 2")
		for _, idle := range []time.Duration{time.Millisecond, time.Minute} {
			time.Sleep(idle)
			c.wantReply(w.Client(), "step", "one", "step 1")
		}
		c.WantCalls("A")
		c.finish("in++")
	})
}

func TestWorkersThatCallOneInstanceAtOnceAgreeOnEveryReply(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		c := newTally(r)
		clients := []runtime.Client{r.Worker().Client(), r.Worker().Client()}
		c.start()
		const calls = 6
		var (
			callers sync.WaitGroup
			replies [2][]string
		)
		for who, client := range clients {
			callers.Go(func() {
				for i := range calls {
					reply, err := c.ask(client, "x", fmt.Sprint("id", i))
					if replies[who] = append(replies[who], reply); err != nil {
						t.Error(err)
					}
				}
			})
		}
		callers.Wait()
		if want := []string{"x 1", "x 2", "x 3", "x 4", "x 5", "x 6"}; !slices.Equal(replies[0], want) || !slices.Equal(replies[1], want) {
			t.Errorf("the replies are %q", replies)
		}
	})
}
