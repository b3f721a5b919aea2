package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/runtime"
)

const (
	// declaredQueue is that of queuedStep's directive, which outdated code lacks. Only OnQueue leads to chosenQueue.
	declaredQueue, chosenQueue = "declared", "chosen"
	queuedStep                 = "B"

	// During a deployment, the workers of oldVersion have the outdated code.
	oldVersion, newVersion = "v1", "v2"
)

var allQueues = []string{declaredQueue, chosenQueue}

// fleet is what a seed chooses about queues and versions.
type fleet struct {
	dice dice
	// onQueue is the share of steps, in percent, that are called with OnQueue. It is 0 on a seed that has no queues.
	onQueue int
	// declaresQueue says that queuedStep and the events' rollbacks have queue=.
	declaresQueue bool
	hasVersions   bool
	// lingers says that the deployment never ends: the first place keeps the old code, and the second always has the new.
	lingers bool
}

// role is what the workers in one place do.
type role struct {
	runsWorkflows bool
	queues        []string
	// startsLate leaves attempts waiting on their queues at first.
	startsLate bool
}

// chooseFleet gives each worker's place a role, and may add places that only serve queues.
func (w *world) chooseFleet() {
	d := w.seed.fork("fleet", 0)
	w.dice = d.fork("steps", 0)
	if w.hasVersions = !w.flooded && d.percent(25); w.hasVersions {
		for _, wf := range w.workflows[:3] {
			wf.Pinned = d.percent(75)
		}
	}
	w.lingers = len(w.workers) > 1 && !w.flooded && d.percent(40)
	servers := 0
	if !w.flooded && d.percent(45) {
		w.onQueue, w.declaresQueue, servers = oneOf(&d, 10, 40, 100), d.percent(60), oneOf(&d, 0, 1, 1, 2)
		w.polling = w.polling || d.percent(10)
	}
	for range w.workers {
		r := role{runsWorkflows: true}
		if w.onQueue > 0 && servers == 0 {
			r.queues = allQueues
		} else if w.onQueue > 0 {
			r.queues = oneOf(&d, nil, nil, allQueues[:1], allQueues)
		}
		w.roles = append(w.roles, r)
	}
	startsLate := d.percent(40)
	for range servers {
		w.roles, w.workers = append(w.roles, role{queues: allQueues, startsLate: startsLate}), append(w.workers, nil)
	}
}

// chooseCode decides the version of a process that starts in a place, and whether its code is outdated.
func (p *process) chooseCode(place int, d *dice) {
	isOld := p.stormy() && d.percent(50)
	if p.lingers && place < 2 {
		isOld = place == 0
	}
	p.role, p.outdated = p.roles[place], isOld && p.deploying
	p.isPassing = isOld && (p.deploying || p.hasVersions) && (!p.lingers || place > 0)
	switch {
	case !p.hasVersions, !p.runsWorkflows && (p.lingers || d.percent(30)): // with no version it serves the runs of both
	case isOld:
		p.version = oldVersion
	default:
		p.version = newVersion
	}
}

// queueOf returns the queue that a statement names with OnQueue, or "".
func (f *fleet) queueOf(n *node) string {
	if d := f.dice.fork("", int64(n.number)); d.percent(f.onQueue) {
		return oneOf(&d, chosenQueue, chosenQueue, declaredQueue)
	}
	return ""
}

// declaredQueueOf returns the queue that the process's code declares for a step, or for the rollback of an event.
func (p *process) declaredQueueOf(name string) string {
	if p.declaresQueue && !p.outdated && (name == queuedStep || name == plainEvent) {
		return declaredQueue
	}
	return ""
}

// plotVersions has an operator move runs, and close the old version.
func (w *world) plotVersions() {
	if !w.hasVersions {
		return
	}
	d, storm := w.seed.fork("versions", 0), time.Until(w.calm)
	for range d.below(5) {
		w.later(d.between(1, oneOf(&d, storm/8, storm)), func() { w.meddle(move, nil) })
	}
	if d.percent(30) {
		w.later(d.between(1, storm/2), func() {
			err := w.outside.admin.CloseVersion(context.Background(), oldVersion)
			w.mu.Lock()
			defer w.mu.Unlock()
			w.isClosed = err == nil
			w.note("an operator", "closes", oldVersion, nil)
		})
	}
}

// move makes one try at moving a run, and checks what it is told.
func (w *world) move(p *process, id, version string) {
	d := w.roll("move").fork(id, 0)
	ctx, cancel := context.WithTimeout(context.Background(), d.between(1, oneOf(&d, 100*time.Millisecond, 3*time.Second)))
	defer cancel()
	since := time.Now()
	err := p.admin.Move(ctx, id, version)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.checkMoveResult(id, version, since, err)
	w.reachIf(errors.Is(err, runtime.ErrMovePending), movePending)
}

// isStranded reports whether an instance waits for the old version, whose workers are gone for good.
func (w *world) isStranded(l *life) bool {
	if !w.hasVersions || w.lingers || l.deleted {
		return false
	}
	row := w.row(l.id)
	return row.Version == oldVersion && (l.run().end == nil || l.retired.IsZero() || l.taken < len(l.inbox) || w.isUnfinished(&row))
}

func (w *world) isUnfinished(row *storage.Instance) bool {
	heads, _, err := w.db.Heads(context.Background(), []string{row.Line()})
	w.must(err)
	return len(heads) > 0
}

// waylay now and then takes away one side of an attempt that a worker has just claimed or begun, or gives its instance an order.
// It is called with the lock held.
func (p *process) waylay(f *offer, moment string) {
	d, l := p.roll(moment).fork(f.op.run.life.id, f.key), f.op.run.life
	if p.halted() || !p.stormy() || l.id == pollerID && d.percent(90) {
		return
	}
	// A worker says that it cannot use an attempt only when that has happened twice.
	if p.sealed && f.call == nil && (d.percent(3) || p.codecHasEverFailed && d.percent(50)) {
		p.strike(codecOutage, &d)
	}
	if p.pounce(l.id); !d.percent(p.faultRate) {
		return
	}
	victim := p
	if i := slices.IndexFunc(p.workers, func(w *process) bool { return w != nil && w.session == l.owner }); i >= 0 && d.percent(40) {
		victim = p.workers[i]
	}
	strike := oneOf(&d, processFaults...)
	p.later(d.between(1, oneOf(&d, time.Millisecond, 30*time.Millisecond)), func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !victim.dead && p.stormy() {
			victim.strike(strike, &d)
		}
	})
}

// isOrder reports whether a message must keep attempts from beginning as soon as it is acknowledged.
func (m *message) isOrder() bool {
	return m.Kind == history.WorkflowPaused || m.Kind == history.CancelRequested || m.Kind == history.WorkflowTerminated
}
