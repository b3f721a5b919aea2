package sim

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/runtime"
)

// Rare situations around versions and referrals.
const (
	movePending    = "a move that has no answer in time"
	movedWithOffer = "a run that moves while it has an attempt on a queue"
	movedAfterEnd  = "an instance that moves after its end"
	leftToOpen     = "a pinned run that begins while another version is closed"
	referred       = "a run that is referred to another worker"
	referralHelped = "a referred run that the next worker goes on with"
	referralFailed = "a run that is stuck after a round of referrals"
)

// referralPatience is how long a run waits for the worker to which it is referred.
const referralPatience = 10 * time.Second

// pinning is a time from which a run had a version.
type pinning struct {
	version string
	from    time.Time
}

// checkVersion requires that only workers of its version add to a pinned run, except to answer a request to move it.
func (g *ledger) checkVersion(by *process, r *run, e *history.Event) {
	l := r.life
	isRequest := func(m *message) bool {
		return m.Kind == history.MoveRequested && m.Version == e.Version && (m.Key == e.Key || e.Key == "" && !slices.Contains(r.refusedMoves, m.Key))
	}
	isRight := r.version == "" || r.version == by.version || r.isArriving
	switch e.Kind {
	case history.RunBegan:
		isPinned := l.program.workflow.Pinned
		isRight = !isPinned && e.Version == "" || isPinned && e.Version == by.version && (by.version != oldVersion || !by.beganClosed)
		g.reachIf(isPinned && by.isClosed, leftToOpen)
	case history.MoveRequested:
		isRight = isRight && r.version != "" && slices.ContainsFunc(l.inbox, isRequest)
	case history.WorkflowMoved:
		isRight = r.version != "" && by.version == e.Version && slices.ContainsFunc(l.inbox, isRequest)
		g.reachIf(r.end != nil, movedAfterEnd)
		g.reachIf(slices.ContainsFunc(r.ops, func(o *op) bool { return o.out != nil }), movedWithOffer)
	case history.MoveRefused:
		isRight = by.version == e.Version && by.outdated && slices.ContainsFunc(l.inbox, isRequest)
	case history.WorkflowStuck: // a worker that cannot read the history cannot tell whose the run is
		isRight = isRight || strings.Contains(e.Err.Message, errCodec.Error())
	}
	if !isRight {
		g.violate("version", "%s is pinned to %q, and %s of %q records %s", l.id, r.version, by.name, by.version, g.describe(e))
	}
}

// checkRefusal requires that the write which refuses a move does nothing else.
func (g *ledger) checkRefusal(l *life, w *storage.Write, before *storage.Instance, events []history.Event) {
	if !slices.ContainsFunc(events, func(e history.Event) bool { return e.Kind == history.MoveRefused }) {
		return
	}
	after := g.row(l.id)
	if len(events)+len(w.Offers)+len(w.Recalls)+len(w.Replies) > 1 || after.Version != l.run().version || after.Status != before.Status ||
		after.InboxSeen != before.InboxSeen || after.Dirty != before.Dirty || after.Gate != before.Gate {
		g.violate("version", "a refused move has changed %s from %+v to %+v", l.id, *before, after)
	}
}

// checkMoveResult requires that a call of Move, which began at the given time, has told the truth.
func (g *ledger) checkMoveResult(id, version string, since time.Time, err error) {
	var wasThere, wasRefused bool
	for _, r := range g.runs {
		if r.life.id != id {
			continue
		}
		for i, p := range r.pinnings {
			wasThere = wasThere || p.version == version && (i+1 == len(r.pinnings) || r.pinnings[i+1].from.After(since))
		}
		wasRefused = wasRefused || len(r.refusedMoves) > 0
	}
	if err == nil && !wasThere || errors.Is(err, runtime.ErrRefused) && strings.Contains(err.Error(), "cannot go on") && !wasRefused {
		g.violate("version", "the move of %s to %s has returned %v, which is not so", id, version, err)
	}
}

// noteReferral accounts for a write that leaves a run to another worker, or that follows such a write.
func (g *ledger) noteReferral(by *process, l *life, w *storage.Write, events []history.Event) {
	isStuck := slices.ContainsFunc(events, func(e history.Event) bool { return e.Kind == history.WorkflowStuck })
	if g.reachIf(w.Hold == storage.Refer, referred); !by.outdated && !by.codecHasEverFailed {
		// The new code replays everything. It can only be unable to continue as new, with rollbacks left.
		r := l.run()
		if r.defeatsAll = w.Hold == storage.Refer; r.defeatsAll && (len(l.runs) >= l.program.runs || !slices.ContainsFunc(r.ops, (*op).owed)) {
			g.violate("stuck", "%s refers %s for no good reason", by.name, l.id)
		}
	}
	g.reachIf(l.isReferred && isStuck, referralFailed)
	g.reachIf(l.isReferred && w.Hold != storage.Refer && len(events) > 0 && !isStuck, referralHelped)
}

// checkNobodyCould requires, of a run that outdated code gives up on, that no worker with the new code was there to be asked. One
// was if it has had the same lease since before the round of referrals began, and the run has not waited for it in vain.
func (g *ledger) checkNobodyCould(by *process, r *run, e *history.Event) {
	l := r.life
	if r.version != "" || r.defeatsAll || time.Since(l.roundBegan) >= referralPatience {
		return
	}
	alive, err := g.store.Alive(context.Background())
	g.must(err)
	for _, p := range by.workers {
		if p == nil || !p.runsWorkflows || p.outdated || p.codecHasEverFailed || !slices.Contains(alive, p.session) {
			continue
		}
		if !p.published.IsZero() && p.published.Before(l.roundBegan) {
			g.violate("stuck", "%s records %s on %s, though %s could go on with it: %v", l.id, e.Kind, by.name, p.name, e.Err)
		}
	}
}
