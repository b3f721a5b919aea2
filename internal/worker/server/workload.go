package server

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/worker/executor"
)

const (
	maxClaim      = 256
	maxClaimBytes = 32 << 20
	// paceAhead is for how much of a step's rate attempts are claimed before their turns.
	paceAhead = 100 * time.Millisecond
)

// workload is the attempts that a server has. It keeps the server from claiming what would only wait for the worker's limits, since
// another worker might be idle.
type workload struct {
	limits   executor.Config
	maxBytes int
	wakeUp   chan<- struct{}

	mu           sync.Mutex
	jobs         map[offerName]*job
	steps        map[string]*stepLoad // by the handler's present name, for those that have a limit
	slots, bytes int
	wantsRoom    bool          // the server has left an attempt on its queue for want of room
	none         chan struct{} // closed when the last job ends, once someone waits for that
}

type offerName struct {
	instance string
	key      int64
}

// stepLoad counts the jobs at one step's limit.
type stepLoad struct{ held, unbegun int }

// wish is a route that has an attempt due, with the present name of its handler.
type wish struct {
	storage.RouteHead
	name string
}

func newWorkload(limits executor.Config, maxBytes int, wakeUp chan<- struct{}) *workload {
	w := &workload{limits: limits, maxBytes: maxBytes, wakeUp: wakeUp, jobs: map[offerName]*job{}, steps: map[string]*stepLoad{}}
	for name := range limits.StepLimits {
		w.steps[name] = new(stepLoad)
	}
	return w
}

func (w *workload) isFull() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wantsRoom = w.slots >= w.limits.MaxAttempts || w.bytes >= w.maxBytes
	return w.wantsRoom
}

// plan returns the claim that fills the room, with no holder. Rollbacks come first, and then whatever has waited longest.
func (w *workload) plan(wishes []wish) storage.OfferClaim {
	w.mu.Lock()
	defer w.mu.Unlock()
	slices.SortFunc(wishes, func(a, b wish) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), a.Due.Compare(b.Due), cmp.Compare(a.Handler, b.Handler),
			cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Version, b.Version))
	})
	claim := storage.OfferClaim{Limit: min(w.limits.MaxAttempts-w.slots, maxClaim), Bytes: min(w.maxBytes-w.bytes, maxClaimBytes)}
	var promised []string // a limit that several routes share goes to the first
	for _, wish := range wishes {
		room := claim.Limit
		if w.steps[wish.name] != nil {
			if w.wantsRoom = true; slices.Contains(promised, wish.name) {
				continue
			}
			room, promised = min(room, w.roomAt(wish.name)), append(promised, wish.name)
		}
		if room > 0 {
			claim.Shares = append(claim.Shares, storage.OfferShare{Route: wish.Route, Limit: room})
		}
	}
	return claim
}

func rank(w wish) int {
	if w.Undo {
		return 0
	}
	return 1
}

// roomAt returns how many more attempts are worth having at a step's limit.
func (w *workload) roomAt(name string) int {
	limit, load, room := w.limits.StepLimits[name], w.steps[name], maxClaim
	if limit.Concurrency > 0 {
		room = limit.Concurrency - load.held
	}
	if limit.Pace > 0 {
		room = min(room, 1+int(paceAhead/limit.Pace)-load.unbegun)
	}
	return room
}

// change makes a change to the counts, and wakes the server if it has been waiting for room.
func (w *workload) change(j *job, f func(*stepLoad)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f(cmp.Or(w.steps[j.Name], new(stepLoad)))
	if w.wantsRoom {
		select {
		case w.wakeUp <- struct{}{}:
		default:
		}
	}
}

func (w *workload) add(j *job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.jobs[j.name()], w.slots, w.bytes = j, w.slots+1, w.bytes+j.size
	if load := w.steps[j.Name]; load != nil {
		load.held++
		load.unbegun++
	}
}

// leaveLine is for a job that begins, or never will.
func (w *workload) leaveLine(j *job) { w.change(j, func(load *stepLoad) { load.unbegun-- }) }

// freeSlot is for a job whose offer has ended, though its body may be running. That still counts against its step's limit.
func (w *workload) freeSlot(j *job) {
	w.change(j, func(*stepLoad) {
		delete(w.jobs, j.name())
		if w.slots--; w.slots == 0 && w.none != nil {
			close(w.none)
			w.none = nil
		}
	})
}

// remove follows freeSlot.
func (w *workload) remove(j *job) {
	w.change(j, func(load *stepLoad) {
		load.held--
		w.bytes -= j.size
	})
}

func (w *workload) size() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.slots
}

func (w *workload) snapshot() map[offerName]*job {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.jobs)
}

// awaitNone returns when no job has a slot, or ctx has ended.
func (w *workload) awaitNone(ctx context.Context) {
	w.mu.Lock()
	if w.slots == 0 {
		w.mu.Unlock()
		return
	}
	none := make(chan struct{})
	w.none = none
	w.mu.Unlock()
	select {
	case <-none:
	case <-ctx.Done():
	}
}
