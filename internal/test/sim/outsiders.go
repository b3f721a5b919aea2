package sim

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

// action is something that a client or an operator does to an instance.
type action string

const (
	send      action = "send"
	pause     action = "pause"
	resume    action = "resume"
	cancel    action = "cancel"
	terminate action = "terminate"
	retry     action = "retry the rollback"
	skip      action = "skip a rollback"
	move      action = "move"
	again     action = "start it again"
	replace   action = "delete and reuse the id"
)

// plot schedules what the outside world does, and the faults that strike whole processes.
func (w *world) plot(d *dice) {
	storm := time.Until(w.calm)
	moment := func() time.Duration { return d.between(1, oneOf(d, storm/16, storm/4, storm)) }
	spare := w.write(d, 3, false)
	var roots []*program
	for range oneOf(d, 1, 1, 1, 2, 2) {
		roots = append(roots, w.write(d, 2+d.below(9), d.percent(20)))
	}
	if w.talk > 0 && d.percent(40) {
		w.desk, w.deploying, roots = w.writeDesk(d), d.percent(50), roots[1:]
		for range 2 + d.below(5) {
			own := d.fork("caller", int64(d.next()))
			w.later(moment(), func() {
				w.correspond(&own, deskID, anyTopic(&own, slices.Concat(w.calls, w.calls, w.events())))
			})
		}
	}
	if d.percent(20) {
		if w.limited().Key != "" {
			for _, p := range roots {
				w.limitChildren(d, p.body)
			}
		}
		for range 3 + d.below(3) {
			p := w.write(d, 1+d.below(2), d.percent(30))
			p.workflow, roots = w.limited(), append(roots, p)
		}
	}
	if d.percent(10) {
		w.scheduled = w.write(d, 1, true)
		w.later(storm, w.pauseSchedule)
	}
	for i, p := range roots {
		w.later(d.between(1, oneOf(d, 20*time.Millisecond, storm/4)), func() { w.start("i"+strconv.Itoa(i), p) })
	}
	w.plotTrouble(d)
	w.plotVersions()
	for range d.below(8) {
		a := oneOf(d, send, send, send, pause, pause, resume, cancel, cancel, terminate, replace, again)
		w.later(moment(), func() { w.meddle(a, spare) })
	}
	for range d.below(5) {
		a := oneOf(d, retry, skip)
		w.later(d.between(1, storm+time.Second), func() { w.meddle(a, spare) })
	}
	for range d.below(5) {
		f, place := oneOf(d, processFaults...), d.below(len(w.workers))
		w.later(moment(), func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			if d, p := w.roll("strike"), w.workers[place]; p != nil && !p.dead {
				p.strike(f, &d)
			}
		})
	}
}

// The instances whose step or rollback kills its process, and whose step polls.
const (
	killerID = "killer"
	pollerID = "poller"
)

// plotTrouble gives a few seeds a backlog of jobs, a handler that kills its process, or a step that polls.
func (w *world) plotTrouble(d *dice) {
	switch {
	case w.flooded:
		w.backlog = w.writeStep(w.workflows[3], "A", slow)
		w.backlog.safe = true
		// Started all at once, some of them would draw the same delay, and leave their order to the Go scheduler.
		w.later(1, func() {
			for i := range 2 * len(w.workers) * 2 * int(readyBound/time.Second) { // each worker runs two at a time
				w.start("job"+strconv.Itoa(i), w.backlog)
			}
		})
	case d.percent(4):
		killer := w.writeStep(w.workflows[0], "C", oneOf(d, lethal, reliable))
		if w.undoKills = killer.body.inner[0].temper != lethal; w.undoKills {
			killer.body.inner = append(killer.body.inner, w.node(failNode))
		}
		w.later(d.between(1, time.Second), func() { w.start(killerID, killer) })
	case d.percent(3):
		poller := w.writePoller(d)
		w.later(1, func() { w.start(pollerID, poller) })
	}
}

// cutItFine now and then sends an event just before the timeout of a wait that a write has begun, and may stall the worker
// from just before that. It is called with the lock held.
func (p *process) cutItFine(id string) {
	d, l := p.roll("cut it fine").fork(id, 0), p.current[id]
	if l == nil || p.halted() {
		return
	}
	o := l.run().latestWait()
	if o == nil || o.Due.IsZero() || !d.percent(30) {
		return
	}
	t := oneOf(&d, o.topics()...)
	p.later(max(1, time.Until(o.Due)-d.between(1, 200*time.Millisecond)), func() {
		p.mu.Lock()
		if p.stormy() && !p.dead && d.percent(50) {
			p.strike(stall, &d)
		}
		p.mu.Unlock()
		p.act(p.outside, send, id, t)
	})
}

