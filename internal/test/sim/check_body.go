package sim

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/history"
)

// Rare situations in which a body runs.
const (
	staleBody    = "a body on a worker that had lost the instance"
	overtaking   = "a rollback while an abandoned attempt is out"
	lateOutput   = "a rollback with an output that came late"
	resumedBody  = "a body that resumes from a checkpoint"
	repeatedBody = "an attempt that runs again"
)

// enter judges a body as it begins, and sets c.op unless it must not run at all.
func (g *ledger) enter(c *call, info *attempt.Info, checkpoint int, stored history.Payload) {
	g.note(c.by.name, "begins attempt "+strconv.Itoa(c.attempt)+" at", info.Key, nil)
	key, number, _ := strings.Cut(strings.TrimSuffix(info.Key, "-undo"), "-")
	n, _ := strconv.Atoi(number)
	r := g.runs[key]
	if r == nil || r.op(n) == nil || c.undo && r.op(n).undo < undoRunning && r.op(n).reverse.failed == 0 {
		g.violate("durable start", "%s: the body of %s runs under the key %s before its start is durable", info.InstanceID, info.Handler, info.Key)
	}
	if g.halted() {
		return
	}
	o, l := r.op(n), r.life
	if slices.ContainsFunc(o.calls, func(old *call) bool { return old.undo == c.undo && old.attempt == c.attempt }) {
		g.reached[repeatedBody]++
	}
	o.calls = append(o.calls, c)
	c.op, c.number = o, len(o.calls)
	if c.by.hold(); info.Queue != "" {
		g.enterRemote(c, info.Due, checkpoint, stored)
		return
	}

	row := g.row(l.id)
	mine := row.Owner == c.by.session
	switch c.stale = l.deleted || l.lostBy[c.by.session] || !mine && row.Dirty; {
	case time.Now().After(c.by.leaseEnds):
		g.violate("fence", "%s: %s begins an attempt after its lease has ended", o, c.by.name)
	case c.stale:
		g.reached[staleBody]++
	case !mine:
		g.violate("fence", "%s: %s begins an attempt, though it has let go of the instance", o, c.by.name)
	case o.queue != "" || o.isUnneeded:
		g.violate("offers", "%s belongs on the queue %s, and its workflow's worker runs it", o, o.queue)
	case r.version != "" && r.version != c.by.version:
		g.violate("version", "%s is pinned to %s, and runs on %s of %s", o, r.version, c.by.name, c.by.version)
	default:
		g.checkAttempt(c, checkpoint)
		g.checkTimeGiven(c)
		if c.undo {
			g.checkUndo(o, stored, o.output)
		}
	}
}

func (g *ledger) checkAttempt(c *call, checkpoint int) {
	switch o := c.op; {
	case c.undo && o.undo != undoRunning, !c.undo && !o.open():
		g.violate("once", "%s runs again after its result is durable", o)
	case !c.undo && (o.plan != nil || !o.givenUp.IsZero()):
		g.violate("once", "%s runs after it was cancelled, or its rollback began", o)
	case o.run.paused || o.run.end != nil:
		g.violate("accepted", "%s begins an attempt in an instance that is paused or has ended", o)
	}
	g.checkNumberAndCheckpoint(c, checkpoint)
}

// checkNumberAndCheckpoint requires that an attempt takes up where the one before has left off, and no sooner than it may.
func (g *ledger) checkNumberAndCheckpoint(c *call, checkpoint int) {
	o, a := c.op, c.op.attempts(c.undo)
	saved := "0"
	if n := len(a.checkpoints); n > 0 {
		saved = string(a.checkpoints[n-1])
		g.reached[resumedBody]++
	}
	switch {
	case c.attempt != a.failed+1:
		g.violate("infrastructure", "%s runs attempt %d after %d failures", o, c.attempt, a.failed)
	case time.Now().Before(a.notBefore):
		g.violate("time", "%s is retried %s early", o, time.Until(a.notBefore))
	case saved != strconv.Itoa(checkpoint):
		g.violate("accepted", "%s resumes from checkpoint %d, and the last was %s", o, checkpoint, saved)
	}
}

// checkUndo requires that a handler gets the step's output, and does not overtake the step within the grace period.
func (g *ledger) checkUndo(o *op, stored, want history.Payload) {
	if !bytes.Equal(stored, want) {
		g.violate("kept or undone", "%s: its handler gets the output %s, and the history has %s", o, stored, want)
	}
	if stored != nil && o.result == history.StepErrored {
		g.reached[lateOutput]++
	}
	for _, c := range o.calls {
		// Once the step has completed elsewhere, the far side has seen its key, and a lost attempt can only repeat it.
		if c.undo || !c.ended.IsZero() || c.by.dead || c.stale || c.isLost() && o.result == history.StepCompleted {
			continue
		}
		givenUp := c.givenUp()
		g.reachIf(c.offer != nil, remoteOvertaking)
		if g.reached[overtaking]++; !o.abandoned || givenUp.IsZero() || time.Since(givenUp) < g.gracePeriod-2*maxLag {
			g.violate("overtaking", "%s: its rollback runs while attempt %d is out on %s, %s after that was given up (grace: %s; abandoned: %t)",
				o, c.attempt, c.by.name, time.Since(givenUp), g.gracePeriod, o.abandoned)
		}
	}
}

func (g *ledger) checkSaved(c *call, progress int) {
	saved := c.op.attempts(c.undo).checkpoints
	if c.offer != nil {
		saved = c.offer.saved
	}
	if !slices.ContainsFunc(saved, func(p history.Payload) bool { return string(p) == strconv.Itoa(progress) }) {
		g.violate("accepted", "%s: a checkpoint has returned, and is not durable", c.op)
	}
}

// checkProgress requires that a checkpoint does not replace a later one of the same call.
func (g *ledger) checkProgress(o *op, e *history.Event) {
	saved := o.attempts(e.Flags.Has(history.OnUndo)).checkpoints
	if len(saved) == 0 {
		return
	}
	if last, next := decode[int](g, saved[len(saved)-1]), decode[int](g, e.Payload); next < last && next/checkpointsPerCall == last/checkpointsPerCall {
		g.violate("accepted", "%s goes back from checkpoint %d to %d", o, last, next)
	}
}
