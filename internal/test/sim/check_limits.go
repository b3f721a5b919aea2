package sim

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/history"
)

const (
	capReached  = "a start that takes the last of several slots"
	rateReached = "a start that could not have come a turn earlier"
	madeUp      = "a firing that is made up for"
	overlapped  = "a firing that is skipped for an overlap"
	keyedChild  = "a child that begins after waiting for another instance with its key"
	keyChanged  = "a run that continues under another key"
)

// setKey notes the concurrency key of a run. With key=, the input alone decides it.
func (g *ledger) setKey(l *life, start *history.Event) {
	key := start.ConcurrencyKey
	if l.program.workflow.Key != "" {
		key = decode[input](g, start.Payload).Account
	}
	if len(l.runs) > 0 && key != l.key {
		g.reached[keyChanged]++
		l.began, l.hasChangedKey = false, true
	}
	l.key = key
}

// checkAdmission requires that an instance begins within its workflow's cap and, if it has a key and one slot, in its turn.
func (g *ledger) checkAdmission(r *run) {
	l, limit := r.life, r.life.program.workflow.Concurrency
	if l.began || l.over || r.cancelled {
		return
	}
	l.began = true
	if g.checkRate(l); limit == 0 {
		return
	}
	running, older := 0, true
	for _, other := range g.lives {
		switch older = older && other != l; {
		case other.program.workflow != l.program.workflow || other.key != l.key || other.deleted:
		case other.over:
			g.reachIf(l.parent != nil && other.began && other.ended.After(l.created), keyedChild)
		case other.began:
			running++
		case older && limit == 1 && other.hasPlaceInLine() && !l.wasDueBefore(other.created):
			g.violate("order", "%s begins before %s, which has its key and is older", l.id, other.id)
		}
	}
	if running > limit {
		g.violate("limit", "%s begins as one of %d, and the limit is %d", l.id, running, limit)
	} else if running == limit && limit > 1 {
		g.reached[capReached]++
	}
}

// hasPlaceInLine reports whether the instance has been in line for its key since its creation.
func (l *life) hasPlaceInLine() bool {
	start := l.runs[0].start
	return start.ConcurrencyKey != "" && start.Due.IsZero() && !l.hasChangedKey
}

// wasDueBefore reports whether the instance has reused an id with a StartAt before t. That is its place in line, also if its
// write was slow to land.
func (l *life) wasDueBefore(t time.Time) bool {
	start := l.runs[0].start
	return start.Run() > 1 && !start.Due.IsZero() && start.Due.Before(t) && start.Time.Before(t)
}

// checkRate requires, of the instances created since any moment, that no more have begun than there were turns. How far
// apart two starts are proves nothing, since a worker may freeze between its turn and its commit.
func (g *ledger) checkRate(l *life) {
	wf, begun := l.program.workflow, 0
	if wf.Rate == 0 {
		return
	}
	pace := wf.RatePeriod / time.Duration(wf.Rate)
	for _, other := range slices.Backward(g.lives) {
		if other.program.workflow != wf || !other.began {
			continue
		}
		// The store's clock has whole microseconds.
		spare := time.Since(other.created) + time.Microsecond - time.Duration(begun)*pace
		if begun++; spare < 0 {
			g.violate("rate", "%s is start %d since %s was created, and they must be %s apart", l.id, begun, other.id, pace)
		} else if begun > 1 && spare < pace {
			g.reached[rateReached]++
		}
	}
}

// firing returns the time of the schedule that the instance is for, if it is for one.
func (l *life) firing() (time.Time, bool) {
	at, err := time.Parse("s/"+time.RFC3339, l.id)
	return at, err == nil
}

// checkOverlap requires that the schedule, unless it allows that, creates no instance while another has not ended.
func (g *ledger) checkOverlap(l *life) {
	if _, ok := l.firing(); !ok || g.sources.overlapping {
		return
	}
	for _, other := range g.lives {
		if _, ok := other.firing(); ok && !other.over {
			g.violate("schedule", "%s is created, and %s has not ended", l.id, other.id)
		}
	}
}

// timetable returns what the store has of the schedule.
func (g *ledger) timetable() (state struct {
	Next time.Time
	Owed []int64
}) {
	rows, err := g.store.Schedules(context.Background(), nil)
	if g.must(err); len(rows) > 0 {
		g.must(json.Unmarshal(rows[0].Data, &state))
	}
	return state
}

// pauseSchedule lets the simulation end, once the schedule has caught up.
func (w *world) pauseSchedule() {
	for err := errors.ErrUnsupported; err != nil; {
		time.Sleep(300*time.Millisecond + 7)
		w.mu.Lock()
		halted, caughtUp := w.halted(), w.timetable().Next.After(w.calm)
		if !caughtUp && time.Since(w.calm) > patience {
			w.violate("liveness", "the schedule has not caught up")
		}
		w.mu.Unlock()
		if halted {
			return
		}
		if caughtUp {
			err = w.outside.admin.PauseSchedule(context.Background(), "s")
		}
	}
}

// auditLimits requires that no slot has leaked, and that each second of the schedule has had one instance, is still owed
// one, or came before an earlier instance had ended.
func (g *ledger) auditLimits() {
	if n := g.store.Tickets(); n > 0 {
		g.violate("limit", "%d tickets are left", n)
	}
	state, fired := g.timetable(), map[int64]*life{}
	// The first firing follows the moment at which a worker decided to store the schedule, which is not after it did.
	from := g.declared.Unix() + 1
	for _, l := range g.lives {
		at, ok := l.firing()
		if !ok {
			continue
		}
		if fired[at.Unix()] != nil || !at.Before(state.Next) || l.created.Before(at) {
			g.violate("schedule", "%s is doubled, or early", l.id)
		}
		if fired[at.Unix()], from = l, min(from, at.Unix()); l.created.Sub(at) > time.Second {
			g.reached[madeUp]++
		}
	}
	var (
		busyUntil time.Time
		owing     bool
	)
	for second := from; second < state.Next.Unix(); second++ {
		switch at := time.Unix(second, 0); {
		case fired[second] != nil:
			busyUntil = fired[second].ended
		case slices.Contains(state.Owed, second):
			owing = true
		case !g.sources.overlapping && (owing || !busyUntil.Before(at)):
			g.reached[overlapped]++
		default:
			g.violate("schedule", "the firing at %s is lost", at.UTC())
		}
	}
}
