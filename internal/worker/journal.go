package worker

import (
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/worker/lease"
	"github.com/sagagen/saga/internal/worker/residency"
)

const (
	inboxBatch = 1000
	// maxYields is how often a run's end gives way to new events. A steady stream of them would put it off for ever, so it then
	// goes first, and they are recorded as unread after it. It always gives way to any other message.
	maxYields = 3
)

// ErrDeclined says that the worker did not create the instance, as far as it knows, and that the caller should.
var ErrDeclined = errors.New("the worker cannot take the instance now")

// startRequest is a call of Core.Start, which waits for its instance's first commit.
type startRequest struct {
	events  []history.Event // the history so far, which is only the start
	answers chan startAnswer
}

type startAnswer struct {
	result storage.Result
	err    error
}

// journal is an execution's view of its instance in the store: the row, the history and the inbox. Its methods repeat a
// call until the store answers, and those that return a bool return false if the execution must end.
type journal struct {
	store  *hub.Hub
	lease  *lease.Lease
	codecs []history.Codec

	row storage.Instance // as of the last write
	// rowChecked is a time, on the store's clock, after which a claim or a write has locked the row. A send holds that lock
	// while it takes its time from the same clock, so row.InboxSent counts every message that was sent before rowChecked.
	rowChecked time.Time
	// request is set until the instance has been created.
	request *startRequest
	// directCall is set while the machine has a call that no write has made durable, and isUnclaimed if that write must also
	// claim the instance. See direct_call.go.
	directCall  *directCall
	isUnclaimed bool
	// inboxRead is the position of the last message that the machine was given, and unreadable says that the next one
	// cannot be decoded.
	inboxRead  int64
	unreadable bool
	// superseded is the position up to which damaged messages are to be discarded.
	superseded int64
	// yields is how many writes in a row have given way to messages.
	yields int
}

func (j *journal) readHistory() (run *instance.Run, ok bool) {
	if j.request != nil {
		return &instance.Run{Events: j.request.events}, true
	}
	ok = j.lease.Retry("read a history", j.row.ID, func() (err error) {
		run, err = instance.ReadEvents(j.lease.Context, j.store, &j.row, j.codecs)
		return err
	})
	return run, ok && !errors.Is(run.Flaw, instance.ErrExpired) // the worker has lost the instance if its run is gone
}

// hasMessages reports whether the inbox is known to have messages that the machine can be given.
func (j *journal) hasMessages() bool { return j.row.InboxSent > j.inboxRead && !j.unreadable }

// inboxCheckedAt returns a time before which no message was sent that the machine has not been given.
func (j *journal) inboxCheckedAt() time.Time {
	if j.row.InboxSent > j.inboxRead {
		return time.Time{}
	}
	return j.rowChecked
}

// readInbox gives the machine all the messages that are known to have come. An order to undo the run first goes through vet.
func (j *journal) readInbox(m *engine.Machine, run *engine.State, now func() time.Time, vet func(*history.Event) bool) bool {
	for j.hasMessages() {
		messages, ok := j.messagesAfter(j.inboxRead, int(min(j.row.InboxSent-j.inboxRead, inboxBatch)))
		if !ok || len(messages) == 0 {
			return false // if messages are missing, another worker has taken them, and so the instance
		}
		at := now()
		for _, received := range messages {
			events, err := history.Decode(nil, received.Data, j.codecs)
			if errors.Is(err, history.ErrDamaged) {
				events, err = discardIfSuperseded(j, run, received, err)
			}
			if err != nil {
				j.unreadable = true
				m.Stick(engine.MessageError{Err: fmt.Errorf("message %d in the inbox cannot be used: %w", received.Position, err)})
				return j.lease.Alive()
			}
			for i := range events {
				msg := &events[i]
				if msg.Kind == history.UndoOrdered && !vet(msg) {
					return false
				}
				msg.Time = received.Sent.UTC()
				m.Receive(*msg, at)
			}
			j.inboxRead = received.Position
		}
		j.row.InboxSent = max(j.row.InboxSent, j.inboxRead)
	}
	return true
}

// peekInbox returns those of the messages that can be decoded, and leaves them in the inbox.
func (j *journal) peekInbox() (events []history.Event, ok bool) {
	for position := j.inboxRead; position < j.row.InboxSent; {
		messages, ok := j.messagesAfter(position, inboxBatch)
		if !ok || len(messages) == 0 {
			return nil, false
		}
		for _, received := range messages {
			events, _ = history.Decode(events, received.Data, j.codecs) // one that cannot makes the run stuck when it is read
			position = received.Position
		}
	}
	return events, true
}

