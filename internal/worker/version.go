package worker

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/worker/registry"
)

// This file is a worker's part in versions=pinned: which instances it claims, and what it does with one of another version.

// lines are the names under which a worker claims instances. Only the dispatcher calls names.
type lines struct {
	registry *registry.Registry
	// isClosed says that an operator has told the worker's version to begin no more pinned runs.
	isClosed atomic.Bool

	cached    []string
	cachedFor int // so many workflows
	wasClosed bool
}

func (l *lines) names() []string {
	version, all, isClosed := l.registry.Version, l.registry.All(), l.isClosed.Load()
	if version == "" {
		return l.registry.Names()
	}
	if len(all) == l.cachedFor && isClosed == l.wasClosed {
		return l.cached
	}
	l.cached, l.cachedFor, l.wasClosed = nil, len(all), isClosed
	for _, wf := range all {
		for _, name := range wf.Names() {
			if !wf.IsPinned || !isClosed {
				l.cached = append(l.cached, name)
			}
			// Runs can be moved here also if this version no longer pins new ones.
			if line := storage.LineOf(name, version); len(line) <= storage.MaxLine {
				l.cached = append(l.cached, line)
			}
		}
	}
	return l.cached
}

// mayBegin reports whether the worker begins new runs of a workflow.
func (l *lines) mayBegin(wf *registry.Workflow) bool { return !wf.IsPinned || !l.isClosed.Load() }

// learnIfClosed finds out whether the worker's version is closed.
func (h *leaseHolder) learnIfClosed() error {
	if h.core.Config.Version == "" {
		return nil
	}
	closed, err := instance.ClosedVersions(h.lease.Context, h.core.Store)
	if isClosed := slices.Contains(closed, h.core.Config.Version); err == nil && h.lines.isClosed.Swap(isClosed) != isClosed {
		notify(h.residents.wakeUp)
	}
	return err
}

// takeOverVersion is for a run that is pinned to another version. It returns the request by which an operator has asked to move the
// run here, if this code has passed the check. Otherwise it returns nil, and has sent the run on to where it belongs.
func (x *execution) takeOverVersion(events []history.Event) *history.Event {
	j := &x.journal
	unread, ok := j.peekInbox()
	if !ok {
		return nil
	}
	request := x.state.Move()
	for i := range unread {
		if msg := &unread[i]; msg.Kind == history.MoveRequested && x.state.MoveRefusal(msg.Key) == nil {
			request = msg
		}
	}
	w, refusal := x.newWrite(), contents{}
	w.Hold, w.Version, w.KeepsDirty = storage.Enqueue, x.state.Version(), true
	switch {
	case request == nil:
	case request.Version != x.holder.core.Config.Version:
		w.Version = request.Version
	default:
		err := errors.Join(x.holder.core.Verify(x.id, events), x.checkUnread(unread))
		if err == nil {
			return request
		}
		refusal.events = []*history.Event{{
			Kind: history.MoveRefused, Time: x.tick(), Version: request.Version, Key: request.Key, Order: request.Order.Unpaced(), Err: history.Capture(err),
		}}
	}
	x.place.Leave()
	if status, ok := j.commit(w, refusal); ok && status == storage.Applied && !refusal.isEmpty() {
		x.announcer.observe(x.state, refusal.events[0])
	}
	return nil
}

// checkUnread says why this code could not take the events in the inbox, which were checked against the run's own version.
func (x *execution) checkUnread(messages []history.Event) (err error) {
	for i := range messages {
		if e, events := &messages[i], x.workflow.Events; e.Kind == history.EventReceived {
			err = errors.Join(err, events.CheckListed(e), events.CheckReadable(e))
		}
	}
	return err
}
