package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/storage"
)

const (
	// linger is how long an instance with nothing to do stays in memory, in the hope of sparing a replay.
	linger = 2 * time.Second
	// timeSlice is how long an instance keeps its place on a full worker before it goes to the back of the queue.
	timeSlice = 10 * time.Second
)

// execution is an instance in a worker's memory. One goroutine owns it; others reach it through post and nudge.
type execution struct {
	*session
	workflow  *Workflow
	row       storage.Instance // as of the last write
	machine   *engine.Machine
	creation  *creation
	leave     func(*history.Ending)
	dismissed bool
	admission

	clock     time.Time // never runs backwards
	arrived   time.Time
	active    time.Time // when it last had something to write
	unwritten engine.Batch
	inboxRead int64 // the position of the last message given to the machine
	// unreadable says that the next message cannot be decoded.
	unreadable bool
	// unannounced is the start, if it was written by a client, which has no observers.
	unannounced *history.Event
	noted       engine.Trouble
	note        string // for noted

	cancels map[engine.AttemptID]context.CancelCauseFunc
	saves   []chan<- error // checkpoints that wait for the next commit
	timer   *time.Timer
	watch   watchdog
	warner  payload.Warner
	done    chan struct{}

	signal chan struct{}
	nudged atomic.Bool
	mailMu sync.Mutex
	mail   []func()
}

func (s *session) newExecution(row storage.Instance) *execution {
	return &execution{
		session: s, workflow: s.Lookup(row.Workflow), row: row, inboxRead: row.InboxSeen, admission: admission{gate: row.Gate},
		warner: payload.Warner{Logger: s.Logger, Workflow: row.Workflow, Instance: row.ID},
		watch:  watchdog{period: s.Patience / 2}, done: make(chan struct{}), signal: make(chan struct{}, 1),
	}
}

// post has f run on the execution's goroutine, unless that has ended.
func (x *execution) post(f func()) {
	x.mailMu.Lock()
	x.mail = append(x.mail, f)
	x.mailMu.Unlock()
	notify(x.signal)
}

// nudge says that the inbox has something, and reports whether that is news.
func (x *execution) nudge() bool {
	defer notify(x.signal)
	return !x.nudged.Swap(true)
}

// dismiss ends an execution whose instance the worker has claimed anew, and which can therefore write nothing more.
func (x *execution) dismiss() { x.dismissed = true }

func (x *execution) tick() time.Time {
	if now := x.now(); now.After(x.clock) {
		x.clock = now
	}
	return x.clock
}

func (x *execution) run() {
	defer x.exit()
	defer x.contain()
	x.arrived = x.tick()
	x.active = x.arrived
	if !x.load() {
		return
	}
	for heard := false; x.alive(); {
		if x.readMail(); x.dismissed || !x.readInbox() {
			return
		}
		x.machine.Advance(x.tick())
		x.chooseGate()
		switch x.commit() {
		case left:
			return
		case overtaken:
			continue
		}
		x.interrupt()
		// A pause or a cancellation that was sent before this commit comes before the attempts that it started.
		if heard = !heard && x.hasMessages(); heard {
			continue
		}
		if x.machine.Owes() {
			if !x.deliver() {
				return
			}
			continue
		}
		if x.needsGate() {
			if !x.visitGate() {
				return
			}
			continue
		}
		x.letNextJoin()
		x.launchAndWait()
	}
}

func (x *execution) readMail() {
	x.mailMu.Lock()
	mail := x.mail
	x.mail = nil
	x.mailMu.Unlock()
	for _, f := range mail {
		f()
	}
}

// hold decides who has the instance after the next write.
func (x *execution) hold(progress bool) (storage.Hold, time.Time) {
	m := x.machine
	busy, until := m.Busy()
	draining := x.draining()
	if m.Owes() || x.needsGate() || busy && (until.IsZero() || !draining) || x.unreadable && !draining && x.clock.Sub(x.active) < unreadablePause {
		return storage.Keep, time.Time{}
	}
	if m.Ending() != nil {
		return storage.Retire, time.Time{}
	}
	wake := m.Wake()
	if barred, _ := m.Barred(); barred && wake.IsZero() && !x.refused {
		return storage.Enqueue, wake // it has not asked yet, and the worker is stopping
	}
	evict := draining || x.Forgetful && progress && !x.workflow.RunsOnce
	switch {
	case m.Ready():
		if evict || x.clock.Sub(x.arrived) > timeSlice && x.crowded() {
			return storage.Enqueue, time.Time{}
		}
		return storage.Keep, time.Time{}
	case evict || m.Phase() == engine.Stuck:
	case x.workflow.RunsOnce:
		return storage.Keep, time.Time{}
	case !wake.IsZero() && wake.Sub(x.clock) <= linger || m.Listening() && x.clock.Sub(x.active) < linger:
		if !x.crowded() {
			return storage.Keep, time.Time{}
		}
	}
	if wake.IsZero() {
		return storage.Park, wake
	}
	return storage.ParkUntil, wake
}

// launchAndWait starts the attempts that there is room for, and waits for the next thing to happen.
func (x *execution) launchAndWait() {
	m := x.machine
	var slots chan<- struct{}
	for !x.draining() && m.Ready() && slots == nil {
		select {
		case x.slots <- struct{}{}:
			x.launch()
		default:
			slots = x.slots
		}
	}
	if x.hasMessages() {
		return
	}
	var stop <-chan struct{}
	busy, _ := m.Busy()
	if !x.draining() {
		stop = x.stop.Done()
	} else if hold, _ := x.hold(false); !busy || hold != storage.Keep {
		return
	}
	select {
	case slots <- struct{}{}:
		if x.nudged.Load() || x.draining() {
			<-x.slots
		} else {
			x.launch()
		}
	case <-x.signal:
	case <-x.alarm(slots != nil):
	case <-stop:
	case <-x.ctx.Done():
	}
}

// alarm returns a channel for the next time at which the machine has work, or the instance should be parked.
func (x *execution) alarm(queueing bool) <-chan time.Time {
	m := x.machine
	busy, at := m.Busy()
	sooner := func(t time.Time) {
		if !t.IsZero() && (at.IsZero() || t.Before(at)) {
			at = t
		}
	}
	if m.Phase() != engine.Stuck {
		sooner(m.Wake())
	}
	switch {
	case busy || queueing:
	case x.unreadable:
		sooner(x.active.Add(unreadablePause))
	case !x.workflow.RunsOnce && x.clock.Sub(x.active) < linger:
		sooner(x.active.Add(linger))
	case !x.workflow.RunsOnce && at.IsZero():
		sooner(x.clock)
	}
	if at.IsZero() {
		return nil
	}
	if wait := at.Sub(x.now()); x.timer == nil {
		x.timer = time.NewTimer(wait)
	} else {
		x.timer.Reset(wait)
	}
	return x.timer.C
}

func (x *execution) exit() {
	close(x.done)
	x.letNextJoin()
	for _, cancel := range x.cancels {
		cancel(errEvicted)
	}
	if x.timer != nil {
		x.timer.Stop()
	}
	if x.machine != nil {
		x.watchUnwinding(x.machine.Close())
	}
	x.remove(x)
	if x.leave != nil {
		x.leave(nil)
	}
	x.answerStart(storage.Result{}, ErrDeclined)
}
