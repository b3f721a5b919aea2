package hub

import (
	"context"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/history"

	"github.com/sagagen/saga/internal/storage"
)

// Polling for results starts fast, since most sagas are short, and slows down while nothing changes.
const (
	minEndingPoll = 2 * time.Millisecond
	maxEndingPoll = 200 * time.Millisecond
	// restFactor keeps a poll for many instances from taking the database's time from the workers that it waits for.
	restFactor = 4
)

// endings tells those who wait for instances when they end. One query serves all who wait for other processes.
type endings struct {
	mu       sync.Mutex
	waiters  map[string]map[chan News]struct{}
	resident map[string]int // instances that a worker in this process has in memory, and will announce
	polling  bool
	hurry    chan struct{}
}

// News says that an instance may have ended or gone. Either field may be nil, or both.
type News struct {
	Ending *history.Ending   // from a worker in this process
	Row    *storage.Instance // from the store
}

// Await returns a channel that receives when there is news of the instance, also if it had ended before the call.
func (h *Hub) Await(id string) (c <-chan News, stop func()) {
	e := &h.endings
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.waiters == nil {
		e.waiters = map[string]map[chan News]struct{}{}
	}
	if e.waiters[id] == nil {
		e.waiters[id] = map[chan News]struct{}{}
	}
	waiter := make(chan News, 1)
	e.waiters[id][waiter] = struct{}{}
	if e.resident[id] == 0 {
		h.pollSoon()
	}
	return waiter, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if delete(e.waiters[id], waiter); len(e.waiters[id]) == 0 {
			delete(e.waiters, id)
		}
	}
}

// Announce wakes those who wait for an instance.
func (h *Hub) Announce(id string, ending *history.Ending) {
	h.endings.tell(id, News{Ending: ending})
}

func (e *endings) tell(id string, news News) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for waiter := range e.waiters[id] {
		waiter <- news
	}
	delete(e.waiters, id)
}

// Reside records that a worker in this process has an unfinished instance, so that nobody need ask the store about it.
// The worker calls leave once: with the ending when it has committed one, or with nil when it lets go of the instance.
func (h *Hub) Reside(id string) (leave func(ending *history.Ending)) {
	e := &h.endings
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.resident == nil {
		e.resident = map[string]int{}
	}
	e.resident[id]++
	return func(ending *history.Ending) {
		e.mu.Lock()
		if e.resident[id]--; e.resident[id] == 0 {
			delete(e.resident, id)
		}
		if ending == nil && len(e.waiters[id]) > 0 {
			h.pollSoon()
		}
		e.mu.Unlock()
		if ending != nil {
			h.Announce(id, ending)
		}
	}
}

// pollSoon is called with the lock held.
func (h *Hub) pollSoon() {
	e := &h.endings
	if !e.polling {
		e.polling, e.hurry = true, make(chan struct{}, 1)
		go h.pollEndings(e.hurry)
		return
	}
	select {
	case e.hurry <- struct{}{}:
	default:
	}
}

// pollEndings runs while someone waits for an instance that is not resident. Without other processes one look is
// enough: it finds an ending whose commit landed after its writer had given up.
func (h *Hub) pollEndings(hurry <-chan struct{}) {
	var took time.Duration
	for pause, looked := minEndingPoll, false; ; looked = true {
		if h.Remote {
			time.Sleep(min(max(minEndingPoll, restFactor*took), maxEndingPoll))
			select {
			case <-hurry:
				pause = minEndingPoll
			case <-time.After(pause - minEndingPoll):
				pause = min(pause+pause/2, maxEndingPoll)
			}
		}
		ids := h.endings.awaited(looked && !h.Remote)
		if ids == nil {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		began := time.Now()
		rows, err := h.Get(ctx, ids)
		took = time.Since(began)
		cancel()
		if err != nil && !storage.IsRefusal(err) {
			continue
		}
		found := make(map[string]*storage.Instance, len(rows))
		for i := range rows {
			found[rows[i].ID] = &rows[i]
		}
		for _, id := range ids {
			if row := found[id]; row == nil || row.Status.Ended() {
				h.endings.tell(id, News{Row: row})
			}
		}
	}
}

// awaited returns the ids to ask about. If there are none, the poller must end.
func (e *endings) awaited(onlyIfHurried bool) (ids []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if onlyIfHurried {
		select {
		case <-e.hurry:
		default:
			e.polling = false
			return nil
		}
	}
	for id := range e.waiters {
		if e.resident[id] == 0 {
			ids = append(ids, id)
		}
	}
	e.polling = ids != nil
	return ids
}
