package sim

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"
)

const (
	capReached = "a start that takes the last of several slots"
	madeUp     = "a firing that is made up for"
)

// checkAdmission requires that an instance begins within its workflow's cap and, if it has a key and one slot, in its turn.
func (g *ledger) checkAdmission(r *run) {
	l, limit := r.life, r.life.program.workflow.Concurrency
	if l.began || l.over || limit == 0 {
		return
	}
	l.began = true
	running, older := 0, true
	for _, other := range g.lives {
		start := other.runs[0].start
		switch older = older && other != l; {
		case other.program.workflow != l.program.workflow || start.Lane != r.start.Lane || other.over || other.deleted:
		case other.began:
			running++
		case older && limit == 1 && start.Lane != "" && start.Due.IsZero():
			g.violate("order", "%s begins before %s, which has its key and is older", l.id, other.id)
		}
	}
	if running > limit {
		g.violate("limit", "%s begins as one of %d, and the limit is %d", l.id, running, limit)
	} else if running == limit && limit > 1 {
		g.reached[capReached]++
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

// auditLimits requires that no slot has leaked, and that each second of the schedule has had one instance.
func (g *ledger) auditLimits() {
	if n := g.store.Tickets(); n > 0 {
		g.violate("limit", "%d tickets are left", n)
	}
	var fired []time.Time
	for _, l := range g.lives {
		if at, ok := strings.CutPrefix(l.id, "s/"); ok && l.runs[0].start.Link == "" {
			t, err := time.Parse(time.RFC3339, at)
			g.must(err)
			if fired = append(fired, t); l.runs[0].start.Time.Sub(t) > time.Second {
				g.reached[madeUp]++
			}
		}
	}
	slices.SortFunc(fired, time.Time.Compare)
	// The first firing follows the moment at which a worker decided to store the schedule, which is not after it did.
	want := g.declared.Truncate(time.Second).Add(time.Second)
	if len(fired) > 0 && fired[0].Before(want) {
		want = fired[0]
	}
	for ; want.Before(g.timetable().Next); want, fired = want.Add(time.Second), fired[1:] {
		if len(fired) == 0 || !fired[0].Equal(want) {
			g.violate("schedule", "the firing at %s is lost, or the one before is doubled", want)
			return
		}
	}
	if len(fired) > 0 {
		g.violate("schedule", "%s has fired, and the schedule has not reached it", fired[0])
	}
}
