package sim

import (
	"maps"
	"math/bits"
	"slices"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// Rare situations of a step that polls.
const (
	keptOut        = "a failure that is kept out of the history"
	pollHandedOver = "a failure that is kept out of the history, after one on another worker"
)

// storedRetries judges the failures that a write stores beside the history by the rules of any others. So attempts must keep
// their numbers and their waits, whoever makes them.
func (g *ledger) storedRetries(by *process, r *run, retries storage.Retries) {
	for _, series := range slices.Sorted(maps.Keys(retries)) {
		events, err := history.Decode(nil, retries[series], plainCodec)
		g.must(err)
		g.note(by.name, "keeps out of the history of", r.life.id, events)
		if g.halted() {
			return
		}
		e, o := &events[0], r.op(events[0].Op)
		if e.Attempt <= o.forward.failed {
			continue // its body has returned since, or the write has landed twice; no attempt may run again for that
		}
		g.reached[keptOut]++
		g.reachIf(slices.ContainsFunc(o.calls, func(c *call) bool { return c.attempt >= history.RecordedAttempts && c.by != by }), pollHandedOver)
		g.checkOp(by, o, e)
		o.apply(e)
	}
}

// checkCompact requires that the history gets just the first failures, those whose number has doubled, and those that follow
// a timeout.
func (g *ledger) checkCompact(o *op, e *history.Event) {
	if e.Kind != history.AttemptErrored {
		return
	}
	isDue := e.Attempt <= history.RecordedAttempts || bits.OnesCount(uint(e.Attempt)) == 1
	followsTimeout := slices.ContainsFunc(o.calls, func(c *call) bool {
		return c.attempt == e.Attempt-1 && (c.ended.IsZero() || !c.ended.Before(c.expiry()))
	})
	if isDue == e.IsUnrecorded() && (isDue || !followsTimeout) {
		g.violate("history", "%s: the failure of attempt %d belongs in the history: %t", o, e.Attempt, isDue)
	}
}
