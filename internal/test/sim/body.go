package sim

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

// errCrashed is what a body returns in a process that has died. Nobody hears it.
var errCrashed = errors.New("the process has crashed")

// checkpointsPerCall makes a checkpoint's value tell which call has stored it, and which of that call's it is.
const checkpointsPerCall = 10

// verdict is how a body ends if it is left alone.
type verdict uint8

const (
	succeeds verdict = iota
	declines
	declinesForGood
	declinesWithDelay
	panics
)

// conduct is what one attempt will do.
type conduct struct {
	verdict     verdict
	takes       time.Duration
	deaf        bool // it ignores its context
	acts        bool // it reaches the far side, even if it then fails
	checkpoints int
	mute        bool // it sends no heartbeats
	kills       bool // its process
}

// call is one execution of a body.
type call struct {
	conduct
	op      *op
	by      *process
	offer   *offer // nil unless it runs on a queue
	number  int    // among the op's calls, from 1
	attempt int
	undo    bool
	// stale says that its worker had lost the instance, and could not know yet.
	stale bool

	deadline, ended           time.Time // the deadline leaves out the time that a checkpoint has taken
	began, lastBeat, silenced time.Time
	saving                    time.Duration // what its checkpoints have taken
	isSaving                  bool          // it is waiting for a checkpoint that it began in time
	orphaned                  time.Time     // when another claim took the instance from its worker
	interrupted               bool          // it returned its context's error, or its checkpoint's
}

// handlers returns those for a workflow, or those with which a worker serves queues.
func (p *process) handlers(isServing bool) (handlers []gen.Handler) {
	for _, name := range stepNames {
		step := &gen.Step{Name: name, Rollback: &gen.Step{Name: "Undo" + name}, Queue: p.declaredQueueOf(name)}
		if isServing || step.Queue == "" {
			handlers = append(handlers, gen.Forward(step, p.forward), gen.Undo(step, p.backward))
		} else {
			handlers = append(handlers, gen.Remote(step)...)
		}
	}
	for _, name := range p.waits {
		event := newEvent(name, &gen.Step{Name: "Undo" + name, Queue: p.declaredQueueOf(name)})
		if isServing || event.Rollback.Queue == "" {
			handlers = append(handlers, gen.UndoEvent(event, p.backward))
		} else {
			handlers = append(handlers, gen.RemoteUndoEvent(event)...)
		}
	}
	return handlers
}

func (p *process) forward(ctx context.Context, a *gen.Args) (any, error) {
	var in parameter
	if a.Params(&in); a.Err() != nil {
		return nil, a.Err()
	}
	info, n := runtime.Step(ctx), p.nodes[in.Node]
	d := p.roll(info.IdempotencyKey)
	c := ordinary(&d)
	switch {
	case n.temper == doomed, n.temper == lastTry && info.Attempt <= n.retries:
		c.verdict, c.acts = declines, d.percent(50)
	case n.temper == erratic:
		c = p.erratic(&d, n.duration)
	case n.temper == polling:
		if c.takes, c.checkpoints = d.between(1, time.Millisecond), 0; info.Attempt <= n.count {
			c.verdict, c.acts = declines, false
		}
		if d.percent(5) {
			c.takes = d.between(n.duration, 3*n.duration)
		}
	case n.temper == slow:
		c.takes = time.Second
	case n.temper == lethal:
		c.kills = true
	}
	number, err := p.perform(ctx, &d, &info, c, nil)
	return output{in.Seen, number}, err
}

func (p *process) backward(ctx context.Context, a *gen.Args) (any, error) {
	stored := gen.PointerOutput[json.RawMessage](a)
	if a.Err() != nil {
		return nil, a.Err()
	}
	info := runtime.Step(ctx)
	d := p.roll(info.IdempotencyKey)
	c := ordinary(&d)
	if d.percent(p.undoTrouble) {
		c = p.erratic(&d, 500*time.Millisecond)
	}
	c.kills = p.undoKills && info.InstanceID == killerID
	_, err := p.perform(ctx, &d, &info, c, stored)
	return nil, err
}

func ordinary(d *dice) conduct {
	longest := oneOf(d, 2*time.Millisecond, 20*time.Millisecond, 20*time.Millisecond, 400*time.Millisecond)
	return conduct{takes: d.between(1, longest), deaf: d.percent(30), acts: true, checkpoints: someCheckpoints(d, 10), mute: d.percent(20)}
}

func someCheckpoints(d *dice, chance int) int {
	if !d.percent(chance) {
		return 0
	}
	own := d.fork("checkpoints", 0)
	return oneOf(&own, 1, 2, 3)
}

