package worker

import (
	"context"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// A call that goes through the inbox takes two commits, and a third if its instance is parked. A direct call takes one. A caller
// in the worker's process hands it to the execution, whose next write accepts it, records what the run has made of it, and claims
// the instance if it was parked.
//
// The machine so hears of a call that the store may yet refuse, because another message has come first or the call is a repeat.
// A machine cannot take that back. The execution then ends without having written anything, and the caller sends the call in the
// usual way. That loses nothing, since only an instance that is doing nothing but wait is given a direct call.

// directCall is a call of Core.Call, which waits for the execution's next write.
type directCall struct {
	event history.Event
	// isAccepted receives once, unless the execution ends first.
	isAccepted chan bool
}

// Call gives a call directly to the instance that has the row, which must have been read since the call was made. It returns once
// the call is durable, or reports false if the caller must send it. The store may have it all the same, and then knows its key.
func (c *Core) Call(ctx context.Context, row *storage.Instance, event history.Event) (isAccepted bool, err error) {
	holder := c.holder.Load()
	if holder == nil || !holder.mayCallDirectly(row) {
		return false, nil
	}
	call := &directCall{event: event, isAccepted: make(chan bool, 1)}
	var x *execution
	if row.Owner == 0 {
		x = holder.callParked(row, call)
	} else {
		x = holder.callResident(row, call)
	}
	if x == nil {
		return false, nil
	}
	select {
	case isAccepted = <-call.isAccepted:
		return isAccepted, nil
	case <-x.mailbox.closed:
		return len(call.isAccepted) > 0 && <-call.isAccepted, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (h *leaseHolder) mayCallDirectly(row *storage.Instance) bool {
	wf := h.core.Registry.Lookup(row.Workflow)
	switch {
	case row.Status != storage.Waiting || row.InboxSent > row.InboxSeen:
		return false
	case row.Dirty || row.Losses > 0: // what a lost worker has left needs a claim's care
		return false
	case wf == nil || wf.HasNamesake.Load():
		return false
	case row.Version != "" && row.Version != h.core.Config.Version:
		return false
	case wf.RunsOnce: // a refusal would cost a replay
		return false
	}
	return h.lease.Alive() && !h.lease.Draining() && !h.core.executor.IsIsolated()
}

// callResident returns the execution that has the call, or nil if this worker has none for the row that is idle.
func (h *leaseHolder) callResident(row *storage.Instance, call *directCall) *execution {
	x := h.residents.find(row.ID)
	if x == nil || row.Owner != h.lease.ID || x.journal.row.Token != row.Token {
		return nil
	}
	// An execution that is idle has stored all that it knows, and nothing that is posted later can come before the call.
	if !x.mailbox.postIfIdle(func() { x.takeDirectCall(call, x.isAtRest()) }) {
		return nil
	}
	return x
}

// callParked returns a new execution that has the call, or nil if there is no room for one.
func (h *leaseHolder) callParked(row *storage.Instance, call *directCall) *execution {
	x := newExecution(h, *row, nil)
	x.journal.isUnclaimed = true
	x.mailbox.post(func() { x.dismissed = !x.takeDirectCall(call, true) })
	if !h.residents.addNew(x, len(call.event.Payload)) {
		return nil
	}
	return x
}

// isAtRest reports whether an idle execution could end now, and lose nothing but the time of a replay.
func (x *execution) isAtRest() bool {
	status := x.machine.Status()
	switch {
	case status.Phase != engine.Waiting || status.Ending != nil || status.OnTrial || status.NeedsIsolation:
		return false
	case len(x.attempts.cancels) > 0 || len(x.attempts.waiting) > 0:
		return false
	}
	return max(x.journal.row.InboxSent, x.mailbox.inboxSent.Load()) == x.journal.row.InboxSeen
}

// takeDirectCall gives the machine the call if the execution is at rest, unless the run shows that the store would not accept it.
// It reports whether it has.
func (x *execution) takeDirectCall(call *directCall, isAtRest bool) bool {
	if !isAtRest || x.state.HasReceivedCall(call.event.Call) || x.state.Unread() >= history.MaxUnread {
		call.isAccepted <- false
		return false
	}
	x.journal.directCall = call
	call.event.Time = x.tick()
	x.machine.Receive(call.event, x.now)
	return true
}

// settleDirectCall follows a write that the store has answered. It reports false if that was refused with a direct call in it,
// and the execution must end.
func (j *journal) settleDirectCall(status storage.WriteStatus) bool {
	call := j.directCall
	switch {
	case call == nil:
		return true
	case status == storage.Applied || status == storage.Repeated:
		if j.isUnclaimed {
			j.row.Epoch++
		}
		j.directCall, j.isUnclaimed = nil, false
		call.isAccepted <- true
		return true
	case status == storage.Yielded && j.isUnclaimed:
		j.isUnclaimed = false // it is certain that the write has claimed nothing
	case status == storage.Yielded:
		j.handBack()
	}
	return false
}