// ambush now and then takes a worker away just after a write that leaves a call, a send, a race or a poll half done, and may
// stop the instance meanwhile. It is called with the lock held.
func (p *process) ambush(w *storage.Write) {
	d, l := p.roll("ambush").fork(w.ID, 0), p.current[w.ID]
	if l == nil || p.halted() || p.dead || !p.stormy() || w.Create || w.Reuse {
		return
	}
	isHalfDone := slices.ContainsFunc(l.run().ops, func(o *op) bool {
		return o.owesAnswer() || o.open() && (o.Kind == history.SendStarted || slices.ContainsFunc(o.scopes, scope.isBranch))
	})
	if w.Retries != nil && d.percent(15) {
		p.strike(oneOf(&d, crash, shutdown), &d)
	}
	if !isHalfDone || !d.percent(10) {
		return
	}
	p.strike(oneOf(&d, crash, shutdown, freeze, stall), &d)
	if a := oneOf(&d, cancel, terminate); a.suits(l) && d.percent(50) {
		p.later(d.between(1, time.Millisecond), func() { p.act(p.outside, a, l.id, topic{}) })
	}
}

// pounce now and then aims an action at an instance that has just been written, since the narrow windows are there. It
// is called with the lock held.
func (w *world) pounce(id string) {
	d, l := w.roll("pounce").fork(id, 0), w.current[id]
	if l == nil || w.halted() || !w.stormy() || l.pounced.Equal(time.Now()) {
		return
	}
	l.pounced = time.Now() // a second action of this instant would have the same dice, and race with the first
	a, chance := oneOf(&d, send, pause, resume, cancel, cancel, terminate, retry, skip), w.meddling
	if r := l.run(); r.count(undoFailed) > 0 && d.percent(70) {
		a, chance = oneOf(&d, retry, retry, skip), 40
	} else if r.end != nil && l.program.workflow.Reuse != "" {
		a, chance = oneOf(&d, again, send), 25
	} else if r.stuck && d.percent(30) {
		a, chance = cancel, 100
	} else if r.stuck || r.paused {
		chance *= 4
	} else if id == pollerID {
		chance /= 10 // it writes so often that it would seldom get far
	}
	if l.run().version != "" && id != pollerID && d.percent(8) {
		a, chance = move, 60
	}
	if d.percent(chance) && a.suits(l) {
		p := w.anyProcess(&d)
		w.later(d.between(1, oneOf(&d, time.Millisecond, 30*time.Millisecond)), func() { w.actAtRandom(&d, p, a, l) })
	}
}

func (w *world) actAtRandom(d *dice, p *process, a action, l *life) {
	switch a {
	case send:
		w.correspond(d, l.id, anyTopic(d, w.events()))
	case move:
		w.move(p, l.id, oneOf(d, oldVersion, newVersion))
	case again:
		w.start(l.id, l.program)
	default:
		w.act(p, a, l.id, topic{})
	}
}

// anyProcess is called with the lock held.
func (w *world) anyProcess(d *dice) *process {
	if p := oneOf(d, w.workers...); p != nil && !p.dead && d.percent(60) {
		return p
	}
	return w.outside
}

// start repeats a start until one is accepted, as a careful client does.
func (w *world) start(id string, prog *program) {
	w.creations(id).Add(1)
	defer w.creations(id).Add(-1)
	for {
		d := w.roll(id)
		w.mu.Lock()
		p, halted := w.anyProcess(&d), w.halted()
		w.mu.Unlock()
		if halted {
			return
		}
		opts := []runtime.StartOption{runtime.WithID(id)}
		if d.percent(10) {
			opts = append(opts, runtime.StartAt(time.Now().Add(d.between(1, time.Second))))
		}
		if key := []string{"", "a", "a", "b"}[prog.number%4]; key != "" && prog.workflow == w.limited() && prog.workflow.Key == "" {
			opts = append(opts, runtime.WithConcurrencyKey(key))
		}
		var err error
		if d.percent(70) {
			_, err = gen.Start[dice](context.Background(), p.client, prog.workflow, prog.input(), opts)
		} else {
			_, err = p.client.Start(context.Background(), prog.workflow.Name, prog.input(), opts...)
		}
		if errors.Is(err, runtime.ErrAlreadyExists) {
			return
		}
		if err == nil {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.checkStarted(id, prog)
			return
		}
		time.Sleep(d.between(1, 200*time.Millisecond))
	}
}

