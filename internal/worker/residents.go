package worker

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/worker/admission"
	"github.com/sagagen/saga/internal/worker/residency"
	"github.com/sagagen/saga/internal/worker/room"
)

// residents are the instances that a lease holder has in memory. They start each execution, and guard the room.
type residents struct {
	// running counts the executions that have not ended.
	running sync.WaitGroup
	crew    crew
	// wakeUp has the dispatcher look for work.
	wakeUp chan struct{}
	// mayLackOne has the dispatcher look for instances that the lease owns and that are not here.
	mayLackOne atomic.Bool

	mu     sync.Mutex
	byID   map[string]*execution
	room   *room.Room
	line   admission.Line
	closed bool
}

func newResidents(cfg *Config, referred storage.Lane) *residents {
	r := &residents{
		room: room.New(cfg.MaxInstances, cfg.MaxMemory), wakeUp: make(chan struct{}, 1), byID: map[string]*execution{}, line: admission.Line{},
		crew: crew{handOver: make(chan *execution)},
	}
	r.room.Referred = referred
	return r
}

// plan returns what to claim. If that is anything, addClaimed must follow.
func (r *residents) plan(heads []storage.Head, now time.Time, appetite room.Appetite) room.Plan {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.room.Plan(heads, now, appetite)
}

// addClaimed starts an execution for each instance that a plan's claim has taken.
func (r *residents) addClaimed(claimed []storage.Claimed, executions []*execution) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, x := range executions {
		x.seat = r.room.Admit(&claimed[i])
		if x.needsPlaceInLine() {
			x.place = r.line.Join(x.workflow.Name)
		}
		r.start(x)
	}
	r.room.Settle()
}

// addNew starts the execution of an instance that its first write creates or claims, unless that would overtake older ones.
func (r *residents) addNew(x *execution, inputSize int) (ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || r.byID[x.id] != nil {
		return false
	}
	if x.seat, ok = r.room.AdmitNew(x.journal.row.Workflow, int64(inputSize)); ok {
		r.start(x)
	}
	return ok
}

// start is called with the lock held.
func (r *residents) start(x *execution) {
	// An earlier execution of the instance can write nothing more, but may still be telling observers of its last commit.
	earlier := r.byID[x.id]
	r.byID[x.id] = x
	x.announcer.reside()
	r.running.Add(1)
	if earlier == nil {
		r.crew.run(x)
		return
	}
	go func() {
		earlier.mailbox.post(func() { earlier.dismissed = true })
		<-earlier.mailbox.closed
		x.run()
	}()
}

// wakeAll has every execution take a turn, in which it finds that the worker is stopping or that the lease has ended.
func (r *residents) wakeAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, x := range r.byID {
		x.mailbox.wake()
	}
}

func (r *residents) remove(x *execution) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byID[x.id] == x {
		delete(r.byID, x.id)
	}
	if r.room.Vacate(&x.seat) {
		notify(r.wakeUp)
	}
}

// nudge tells instances of their messages, and reports whether that was news to any of them.
func (r *residents) nudge(signals []storage.Signal) (wasNews bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, signal := range signals {
		// The signal may be for another instance that has, or had, the same id.
		if x := r.byID[signal.ID]; x != nil && x.journal.row.Token == signal.Token && x.mailbox.nudge(signal.InboxSent) {
			wasNews = true
		}
	}
	return wasNews
}

// find returns an instance's execution, or nil.
func (r *residents) find(id string) *execution {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byID[id]
}

// reportAbsence says that the lease may own an instance that is not here.
func (r *residents) reportAbsence() {
	r.mayLackOne.Store(true)
	notify(r.wakeUp)
}

// absent returns those of the ids that are not here.
func (r *residents) absent(ids []string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(ids, func(id string) bool { return r.byID[id] != nil })
}

func (r *residents) isEmpty() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.byID) == 0
}

// load reports whether there is room for a claimed instance, now that the size of its run is known.
func (r *residents) load(seat *room.Seat, size int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.room.Load(seat, int64(size))
}

// weigh fits a seat to its run's present size, and adds to the facts what they must say of the room.
func (r *residents) weigh(seat *room.Seat, f *residency.Facts) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.room.Resize(seat, r.room.PlacesFor(int64(f.Size)))
	f.Crowded, f.Backlog, f.Outgrown = r.room.IsFull(), r.room.HasBacklog(), r.room.IsOutgrownBy(seat)
}

// setWaiting is room.Room.SetWaiting, on the goroutine of the seat's execution.
func (r *residents) setWaiting(seat *room.Seat, lane storage.Lane) {
	if seat.WaitsIn(lane) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.room.SetWaiting(seat, lane) {
		notify(r.wakeUp)
	}
}

// close has addNew refuse from now on.
func (r *residents) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}
