package ledger

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/sagagen/saga/runtime"
)

var (
	errLostReply = errors.New("the reply was lost")
	errOutage    = errors.New("the provider is down")
)

// entry is what has really happened under one idempotency key.
type entry struct {
	instance    string
	hasRollback bool
	fails       bool

	hasHappened, hasSucceeded bool // a step that fails has happened too
	isCommitted               bool

	undoKey                 string // empty until a rollback has been called
	isUndone, undoHasFailed bool
	// isTakenOver says that the effect has been shown as skipped, so that no handler may touch it again.
	isTakenOver bool
	// isPardoned says that an operator has forced a restart, and so has vouched for the result.
	isPardoned bool
}

func (e *entry) stands() bool { return e.hasHappened && !e.isUndone }

// ledger is the services that the handlers call. It complains of what a service could see to be wrong.
type ledger struct {
	mu      sync.Mutex
	rng     *rand.Rand
	began   time.Time
	entries map[string]*entry
	calls   map[int]int // how many keys each node has been called with
	// outage is the chance, in percent, that a rollback's attempt fails.
	outage int
	// terminated has the instances whose histories have been seen to have a termination.
	terminated map[string]bool
	// vouchedFor has the instances that may go on from a descendant's result which was undone: an operator has forced that, or has
	// thrown away the history that linked the two while the instance was running.
	vouchedFor map[string]bool
	// undoCalls has the key of the effect for each attempt at a rollback, and forwardCalls counts the other attempts.
	undoCalls    []string
	forwardCalls int

	trace, complaints []string
}

func newLedger(seed uint64) *ledger {
	l := &ledger{rng: rand.New(rand.NewPCG(seed, 2)), began: time.Now()}
	l.entries, l.calls, l.terminated = map[string]*entry{}, map[int]int{}, map[string]bool{}
	l.vouchedFor = map[string]bool{}
	l.outage = pick(l.rng, 0, 30, 60)
	return l
}

// locked calls f with the lock, which all methods but do and undo need.
func (l *ledger) locked(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

func (l *ledger) entry(key string) *entry {
	if l.entries[key] == nil {
		l.entries[key] = new(entry)
	}
	return l.entries[key]
}

func (l *ledger) note(format string, args ...any) {
	l.trace = append(l.trace, fmt.Sprintf("%8s ", time.Since(l.began).Round(time.Millisecond))+fmt.Sprintf(format, args...))
}

func (l *ledger) complain(format string, args ...any) {
	if complaint := fmt.Sprintf(format, args...); !slices.Contains(l.complaints, complaint) {
		l.complaints = append(l.complaints, complaint)
		l.note("WRONG: %s", complaint)
	}
}

// do has its effect at once, and answers later.
func (l *ledger) do(ctx context.Context, n *node, req request) (key string, err error) {
	info := runtime.Step(ctx)
	var e *entry
	l.locked(func() {
		if e = l.entry(info.IdempotencyKey); !e.hasHappened {
			l.calls[n.id]++
			e.instance, e.hasRollback, e.hasHappened, e.fails = info.InstanceID, n.hasRollback, true, l.calls[n.id] <= n.failures
		}
		l.forwardCalls++
		l.note("%s calls %s %d as %s (node %d, fails: %t)", info.InstanceID, info.Name, info.Count, info.IdempotencyKey, n.id, e.fails)
		if l.terminated[info.InstanceID] {
			l.complain("%s has run a step after its termination", info.InstanceID)
		}
		for _, key := range append(req.Relies, info.IdempotencyKey) {
			if used := l.entry(key); used.undoKey != "" && !used.isPardoned && (used.instance == info.InstanceID || !l.vouchedFor[info.InstanceID]) {
				l.complain("%s goes on from %s, whose rollback has run", info.InstanceID, key)
			}
		}
		for _, key := range req.Committed {
			l.entry(key).isCommitted = true
		}
	})
	if err = take(ctx, n.takes); err == nil && e.fails {
		err = errLostReply
	}
	l.locked(func() { e.hasSucceeded = e.hasSucceeded || err == nil })
	return info.IdempotencyKey, err
}

// undo fails during an outage, and has then sometimes had its effect all the same.
func (l *ledger) undo(ctx context.Context, keys ...string) (err error) {
	info := runtime.Step(ctx)
	var takes time.Duration
	l.locked(func() {
		if takes = pick[time.Duration](l.rng, 0, 50, 230) * time.Millisecond; l.rng.IntN(100) < l.outage {
			err = pick(l.rng, errOutage, errOutage, errLostReply)
		}
		l.note("%s undoes %s: %v", info.InstanceID, keys, err)
		for _, key := range keys {
			e := l.entry(key)
			switch {
			case e.undoKey != "" && e.undoKey != info.IdempotencyKey && !e.isPardoned:
				l.complain("%s is undone under two keys", key)
			case e.isCommitted:
				l.complain("%s is undone though it was committed", key)
			case e.isTakenOver:
				l.complain("%s is undone though an operator has taken it over", key)
			}
			e.undoKey, e.isUndone, l.undoCalls = info.IdempotencyKey, e.isUndone || !errors.Is(err, errOutage), append(l.undoCalls, key)
		}
	})
	err = errors.Join(take(ctx, takes), err)
	l.locked(func() {
		for _, key := range keys {
			l.entry(key).undoHasFailed = l.entry(key).undoHasFailed || err != nil
		}
	})
	return err
}

func take(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
