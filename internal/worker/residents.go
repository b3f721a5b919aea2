package worker

import (
	"slices"
	"sync"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/worker/admission"
)

// residents are the instances that a lease holder has in memory. They start each execution, and keep count of the room.
type residents struct {
	capacity int
	running  sync.WaitGroup
	// wakeUp has the dispatcher look for work.
	wakeUp chan struct{}

	mu       sync.Mutex
	byID     map[string]*execution
	line     admission.Line
	reserved int  // room that a claim under way may fill
	backlog  bool // instances may be due that there was no room for
	closed   bool
}

func newResidents(capacity int) *residents {
	return &residents{capacity: capacity, wakeUp: make(chan struct{}, 1), byID: map[string]*execution{}, line: admission.Line{}}
}

// reserve sets aside room for up to the given number of instances. It returns how much, and whether any instance is here.
func (r *residents) reserve(most int) (room int, occupied bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	room = min(r.capacity-len(r.byID)-r.reserved, most)
	r.reserved += room
	r.backlog = r.backlog || room == 0
	return room, len(r.byID) > 0
}

// addClaimed starts the executions of claimed instances in the room that was reserved for them.
func (r *residents) addClaimed(claimed []*execution, room int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reserved -= room
	r.backlog = len(claimed) == room
	for _, x := range claimed {
		if x.needsPlaceInLine() {
			x.place = r.line.Join(x.workflow.Name)
		}
		r.start(x)
	}
}

// addNew starts the execution of an instance that is still to be created, unless that would overtake older ones.
func (r *residents) addNew(x *execution) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	hasRoom := !r.closed && !r.backlog && len(r.byID)+r.reserved < r.capacity
	if !hasRoom || r.byID[x.id] != nil {
		return false
	}
	r.start(x)
	return true
}

// start is called with the lock held.
func (r *residents) start(x *execution) {
	// An earlier execution of the instance can write nothing more, but may still be telling observers of its last commit.
	earlier := r.byID[x.id]
	r.byID[x.id] = x
	x.announcer.reside()
	r.running.Go(func() {
		if earlier != nil {
			earlier.mailbox.post(func() { earlier.dismissed = true })
			<-earlier.mailbox.closed
		}
		engine.GrowStack()
		x.run()
	})
}

func (r *residents) remove(x *execution) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byID[x.id] == x {
		delete(r.byID, x.id)
	}
	if r.backlog {
		notify(r.wakeUp)
	}
}

// nudge tells instances that their inboxes have something, and reports whether that was news to any of them.
func (r *residents) nudge(ids []string) (wasNews bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range ids {
		if x := r.byID[id]; x != nil && x.mailbox.nudge() {
			wasNews = true
		}
	}
	return wasNews
}

// absent returns those of the ids that are not here.
func (r *residents) absent(ids []string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(ids, func(id string) bool { return r.byID[id] != nil })
}

// crowded reports whether instances should make room for others as soon as they can.
func (r *residents) crowded() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.byID) >= r.capacity
}

// close has addNew refuse from now on.
func (r *residents) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}
