package worker

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

const (
	maxLosses  = 10
	inboxBatch = 1000
	// unreadablePause slows down the tries at an instance whose messages cannot be taken: they keep it due.
	unreadablePause = 10 * time.Second
)

// persist repeats a call to the store until it succeeds, and reports false if the session ended first.
func (x *execution) persist(doing string, call func() error) bool {
	for retry := backoff.Default(); ; {
		err := call()
		if err == nil {
			return true
		}
		if x.trouble(doing, err, "instance", x.row.ID); retry.Wait(x.ctx) != nil {
			return false
		}
	}
}

func (x *execution) config() engine.Config {
	return engine.Config{ID: x.row.ID, Workflow: &x.workflow.Workflow, Warner: &x.warner, Grace: x.Grace, Watchdog: &x.watch, Logger: x.Logger}
}

func (x *execution) readHistory() (run *instance.Run, ok bool) {
	ok = x.persist("read a history", func() (err error) {
		run, err = instance.ReadEvents(x.ctx, x.Store, &x.row, x.Codecs)
		return err
	})
	return run, ok
}

// load builds the machine, and reports whether there is one.
func (x *execution) load() bool {
	var (
		events []history.Event
		err    error
	)
	if x.creation != nil {
		events = []history.Event{x.creation.start}
		x.unwritten.Events = history.Each(nil, events)
	} else {
		run, ok := x.readHistory()
		if !ok {
			return false
		}
		events, err = run.Events, run.Flaw
	}
	if err == nil {
		x.machine, err = engine.Load(x.config(), events, x.tick())
	}
	if err != nil {
		x.shelve(events, err)
		return false
	}
	switch title, ok := x.titleTo(x.machine.State); {
	case !ok:
		return false
	case title.handBack:
		x.handBack()
		return false
	case title.refusal != nil:
		x.shelve(events, title.refusal)
		return false
	case !title.unsure:
		x.machine.SetPackage(x.workflow.packageDigest)
	}
	if x.row.Seq == x.row.RunStart+1 && x.machine.Phase() == engine.Queued && x.machine.Ending() == nil {
		x.unannounced = &events[0]
	}
	x.machine.Inherit(x.row.Dirty)
	x.bar()
	if r, ok := x.runaways.Load(x.row.Token); ok && x.machine.Failure() == nil {
		x.machine.Stick(r.(*runaway).why)
	} else if x.row.Dirty && x.row.Losses >= maxLosses {
		x.machine.Stick(fmt.Errorf("%d workers in a row were lost while they had this instance, with no progress: "+
			"one of its steps may be crashing the process", x.row.Losses))
	}
	return true
}

// contain keeps a history that the engine cannot make sense of from ending the process, and every other instance with it.
func (x *execution) contain() {
	p := recover()
	if p == nil {
		return
	}
	x.Logger.Error("saga: the engine panicked", "instance", x.row.ID, "panic", p, "stack", string(debug.Stack()))
	if x.creation != nil {
		return
	}
	x.inboxRead, x.row.Dirty = x.row.InboxSeen, x.row.Dirty || len(x.cancels) > 0
	if run, ok := x.readHistory(); ok {
		x.shelve(run.Events, fmt.Errorf("the history is damaged, or saga has a bug: the engine panicked: %v", p))
	}
}

// shelve marks an instance whose history cannot be used as stuck, and parks it until its next try.
func (x *execution) shelve(readable []history.Event, cause error) {
	x.Logger.Error("saga: an instance is stuck", "workflow", x.row.Workflow, "instance", x.row.ID, "error", cause)
	x.letNextJoin()
	if x.row.Status == storage.Terminated && !errors.Is(cause, history.ErrSealed) {
		x.bury(readable)
		return
	}
	w, now := x.write(), x.tick()
	since := now
	events := []history.Event{{Kind: history.WorkflowStuck, Time: now, Err: history.Capture(cause)}}
	if n := len(readable); n > 0 && readable[n-1].Kind == history.WorkflowStuck && readable[n-1].Err.AsError() != nil &&
		readable[n-1].Err.Message == cause.Error() {
		since, events = readable[n-1].Time, nil
	}
	if x.row.Dirty {
		// The write clears the row's mark, and only a history that can be read says which attempts were lost.
		events = []history.Event{{Kind: history.WorkflowStuck, Time: now, Err: history.Capture(cause), Flags: history.StillRunning}}
	}
	if events != nil {
		w.Data, _ = history.Encode(events, nil) // no payload is in it, and the codec may be what is broken
	}
	if !x.row.Status.Ended() {
		w.Status, w.Summary = storage.Stuck, storage.Summary{Note: instance.NewNote(engine.Trouble{Err: history.Capture(cause)}, nil)}
	}
	w.Hold, w.Wake = storage.ParkUntil, engine.StuckRetry(since, now)
	if x.hasMessages() && (events == nil || x.row.Status == storage.Stuck) {
		_ = backoff.Sleep(x.stop, min(w.Wake.Sub(now), unreadablePause))
	}
	x.persist("write", func() error { _, err := x.Store.Commit(x.ctx, w); return err })
}

// bury retires a terminated instance whose history cannot be used. Its start alone is enough to tell its parent.
func (x *execution) bury(readable []history.Event) {
	if m, err := engine.Load(x.config(), readable[:min(1, len(readable))], x.tick()); err == nil {
		if x.machine != nil {
			x.watchUnwinding(x.machine.Close())
		}
		x.machine = m
		if m.Receive(history.Event{Kind: history.WorkflowTerminated}, x.clock); !x.readInbox() {
			return
		}
		if m.Advance(x.tick()); !x.deliver() {
			return
		}
	}
	if _, ok := x.pass(&history.Event{}); !ok {
		return
	}
	w := x.write()
	w.Hold, w.InboxSeen, w.Gate = storage.Retire, x.row.InboxSent, ""
	x.persist("write", func() error { _, err := x.Store.Commit(x.ctx, w); return err })
}

func (x *execution) hasMessages() bool { return x.row.InboxSent > x.inboxRead && !x.unreadable }

// readInbox gives the machine the messages that are known to have come. It reports false if the execution must end.
func (x *execution) readInbox() bool {
	if x.creation != nil {
		return true // a nudge is for the instance that turns out to have this id
	}
	for look := !x.unreadable && x.nudged.Swap(false); look || x.hasMessages(); look = false {
		var messages []storage.Received
		if !x.persist("read an inbox", func() (err error) {
			messages, err = x.Store.Inbox(x.ctx, x.row.ID, x.inboxRead, inboxBatch)
			return err
		}) {
			return false
		}
		if len(messages) == 0 && x.hasMessages() {
			return false // another worker has taken them, and so the instance
		}
		now := x.tick()
		for _, received := range messages {
			events, err := history.Decode(nil, received.Data, x.Codecs)
			if err != nil {
				x.unreadable = true
				x.machine.StickOnMessage(fmt.Errorf("message %d in the inbox cannot be used: %w", received.Position, err))
				return true
			}
			for _, msg := range events {
				msg.Time = received.Sent.UTC()
				x.machine.Receive(msg, now)
			}
			x.inboxRead, x.refused = received.Position, false
		}
		x.row.InboxSent = max(x.row.InboxSent, x.inboxRead)
	}
	return true
}

// forget has the code replayed from what the store holds.
func (x *execution) forget() {
	if run, ok := x.readHistory(); ok && run.Flaw == nil {
		x.machine.Rerun(run.Events)
	}
}
