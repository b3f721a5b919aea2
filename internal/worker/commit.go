package worker

import (
	"slices"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// verdict is where a commit leaves the execution.
type verdict uint8

const (
	kept      verdict = iota
	overtaken         // the run was about to end, but there are messages to read first
	left              // the instance is no longer this execution's
)

var phaseStatus = map[engine.Phase]storage.Status{
	engine.Paused: storage.Paused, engine.Stuck: storage.Stuck, engine.RollingBack: storage.RollingBack,
	engine.Queued: storage.Queued, engine.Running: storage.Running, engine.Waiting: storage.Waiting,
}

// write returns a write that passes the fence and changes nothing.
func (x *execution) write() storage.Write {
	w := storage.Write{
		ID: x.row.ID, Token: x.row.Token, Epoch: x.row.Epoch, Owner: x.id, Seq: x.row.Seq,
		Workflow: x.row.Workflow, Status: x.row.Status, Summary: x.row.Summary, Gate: x.gate, InboxSeen: x.inboxRead,
	}
	if x.creation != nil {
		w.Create, w.Labels, w.Priority = true, storage.LabelsOf(x.creation.start.Metadata), x.creation.start.Priority
	}
	return w
}

// prepare completes the next write, and returns its events, and the closing among them if there is one.
func (x *execution) prepare(w *storage.Write) (events []*history.Event, closing *engine.Closing) {
	m, b := x.machine, &x.unwritten
	taken := m.Take()
	b.Events, b.Consumed, b.Progress = append(b.Events, taken.Events...), b.Consumed+taken.Consumed, b.Progress || taken.Progress
	if len(b.Events) > 0 && !x.unreadable {
		x.active = x.clock
	}
	events = b.Events
	closing = m.Closing()
	w.Consumed, w.Progress, w.Summary = b.Consumed, b.Progress, x.summary(closing)
	switch {
	case closing == nil:
		w.Hold, w.Wake = x.hold(len(events) > 0)
		if w.Status = phaseStatus[m.Phase()]; m.Ending() != nil {
			w.Status = instance.EndStatus(m.Ending().Kind)
		}
		return events, nil
	case closing.Next != nil:
		x.queueNextRun(closing)
		w.NewRun, w.Workflow, w.Status, w.Hold = true, closing.Next[0].Name, storage.Running, storage.Enqueue
	default:
		w.Final, w.Status, w.Consumed = true, instance.EndStatus(closing.Events[len(closing.Events)-1].Kind), w.Consumed+closing.Unread
		if !closing.Reports && x.gate == "" {
			w.Hold = storage.Retire
		}
	}
	w.Progress = true
	return history.Each(history.Each(slices.Clip(events), closing.Events), closing.Next), closing
}

// commit makes what the machine has decided durable. Nothing acts on a decision before that.
func (x *execution) commit() verdict {
	w := x.write()
	events, closing := x.prepare(&w)
	if len(events) == 0 && w.Hold == storage.Keep && w.Status == x.row.Status && w.InboxSeen == x.row.InboxSeen && w.Gate == x.row.Gate {
		return kept
	}
	result, ok := x.send(&w, events)
	switch {
	case !ok:
		return left
	case result.Status == storage.Exists:
		x.answerStart(result, nil)
		return left
	case result.Status == storage.Fenced:
		x.Logger.Debug("saga: the worker has lost an instance", "instance", x.row.ID)
		return left
	}
	x.row.InboxSent = max(x.row.InboxSent, result.InboxSent)
	if result.Status == storage.Yielded {
		return overtaken
	}
	x.row.Status, x.row.Summary, x.row.Gate, x.row.InboxSeen = w.Status, w.Summary, w.Gate, w.InboxSeen
	if x.unwritten = (engine.Batch{}); w.Data != nil {
		x.row.Seq++
	}
	if closing != nil {
		x.machine.Closed(closing)
		events = events[:len(events)-len(closing.Next)]
	}
	x.answerStart(result, nil)
	x.acknowledge(events)
	if w.Hold != storage.Keep {
		return left
	}
	if x.Forgetful && len(events) > 0 && !x.workflow.RunsOnce {
		x.forget()
	}
	return kept
}

// send repeats a write until the store answers. A creation has a caller that waits, and gets only a few tries.
func (x *execution) send(w *storage.Write, events []*history.Event) (result storage.Result, ok bool) {
	try := func() (err error) {
		if w.Data == nil && len(events) > 0 {
			if w.Data, err = history.EncodeEach(events, x.Codecs); err != nil {
				return err
			}
		}
		result, err = x.Store.Commit(x.ctx, *w)
		return err
	}
	if !w.Create {
		ok = x.persist("write", try)
		return result, ok
	}
	result, err := backoff.Retry(x.ctx, storage.IsRefusal, func() (storage.Result, error) {
		err := try()
		return result, err
	})
	if err != nil && x.ctx.Err() == nil {
		x.answerStart(result, err)
	}
	return result, err == nil
}

// acknowledge tells everyone who waits for a commit: checkpoints, observers, and then those who want the result.
func (x *execution) acknowledge(events []*history.Event) {
	for _, saved := range x.saves {
		saved <- nil
	}
	x.saves = nil
	if x.unannounced != nil && len(events) > 0 {
		x.observe(x.unannounced)
		x.unannounced = nil
	}
	for _, e := range events {
		x.observe(e)
	}
	ending := x.machine.Ending()
	if ending == nil {
		return
	}
	// An operator may have reopened a failed rollback by now, so those who wait must ask the store.
	if ending.Rollback != nil && len(ending.Rollback.Failures) > 0 {
		ending = nil
	}
	if x.leave != nil {
		x.leave(ending)
		x.leave = nil
	}
	x.Store.Announce(x.row.ID, ending)
}

func (x *execution) observe(e *history.Event) {
	switch e.Kind {
	case history.WorkflowStuck:
		x.Logger.Error("saga: an instance is stuck", "workflow", x.row.Workflow, "instance", x.row.ID, "error", e.Err)
	case history.RollbackStepErrored:
		name := e.Name // an interpreter's mark names its state, and has no step
		if step, _ := x.machine.Subject(e.Op); step != nil {
			name = step.Name
		}
		x.Logger.Error("saga: a rollback has failed", "workflow", x.row.Workflow, "instance", x.row.ID, "step", name, "error", e.Err)
	}
	for _, observer := range x.Observers {
		func() {
			defer func() {
				if p := recover(); p != nil {
					x.Logger.Error("saga: an observer panicked", "instance", x.row.ID, "event", e.Kind, "panic", p)
				}
			}()
			observer(x.ctx, x.row.ID, x.machine.State, e)
		}()
	}
}
