package sim

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/memory"
	"github.com/sagagen/saga/runtime"
)

const (
	lease = time.Second
	// maxLag is how far a worker's idea of the store's time can be behind.
	maxLag = 2 * time.Millisecond
	// Once the faults have stopped, everything must end within this time and this many calls to the store.
	patience    = 10 * time.Minute
	maxRequests = 200_000
)

// settings are what a seed chooses once. Each seed has only some of the faults, so that those get room to do their worst.
type settings struct {
	grace, drain              time.Duration
	maxInstances, maxAttempts int
	stepLimit                 runtime.WorkerOption
	// flooded gives the workers a backlog of jobs.
	flooded bool
	// polling has workers find each other's work as they do on a real store. Otherwise they are signalled, which is cheaper.
	polling, forgetful, sealed, deploying bool

	callFaults                       []fault
	faultRate, undoTrouble, meddling int // in percent
	calm                             time.Time
}

// world is one simulation.
type world struct {
	settings
	*library
	seed       dice
	db         *memory.Store
	outside    *process // runs no worker, and never crashes
	goroutines sync.WaitGroup
	errands    atomic.Int64 // what must end before the simulation can
	creating   sync.Map     // an id → *atomic.Int64

	mu sync.Mutex
	ledger
	workers         []*process
	roles           []role // of their places
	callers         []*correspondent
	requests, looks int
	isMended        bool // no handler kills its process any more
	isClosed        bool // an operator has closed the old version
}

// simulate runs one seed to its end, or to its first violation. t must not be parallel.
func simulate(t *testing.T, seed uint64) (result *record) {
	cryptotest.SetGlobalRandom(t, seed)
	synctest.Test(t, func(*testing.T) {
		d := dice(seed).fork("world", 0)
		w := newWorld(&d)
		result = &w.record
		ctx, stop := context.WithCancel(context.Background())
		w.plot(&d)
		for place := range w.workers {
			w.goroutines.Go(func() { w.staff(ctx, place) })
		}
		for time.Sleep(100 * time.Millisecond); !w.settled(); {
			time.Sleep(max(200*time.Millisecond, time.Since(w.calm)/20))
		}
		stop()
		w.goroutines.Wait()
		time.Sleep(time.Minute) // for bodies and commits that a stopped worker has left behind
		w.repeatCalls()
		time.Sleep(time.Second) // for the poll that the last of them has left behind
	})
	return result
}

func newWorld(d *dice) *world {
	w := &world{seed: dice(d.next()), db: memory.New(), library: newLibrary(d), workers: make([]*process, oneOf(d, 1, 2, 2, 2, 3))}
	w.settings = settings{
		grace: d.between(100*time.Millisecond, 2*time.Second), drain: oneOf(d, 0, 30*time.Millisecond, 300*time.Millisecond),
		maxInstances: oneOf(d, 100, 100, 100, 100, 2), maxAttempts: oneOf(d, 100, 100, 100, 1, 2),
		polling: d.percent(10), forgetful: d.percent(10), sealed: d.percent(25), deploying: d.percent(20),
		faultRate: oneOf(d, 2, 5, 10, 20), undoTrouble: oneOf(d, 0, 20, 70), meddling: oneOf(d, 0, 5, 20),
		calm: time.Now().Add(d.between(time.Second, 5*time.Second)),
	}
	w.limitWorkers(d)
	w.chooseFleet()
	for _, f := range callFaults {
		if d.percent(50) {
			w.callFaults = append(w.callFaults, f)
		}
	}
	w.ledger = newLedger(w.db, w.library, w.grace)
	w.outside, _ = w.newProcess("outside", true)
	return w
}

// limitWorkers chooses a step's limit. On a flooded seed, one of three limits lets two jobs run at a time.
func (w *world) limitWorkers(d *dice) {
	loose := runtime.WithStepConcurrency("A", 100)
	w.stepLimit = oneOf(d, loose, loose, loose, loose, runtime.WithStepConcurrency("A", 1), runtime.WithStepRate("C", 5, time.Second),
		runtime.WithStepRate("UndoA", 5, time.Second))
	if w.flooded = d.below(200) == 0; !w.flooded {
		return
	}
	w.maxInstances, w.maxAttempts, w.stepLimit = 6, 100, loose
	switch d.below(3) {
	case 0:
		w.maxInstances = 2
	case 1:
		w.maxAttempts = 2
	default:
		w.stepLimit = runtime.WithStepConcurrency("A", 2)
	}
}

// roll returns dice for something that happens now.
func (w *world) roll(what string) dice { return w.seed.fork(what, time.Now().UnixNano()) }

func (w *world) stormy() bool { return time.Now().Before(w.calm) }

func (w *world) hold()    { w.errands.Add(1) }
func (w *world) release() { w.errands.Add(-1) }

// creations counts the starts of an id that have not returned, and the writes that could still create it.
func (w *world) creations(id string) *atomic.Int64 {
	n, _ := w.creating.LoadOrStore(id, new(atomic.Int64))
	return n.(*atomic.Int64)
}

// later runs f on a goroutine of its own, for which the simulation waits.
func (w *world) later(after time.Duration, f func()) {
	w.hold()
	w.goroutines.Go(func() {
		defer w.release()
		time.Sleep(after)
		f()
	})
}

func (w *world) unlocked(f func()) {
	w.mu.Unlock()
	defer w.mu.Lock()
	f()
}

// signalOthers stands in for the polling of other processes. It is called with the lock held.
func (w *world) signalOthers(self *process) {
	for _, p := range w.workers {
		if p != nil && p != self && !w.polling {
			p.shared.Signal()
		}
	}
}

// settled reports whether the simulation is over, and audits it if so. Until then it gives what outsiders owe.
func (w *world) settled() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.halted() {
		return true
	}
	var unfinished []storage.Instance
	for _, wf := range w.workflows {
		for _, version := range []string{"", oldVersion, newVersion} {
			rows, err := w.db.Unfinished(context.Background(), storage.LineOf(wf.Name, version), 1)
			w.must(err)
			unfinished = append(unfinished, rows...)
		}
	}
	switch {
	case len(unfinished) == 0 && w.errands.Load() == 0 && (len(w.timetable().Owed) == 0 || !w.overlapping):
		w.audit()
		return true
	case time.Since(w.calm) > patience:
		w.violate("liveness", "%s after the last fault, there are still %d errands and the instances %+v", patience, w.errands.Load(), unfinished)
		return true
	case !w.stormy():
		w.tend()
	}
	if w.looks++; w.looks%4 == 0 {
		w.signalOthers(nil) // a worker looks for claims that landed unheard only when it looks for work
	}
	return false
}