// messagesAfter returns at most limit of the messages that follow a position, and none only if there are none.
func (j *journal) messagesAfter(position int64, limit int) (messages []storage.Received, ok bool) {
	ok = j.lease.Retry("read an inbox", j.row.ID, func() (err error) {
		messages, err = j.store.Inbox(j.lease.Context, j.row.ID, position, limit)
		return err
	})
	return messages, ok
}

// newWrite returns a write that keeps the instance, and changes nothing but how much of the inbox has been read. It has the
// row's token, epoch, owner and number of appends, which are the fence: the store refuses it if any of them has changed.
func (j *journal) newWrite() storage.Write {
	w := storage.Write{
		ID: j.row.ID, Token: j.row.Token, Epoch: j.row.Epoch, Owner: j.lease.ID, Seq: j.row.Seq,
		Workflow: j.row.Workflow, Version: j.row.Version, Status: j.row.Status, Summary: j.row.Summary, Gate: j.row.Gate, InboxSeen: j.inboxRead,
		OutrunsEvents: j.yields >= maxYields,
	}
	if j.request != nil {
		start := &j.request.events[0]
		w.Create, w.Labels, w.Priority = true, storage.LabelsOf(start.Metadata), start.Priority
	}
	return w
}

// changesRow reports whether a write with no events is worth making.
func (j *journal) changesRow(w *storage.Write) bool {
	return w.Hold != storage.Keep || w.Status != j.row.Status || w.InboxSeen != j.row.InboxSeen || w.Gate != j.row.Gate || w.Version != j.row.Version
}

// commit makes a write with the contents, and brings the row up to date if it is durable. A creation has a caller that waits,
// and so gets only a few tries.
func (j *journal) commit(w storage.Write, c contents) (status storage.WriteStatus, ok bool) {
	var result storage.Result
	try := func() (err error) {
		if err := c.encodeInto(&w, j.codecs); err != nil {
			return err
		}
		result, err = j.store.Commit(j.lease.Context, w)
		return err
	}
	if !w.Create {
		ok = j.lease.Retry("write", j.row.ID, try)
	} else if _, err := backoff.Retry(j.lease.Context, storage.IsRefusal, func() (struct{}, error) { return struct{}{}, try() }); err == nil {
		ok = true
	} else if j.lease.Context.Err() == nil {
		j.answerStart(result, err)
	}
	if !ok || result.Status == storage.Fenced {
		return result.Status, ok
	}
	j.row.InboxSent = max(j.row.InboxSent, result.InboxSent)
	if result.Status == storage.Yielded {
		j.yields++
	} else {
		j.yields = 0
		j.row.Status, j.row.Summary, j.row.Gate, j.row.InboxSeen, j.row.Version = w.Status, w.Summary, w.Gate, w.InboxSeen, w.Version
		if w.Data != nil {
			j.row.Seq++
		}
		j.answerStart(result, nil)
	}
	return result.Status, true
}

// answerStart does nothing unless a call of Core.Start is waiting.
func (j *journal) answerStart(result storage.Result, err error) {
	if j.request != nil {
		j.request.answers <- startAnswer{result, err}
		j.request = nil
	}
}

// handBack returns the instance to the queue as it was.
func (j *journal) handBack() {
	if !j.row.Dirty {
		w := j.newWrite()
		w.Hold = storage.Enqueue
		j.commit(w, contents{})
		return
	}
	// A write would clear the mark that the instance's last owner was lost.
	j.lease.Retry("hand back an instance", j.row.ID, func() error {
		defer j.store.Signal()
		return j.store.Release(j.lease.Context, j.lease.ID, []string{j.row.ID})
	})
}

// parkAsStuck parks, until its next try, an instance for which there can be no machine.
func (j *journal) parkAsStuck(w storage.Write, readable []history.Event, cause error, now time.Time) {
	var events []history.Event
	w.Hold = storage.ParkUntil
	if events, w.Wake = engine.StickUnusable(readable, cause, j.row.Dirty, now); events != nil {
		w.Data, _ = history.Encode(events, nil) // no payload is in it, and the codec may be what is broken
	}
	if !j.row.Status.Ended() {
		w.Status, w.Summary = storage.Stuck, storage.Summary{Note: instance.NewNote(engine.Trouble{Err: history.Capture(cause)}, nil)}
	}
	// Its messages keep it due, so it would be claimed again at once. The first report is not delayed.
	if wasStuck := events == nil || j.row.Status == storage.Stuck; wasStuck && j.hasMessages() {
		_ = backoff.Sleep(j.lease.Stopping, min(w.Wake.Sub(now), residency.UnreadablePause))
	}
	j.commit(w, contents{})
}