func (p *process) erratic(d *dice, timeout time.Duration) conduct {
	c := ordinary(d)
	c.checkpoints = someCheckpoints(d, 30)
	c.verdict = oneOf(d, succeeds, succeeds, succeeds, declines, declinesForGood, declinesWithDelay, panics)
	if c.acts = c.verdict == succeeds || d.percent(50); d.percent(40) {
		c.takes, c.deaf = timeout+d.between(1, 2*p.grace), d.percent(70)
	}
	return c
}

// perform is the body of every step and rollback. It returns the number of the call.
func (p *process) perform(ctx context.Context, d *dice, info *runtime.StepInfo, plan conduct, stored json.RawMessage) (int, error) {
	c := &call{conduct: plan, by: p, attempt: info.Attempt, undo: info.Rollback, began: time.Now(), lastBeat: time.Now()}
	c.deadline, _ = ctx.Deadline()
	var resumed int
	if _, err := runtime.LastCheckpoint(ctx, &resumed); err != nil {
		return 0, err
	}
	p.mu.Lock()
	if !p.dead {
		p.enter(c, attempt.From(ctx), resumed, stored)
	}
	if c.offer != nil {
		p.waylay(c.offer, "begins")
	}
	p.mu.Unlock()
	if c.op == nil {
		return 0, errCrashed
	}
	defer p.release()

	var err error
	p.pass(d)
	for n := 1; n <= c.checkpoints && err == nil; n++ {
		err = p.checkpoint(ctx, c, c.number*checkpointsPerCall+n)
	}
	if c.kills {
		p.kill(c, d)
	}
	if err == nil {
		err = p.work(ctx, c)
	}
	p.pass(d)

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dead {
		err = errCrashed // the request may be on its way all the same
	}
	c.silenced = c.silence()
	if c.ended, c.interrupted = time.Now(), err != nil; c.acts && (err == nil || d.percent(50)) {
		c.op.act(c.undo)
	}
	p.note(p.name, "returns from", info.IdempotencyKey, nil)
	if err != nil {
		return 0, err
	}
	return c.number, c.verdict.err(d)
}

// work takes the call's time, with heartbeats if its policy asks for them.
func (p *process) work(ctx context.Context, c *call) error {
	heard, period := ctx, c.op.policy(c.undo).Heartbeat*2/3
	if c.deaf {
		heard = context.Background()
	}
	left := c.takes
	for ; period > 0 && !c.mute && left > period; left -= period {
		if err := backoff.Sleep(heard, period); err != nil {
			return err
		}
		runtime.Heartbeat(ctx)
		p.mu.Lock()
		c.beat()
		p.mu.Unlock()
	}
	return backoff.Sleep(heard, left)
}

func (p *process) checkpoint(ctx context.Context, c *call, progress int) error {
	began := time.Now()
	p.mu.Lock()
	c.beat()
	c.isSaving = began.Before(c.expiry())
	p.mu.Unlock()
	err := runtime.Checkpoint(ctx, progress)

	p.mu.Lock()
	defer p.mu.Unlock()
	if c.isSaving {
		if time.Now().After(c.deadline) {
			p.reached[slowSave]++
		}
		c.saving, c.lastBeat = c.saving+time.Since(began), time.Now()
		c.deadline, c.isSaving = c.deadline.Add(time.Since(began)), false
	}
	if err == nil {
		p.checkSaved(c, progress)
	}
	return err
}

// kill ends the process, unless the handler has been mended.
func (p *process) kill(c *call, d *dice) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isMended || p.dead {
		return
	}
	p.strike(crash, d)
	p.isMended = c.offer != nil && c.op.kills >= maxRemoteKills // such a handler is only held back, and never makes its run stuck
	if c.op.kills++; c.op.kills > maxKills {
		p.violate("blame", "%s has killed its process %d times, and has not been found", c.op, c.op.kills)
	}
}

func (v verdict) err(d *dice) error {
	switch v {
	case declines:
		return errDeclined
	case declinesForGood:
		return runtime.NonRetryable(errDeclined)
	case declinesWithDelay:
		return runtime.RetryAfter(errDeclined, d.between(0, longestRetryAfter))
	case panics:
		panic(errDeclined)
	}
	return nil
}

// act is the far side. It takes each key once, and refuses a step's key after its undo.
func (o *op) act(undo bool) {
	if undo {
		o.standing, o.refunded = false, true
	} else if !o.refunded {
		o.standing = true
	}
}
