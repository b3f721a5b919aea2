package suite

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// converse makes a call of every kind, and returns their outcomes.
func (c *tally) converse(client runtime.Client) string {
	var outcomes []string
	for _, in := range []string{"step", "fail", "continue", "last"} {
		reply, err := c.ask(client, in, in)
		if failed, ok := errors.AsType[*runtime.CallError](err); ok {
			reply = "failed in " + failed.Call
		} else if err != nil {
			reply = err.Error()
		}
		outcomes = append(outcomes, reply)
	}
	return strings.Join(outcomes, ", ")
}

const conversation = "step 1, failed in Add, continue 2, last 3"

// crashAt holds the conversation with a worker that is killed at its nth append, which may land first. It reports false if the
// conversation has fewer appends.
func (c *tally) crashAt(n int64, lands, isRemote bool) (hasCrashed bool) {
	var (
		appends  atomic.Int64
		outcomes atomic.Value
	)
	quick := runtime.WithPollInterval(2 * time.Millisecond)
	c.start()
	w := c.InterceptedWorker(func(batch []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error) {
		if appends.Load() < n && (len(batch[0].Data) == 0 || appends.Load()+1 < n) {
			appends.Add(int64(min(len(batch[0].Data), 1)))
			return write()
		}
		if appends.Load() < n && lands {
			_, _ = write()
		}
		appends.Store(n)
		c.Note("cut off")
		return nil, errors.New("the network is down")
	}, quick)
	client := w.Client()
	if isRemote {
		client = c.outsider()
	}
	go func() {
		outcomes.Store(c.converse(client))
		c.Note("done")
	}()
	c.Until("the crash", func() bool { return appends.Load() == n || outcomes.Load() != nil })
	hasCrashed = appends.Load() == n
	w.Crash()

	successor := c.Worker(quick)
	defer successor.Stop()
	c.Until("the caller to finish", func() bool { return outcomes.Load() != nil })
	// A caller in the worker's process has died with it, and only its repeats count.
	if got := outcomes.Load(); isRemote && got != conversation {
		c.T.Errorf("with a crash at append %d the outcomes are %q", n, got)
	}
	if got := c.converse(c.Client()); got != conversation {
		c.T.Errorf("after a crash at append %d the repeats got %q", n, got)
	}
	c.finish("in+++")
	c.Must(c.Admin().Delete(c.Ctx, "t"))
	return hasCrashed
}

func TestCallIsAnsweredOnceThoughItsWorkerCrashesAtAnyCommit(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		if r.Source != "" && r.Forgetful {
			t.Skip("a crash evicts the instance anyway")
		}
		c, n := newTally(r), int64(1)
		for ; c.crashAt(n, true, n%2 == 0); n++ {
			// In memory, where they cost little, the other combinations are tried too.
			if r.Source == "" {
				c.crashAt(n, true, n%2 == 1)
				c.crashAt(n, false, true)
				c.crashAt(n, false, false)
			}
		}
		if n < 7 {
			t.Errorf("the conversation had only %d appends", n-1)
		}
	})
}

func TestCallIsAnsweredOnceThoughEveryAcknowledgementIsLost(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		c := newTally(r)
		c.start()
		r.InterceptedWorker(func(batch []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error) {
			results, err := write()
			if err == nil && results[0].Status == storage.Applied && len(batch[0].Replies) > 0 {
				return nil, errors.New("the acknowledgement was lost")
			}
			return results, err
		})
		if got := c.converse(r.Client()); got != conversation {
			t.Errorf("the outcomes are %q", got)
		}
		c.finish("in+++")
		r.WantCalls("A", "A", "undo A")
	})
}

// The caller's own worker has the instance, so the caller does not poll. It must begin to when that worker gives up.
func TestCallerFindsTheReplyThatAnotherWorkerWrites(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		c := newTally(r)
		quick := c.a.Do
		c.a.WaitsAt(r.Gate())
		first := r.Worker()
		c.start()
		outcome := c.begin(first.Client(), "step", "one")
		r.AwaitCall("A", 1)
		first.Stop()
		c.a.Do = quick
		r.Worker()
		if reply, err := outcome(); reply != "step 1" || err != nil {
			t.Errorf("the reply is %q, %v", reply, err)
		}
	})
}