// suits reports whether the action is worth trying on the instance. Nothing may give a safe program a reason to fail.
func (a action) suits(l *life) bool {
	r := l.run()
	switch {
	case l.deleted:
		return false
	case a == send:
		return true
	case a == move:
		return r.version != ""
	case a == pause || a == resume:
		return r.end == nil
	case l.program.safe:
		return false
	case a == retry || a == skip:
		return slices.ContainsFunc(r.ops, func(o *op) bool { return o.undo == undoFailed || o.undo == undoRunning })
	case a == replace || a == again:
		return r.start.Link == ""
	}
	return r.end == nil
}

func (w *world) meddle(a action, spare *program) {
	d := w.roll(string(a))
	w.mu.Lock()
	p := w.anyProcess(&d)
	targets := slices.DeleteFunc(slices.Clone(w.lives), func(l *life) bool { return !a.suits(l) })
	w.mu.Unlock()
	if len(targets) == 0 {
		return
	}
	l := oneOf(&d, targets...)
	if a != replace {
		w.actAtRandom(&d, p, a, l)
	} else if p.admin.Delete(context.Background(), l.id, runtime.Force()) == nil && d.percent(80) {
		w.start(l.id, spare)
	}
}

// act makes one try, and if that is accepted checks that it has reached the instance.
func (w *world) act(p *process, a action, id string, t topic) {
	w.mu.Lock()
	w.lettersSent++
	ctx, number, since := context.Background(), w.lettersSent, len(w.messages)
	w.mu.Unlock()
	var (
		kind history.Kind
		err  error
	)
	switch a {
	case send:
		kind, err = history.EventReceived, p.client.Send(ctx, id, t.name, letter{Number: number, Key: t.key})
	case pause:
		kind, err = history.WorkflowPaused, p.admin.Pause(ctx, id)
	case resume:
		kind, err = history.WorkflowResumed, p.admin.Resume(ctx, id)
	case cancel:
		kind, err = history.CancelRequested, p.client.Cancel(ctx, id)
	case terminate:
		kind, err = history.WorkflowTerminated, p.admin.Terminate(ctx, id)
	case retry:
		kind, err = history.RollbackRetried, p.admin.RetryRollback(ctx, id)
	case skip:
		kind, err = history.RollbackStepSkipped, p.admin.SkipRollback(ctx, id, "settled by hand")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	arrived := slices.ContainsFunc(w.messages[since:], func(m *message) bool {
		return m.to.id == id && m.Kind == kind && (a != send || m.letter.Number == number)
	})
	if err == nil && !arrived {
		w.violate("accepted", "%s: %q returned nil, and nothing has reached the inbox", id, a)
	}
}

// tend finishes the deployment, and does what an instance cannot end without. It sends nothing to one that has what it
// needs, since that would hide a lost wake-up. It is called with the lock held.
func (w *world) tend() {
	for _, p := range w.workers {
		if p != nil && p.isPassing {
			p.stop()
		}
	}
	w.checkReady(w.backlog)
	w.isMended = w.isMended || w.reached[convicted] > 0
	for _, l := range w.lives {
		a, t := l.needs()
		if w.isStranded(l) {
			a = move
		}
		if a == "" || l.tended {
			continue
		}
		l.tended = true
		d := w.roll(l.id)
		w.later(d.between(1, time.Millisecond), func() {
			if a == move {
				w.move(w.outside, l.id, newVersion)
			} else {
				w.act(w.outside, a, l.id, t)
			}
			w.mu.Lock()
			defer w.mu.Unlock()
			l.tended = false
		})
	}
}

func (l *life) needs() (action, topic) {
	r := l.run()
	switch {
	case l.deleted || r.end != nil || l.taken < len(l.inbox):
		return "", topic{}
	case r.paused, r.stuck && l.id == killerID && time.Now().Before(r.heldUntil):
		return resume, topic{}
	case (r.uncommitted || r.stuck && r.defeatsAll) && !r.cancelled, r.stopped && r.failure != nil && (l.parent.deleted || l.parent.run().end != nil):
		return cancel, topic{}
	}
	for _, o := range r.ops {
		if o.asks == "" || !o.open() || !o.Due.IsZero() {
			continue
		}
		if topics := o.topics(); !slices.ContainsFunc(l.events, func(m *message) bool { return m.isUnread() && slices.Contains(topics, m.topic()) }) {
			return send, topics[0]
		}
	}
	return "", topic{}
}
