package sim

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

// deskID is the instance that only its senders start.
const deskID = "desk"

// correspondent is somebody outside who has one letter for an instance.
type correspondent struct {
	id, name string
	letter
	waits bool // for a reply
	// unchecked says that its program does not have the event's validation.
	unchecked bool
	starts    *program // for OrStart, or nil
}

// correspond sends a letter about a topic, perhaps more than once, and perhaps from two processes at a time.
func (w *world) correspond(d *dice, id string, t topic) {
	w.mu.Lock()
	w.lettersSent++
	c := &correspondent{id: id, name: t.name, letter: anyLetter(d, t, w.lettersSent), unchecked: d.percent(60)}
	if id == deskID && d.percent(70) {
		c.starts = w.desk
	} else if l := w.current[id]; l != nil && l.runs[0].start.Link == "" && !l.program.safe && (l.over || d.percent(20)) {
		c.starts = l.program
	}
	if c.waits = isCall(t.name) && d.percent(90) || d.percent(2); c.waits {
		w.callers = append(w.callers, c)
	}
	w.mu.Unlock()

	if twin := d.fork("twin", 0); d.percent(15) {
		w.later(d.between(1, oneOf(d, 2*time.Millisecond, time.Second)), func() { w.insist(&twin, c) })
	}
	w.insist(d, c)
}

// insist repeats a letter under the same id, mostly if it does not know what became of it.
func (w *world) insist(d *dice, c *correspondent) {
	for range 3 {
		w.mu.Lock()
		p := w.anyProcess(d)
		w.mu.Unlock()
		patience := d.between(1, oneOf(d, 5*time.Millisecond, 300*time.Millisecond, 2*time.Second))
		if p.shared.Remote && d.percent(20) {
			patience += 2 * replyBound
		}
		if isKnown := p.post(d, c, patience); d.percent(20) != isKnown {
			return
		}
		time.Sleep(d.between(1, oneOf(d, 10*time.Millisecond, time.Second)))
	}
}

// post makes one try, and reports whether that has told what became of the letter.
func (p *process) post(d *dice, c *correspondent, patience time.Duration) (isKnown bool) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	opts := []runtime.SendOption{runtime.WithID(strconv.Itoa(c.Number))}
	if c.starts != nil {
		p.creations(c.id).Add(1)
		defer p.creations(c.id).Add(-1)
		opts = append(opts, gen.OrStart(c.starts.workflow, c.starts.input()))
	}
	t, event := &try{correspondent: c, by: p, began: time.Now()}, newEvent(c.name, nil)
	if c.unchecked {
		event.Validate = nil
	}
	instance := gen.Get[dice](p.client, c.id)
	if c.waits {
		t.reply, t.err = gen.Ask[answer](ctx, instance, event, c.letter, opts)
	} else {
		t.err = instance.Send(ctx, event, c.letter, opts)
	}
	time.Sleep(d.between(1, 100*time.Microsecond)) // two who get one reply wake at the same instant

	p.mu.Lock()
	isKnown = p.checkTry(t)
	p.mu.Unlock()
	if t.err == nil && t.reply.Shown != (stage{}) && d.percent(30) {
		read, err := gen.State[state](context.Background(), instance)
		p.mu.Lock()
		defer p.mu.Unlock()
		if err == nil {
			p.checkStateRead(t, read)
		}
	}
	return isKnown
}

// court now and then sends what a wait that a write has begun asks for. It is called with the lock held.
func (w *world) court(id string) {
	d, l := w.roll("court").fork(id, 0), w.current[id]
	if l == nil || w.halted() || !w.stormy() {
		return
	}
	if o := l.run().latestWait(); o != nil && d.percent(50) {
		t := oneOf(&d, o.topics()...)
		w.later(d.between(1, oneOf(&d, 3*time.Millisecond, 200*time.Millisecond)), func() { w.correspond(&d, id, t) })
	}
}

// repeatCalls makes each call that an instance has taken once more, now that all have ended and no worker runs.
func (w *world) repeatCalls() {
	d := w.roll("repeat")
	for _, c := range w.callers {
		w.mu.Lock()
		m := w.latestWith(c.Number)
		isDue := !w.halted() && m != nil && !m.to.rowIsGone
		w.mu.Unlock()
		if isDue && !w.outside.post(&d, c, time.Minute) {
			w.mu.Lock()
			w.violate("reply", "%s: the call %d has no result after the end", c.id, c.Number)
			w.mu.Unlock()
		}
	}
}

// try is one use of a client by a correspondent.
type try struct {
	*correspondent
	by    *process
	began time.Time
	reply answer
	err   error
}

// outcome returns what the error says has become of a call, as the kind of event that would record that.
func (t *try) outcome() history.Kind {
	_, hasFailed := errors.AsType[*runtime.CallError](t.err)
	switch {
	case t.err == nil, hasFailed:
		return history.CallAnswered
	case errors.Is(t.err, runtime.ErrFinished):
		return history.EventUnread
	case errors.Is(t.err, runtime.ErrInvalid):
		return history.EventRejected
	}
	return 0
}
