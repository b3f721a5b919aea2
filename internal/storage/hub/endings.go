package hub

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

const (
	// Polling for results starts fast, since most sagas are short, and slows down while no new waiter arrives.
	minEndingPoll = 2 * time.Millisecond
	maxEndingPoll = 200 * time.Millisecond
	// After a query the poller rests restFactor times as long as the query took. A poll for many instances would
	// otherwise take the database's time from the very workers that it waits for.
	restFactor = 4
)

// endings tells those who wait for instances when they end. An instance that a worker in this process has in memory is
// called resident, and that worker announces its ending. One goroutine polls the store for all the others.
type endings struct {
	rows   storage.Instances
	remote bool // see Hub.Remote
	// onNews is called, without the lock, when an instance has left a worker, or may have ended or been deleted.
	onNews func(id string)

	mu       sync.Mutex
	waiters  map[string]map[chan News]uint64 // by id, each with the value that arrivals had before it came
	arrivals uint64                          // how many waiters have come
	resident map[string]int                  // by id: the calls of Reside that have not left
	polling  bool
	hurry    chan struct{} // tells the poller that it has a new instance to ask about
}

func newEndings(rows storage.Instances, remote bool) *endings {
	return &endings{rows: rows, remote: remote, waiters: map[string]map[chan News]uint64{}, resident: map[string]int{}}
}

// News says that an instance may have ended or been deleted. If both fields are nil, the waiter must ask the store.
type News struct {
	Ending   *history.Ending   // from a worker in this process
	Progress *storage.Progress // from the store
}

// Await returns a channel that receives once, when there is news of the instance. An instance that had ended before the
// call is news too.
func (e *endings) Await(id string) (c <-chan News, stop func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.waiters[id] == nil {
		e.waiters[id] = map[chan News]uint64{}
	}
	waiter := make(chan News, 1)
	e.waiters[id][waiter] = e.arrivals
	e.arrivals++
	if e.resident[id] == 0 {
		e.pollSoon()
	}
	return waiter, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.waiters[id], waiter)
		if len(e.waiters[id]) == 0 {
			delete(e.waiters, id)
		}
	}
}

// Announce wakes those who wait for an instance, and has them ask the store.
func (e *endings) Announce(id string) {
	e.tellEarlier(id, News{}, math.MaxUint64)
	e.onNews(id)
}

// Arrivals returns how many waiters have come so far, for AnnounceEnding.
func (e *endings) Arrivals() uint64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.arrivals
}

// AnnounceEnding is Announce for a worker that has committed an ending, or knows of one. arrivals is from before that write.
func (e *endings) AnnounceEnding(id string, ending *history.Ending, arrivals uint64) {
	e.tellEarlier(id, News{Ending: ending}, arrivals)
	e.Announce(id)
}

// tellEarlier tells only the waiters that were among so many arrivals. One that came after a query or a write had begun may have
// just started a new run of the instance, and must not be given the end of the old one.
func (e *endings) tellEarlier(id string, news News, arrivals uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for waiter, arrival := range e.waiters[id] {
		if arrival < arrivals {
			waiter <- news
			delete(e.waiters[id], waiter)
		}
	}
	if len(e.waiters[id]) == 0 {
		delete(e.waiters, id)
	}
}

// Reside records that a worker in this process has an unfinished instance, so that nobody need ask the store about it.
// The worker calls leave once: when it has announced the ending, or when it lets go of the instance.
func (e *endings) Reside(id string) (leave func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.resident[id]++
	return func() {
		e.mu.Lock()
		e.resident[id]--
		if e.resident[id] == 0 {
			delete(e.resident, id)
		}
		if len(e.waiters[id]) > 0 {
			e.pollSoon()
		}
		e.mu.Unlock()
		e.onNews(id)
	}
}

func (e *endings) isResident(id string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.resident[id] > 0
}

// pollSoon starts the poller, or hurries the one that is running. It is called with the lock held.
func (e *endings) pollSoon() {
	if e.polling {
		nudge(e.hurry)
		return
	}
	e.polling, e.hurry = true, make(chan struct{}, 1)
	go e.poll(e.hurry)
}

// poll runs while someone waits for an instance that is not resident. If no other process uses the store, it asks only
// once for each pollSoon. That finds an earlier ending, or one whose commit landed after its writer had given up, and
// any later one is announced.
func (e *endings) poll(hurry <-chan struct{}) {
	var took time.Duration
	for pause, asked := minEndingPoll, false; ; asked = true {
		if e.remote {
			time.Sleep(min(max(minEndingPoll, restFactor*took), maxEndingPoll))
			select {
			case <-hurry:
				pause = minEndingPoll
			case <-time.After(pause - minEndingPoll):
				pause = min(pause+pause/2, maxEndingPoll)
			}
		}
		ids, arrivals := e.awaited(asked && !e.remote)
		if ids == nil {
			return
		}
		began := time.Now()
		rows, err := e.rows.Progress(context.Background(), ids)
		took = time.Since(began)
		// A store that is closed returns no rows. That wakes all waiters, who then meet the error themselves.
		if err != nil && !storage.IsRefusal(err) {
			continue
		}
		found := make(map[string]*storage.Progress, len(rows))
		for i := range rows {
			found[rows[i].ID] = &rows[i]
		}
		for _, id := range ids {
			if row := found[id]; row == nil || row.Status.Ended() {
				e.tellEarlier(id, News{Progress: row}, arrivals)
			}
		}
	}
}

// awaited returns the ids to ask the store about, and how many waiters have come so far. If it returns none, the poller must end.
func (e *endings) awaited(onlyIfHurried bool) (ids []string, arrivals uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if onlyIfHurried {
		select {
		case <-e.hurry:
		default:
			e.polling = false
			return nil, 0
		}
	}
	for id := range e.waiters {
		if e.resident[id] == 0 {
			ids = append(ids, id)
		}
	}
	e.polling = ids != nil
	return ids, e.arrivals
}
