package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/history"
)

const (
	// readyBound is how long an instance may have something to do, once the faults have stopped, before it is done. The
	// backlog of a flooded seed lasts twice as long.
	readyBound = 20 * time.Second
	// maxKills is how often one handler may kill its process before it is found.
	maxKills = 12
	// maxRemoteKills is after how many more kills a handler on a queue is mended.
	maxRemoteKills = 3

	closeRace = "an event that was sent before its wait's timeout, and read after it"
	slowSave  = "a checkpoint that outlasts its attempt's first deadline"
	throttled = "an instance that is parked at a worker's limit"
	convicted = "a handler that is found to kill its process"
)

// checkRace requires that a timeout, which was due at the given time, yields to all that was acknowledged before then. The
// write that records it takes the messages up to position seen.
func (g *ledger) checkRace(l *life, e *history.Event, due time.Time, seen int) {
	o := l.run().op(e.Op)
	passedOver := slices.Clone(l.inbox[min(seen, len(l.inbox)):])
	for _, m := range l.events {
		if e.Kind == history.WaitTimedOut && g.wants(o, m) {
			passedOver = append(passedOver, m)
		}
	}
	for _, m := range passedOver {
		if m.sent.Before(due) {
			g.violate("race", "%s records %s, though %s was acknowledged %s before that was due", l.id, e.Kind, m.Kind, due.Sub(m.sent))
		}
	}
}

// checkRaces judges an event of a write that takes the messages up to position seen.
func (g *ledger) checkRaces(l *life, e *history.Event, seen int) {
	switch r, o := l.run(), l.run().op(e.Op); e.Kind {
	case history.TimerFired, history.WaitTimedOut:
		g.checkRace(l, e, o.Due, seen)
	case history.WorkflowTimedOut:
		g.checkRace(l, e, r.began.Due, seen)
	case history.WaitCompleted:
		if !o.Due.IsZero() && e.Time.After(o.Due) && slices.Index(l.inbox, o.took) >= l.taken {
			g.reached[closeRace]++
		}
	}
}

// checkBlame requires that an instance which is said to kill its process has done so.
func (g *ledger) checkBlame(r *run, e *history.Event) {
	if g.reached[convicted]++; !slices.ContainsFunc(r.ops, func(o *op) bool { return o.kills > 0 }) {
		g.violate("blame", "%s has killed nothing, and is stuck: %v", r.life.id, e.Err)
	}
}

// checkReady requires that no instance has had the same thing to do for too long. It is called from time to time.
func (g *ledger) checkReady(backlog *program) {
	for _, l := range g.lives {
		if l.program == backlog {
			continue
		}
		since := map[string]time.Time{}
		for _, task := range l.tasks() {
			if since[task] = l.readySince[task]; since[task].IsZero() {
				since[task] = time.Now()
			}
			if waited := time.Since(since[task]); waited > readyBound {
				g.violate("starvation", "%s has been waiting for %s to %s", l.id, waited, task)
			}
		}
		l.readySince = since
	}
}

// tasks lists what a worker should be doing for the instance now.
func (l *life) tasks() (tasks []string) {
	r, now := l.run(), time.Now()
	if l.deleted {
		return nil
	}
	if l.taken < len(l.inbox) {
		tasks = append(tasks, fmt.Sprint("read message ", l.taken+1))
	}
	if r.end != nil || r.paused || r.stuck || now.Before(r.heldUntil) {
		return tasks
	}
	wf := l.program.workflow
	if r.began == nil && r.failure == nil && now.After(r.start.Due) && wf.Concurrency == 0 && wf.Rate == 0 {
		tasks = append(tasks, "begin")
	}
	for _, o := range r.ops {
		switch undo := o.undo == undoRunning; {
		case o.Kind == history.ChildStarted:
		case o.Kind == history.SendStarted && o.open():
			tasks = append(tasks, fmt.Sprint("deliver op ", o.Op))
		case undo || o.Kind == history.StepStarted && o.open() && o.givenUp.IsZero():
			if a := o.attempts(undo); now.After(a.notBefore) && now.After(a.heldUntil) {
				tasks = append(tasks, fmt.Sprintf("get on with op %d, after %d calls", o.Op, len(o.calls)))
			}
		case o.open() && !o.Due.IsZero() && now.After(o.Due):
			tasks = append(tasks, fmt.Sprint("end op ", o.Op))
		}
	}
	return tasks
}
