package worker

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/stack"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/worker/admission"
	"github.com/sagagen/saga/internal/worker/registry"
	"github.com/sagagen/saga/internal/worker/residency"
	"github.com/sagagen/saga/internal/worker/room"
)

// execution is an instance in a worker's memory. It goes round the loop that engine.Machine describes, and has a goroutine
// only while it has something to do. Others reach it through its mailbox. Its methods that return a bool return false if it must end.
type execution struct {
	id       string
	holder   *leaseHolder
	workflow *registry.Workflow
	state    *engine.State
	machine  *engine.Machine

	journal    journal
	mailbox    mailbox
	attempts   attempts
	admission  admission.Admission
	place      admission.Place
	seat       room.Seat
	referral   referral
	announcer  announcer
	summarizer summarizer
	watchdog   watchdog
	warner     payload.Warner

	// now is the latest time that the machine was told. arrived and lastActive are as in residency.Facts.
	now, arrived, lastActive time.Time
	// alarm wakes the execution for its next turn. It is nil until one is needed.
	alarm *time.Timer
	// dismissed says that this execution can write nothing more, as when the worker has claimed the instance anew.
	dismissed bool
}

// newExecution is given a request only for an instance that is still to be created.
func newExecution(h *leaseHolder, row storage.Instance, request *startRequest) *execution {
	core := h.core
	wf := core.Registry.Lookup(row.Workflow)
	x := &execution{
		id: row.ID, holder: h, workflow: wf,
		journal:   journal{store: core.Store, lease: h.lease, codecs: core.Config.Codecs, row: row, request: request, inboxRead: row.InboxSeen},
		mailbox:   mailbox{closed: make(chan struct{})},
		admission: admission.New(wf.Limits(), core.Store, h.lease, &row),
		watchdog:  watchdog{period: core.Config.Patience / 2, spare: &h.spareTimers},
		warner:    payload.Warner{Logger: core.Config.Logger, Workflow: row.Workflow, Instance: row.ID},
	}
	x.attempts.x, x.announcer = x, announcer{core: core, ctx: h.lease.Context, row: &x.journal.row}
	x.mailbox.x = x
	return x
}

// needsPlaceInLine reports whether a claimed instance is about to take its first ticket.
func (x *execution) needsPlaceInLine() bool {
	return x.workflow.Limits().Exist() && x.journal.row.Gate == "" && x.journal.row.Status == storage.Queued
}

// tick returns the store's time. A renewal of the lease can set the estimate of that back, and a history's times must not go
// backwards.
func (x *execution) tick() time.Time {
	if now := x.holder.lease.Now(); now.After(x.now) {
		x.now = now
	}
	return x.now
}

// run makes the calling goroutine the execution's, until the execution ends or has to wait.
func (x *execution) run() {
	stack.GrowTo8KiB()
	isIdle := false
	defer func() {
		if !isIdle {
			x.exit()
		}
	}()
	defer x.survivePanic()
	if x.machine != nil || x.load() {
		isIdle = x.takeTurns()
	}
}

// takeTurns goes round the loop until the execution is idle, or must end.
func (x *execution) takeTurns() (isIdle bool) {
	rereadInbox := false
	for x.holder.lease.Alive() {
		x.mailbox.runPosted()
		if x.dismissed || !x.readInbox() {
			return false
		}
		actions, overtaken, ok := x.takeTurn()
		if !ok {
			return false
		}
		if overtaken {
			continue
		}
		x.attempts.interrupt(actions.Interrupts)
		// The commit may have shown that there are messages. A pause or a cancellation among them was sent before the commit,
		// and so must come before the attempts that it starts. One more reading is enough for that, and more would let a
		// stream of events starve the attempts.
		if rereadInbox = x.journal.hasMessages() && !rereadInbox; rereadInbox {
			continue
		}
		mayWait, ok := x.act(actions.Deliveries)
		if !ok {
			return false
		}
		// The lease's end wakes every execution once, and this turn may have used that up.
		if mayWait && x.holder.lease.Context.Err() == nil && x.mailbox.goIdle() {
			return true
		}
	}
	return false
}

// load builds the machine, unless the history cannot be used, the instance is another package's, or there is no room for it.
func (x *execution) load() bool {
	x.arrived = x.tick()
	x.lastActive = x.arrived
	run, ok := x.journal.readHistory()
	if !ok {
		return false
	}
	row, err := &x.journal.row, run.Flaw
	if err == nil {
		x.state, err = engine.Fold(run.Events)
	}
	var owner ownership
	if err == nil && x.journal.request == nil && row.Status != storage.Terminated {
		if owner, ok = judgeOwnership(x.holder, x.workflow, x.id, x.state); !ok {
			return false
		}
		err = owner.refusal
	}
	if err != nil {
		x.setAside(run.Events, err)
		return false
	}
	if owner.handBack {
		x.holder.pauses.pause(row.Line())
	}
	if owner.handBack || x.journal.request == nil && !x.holder.residents.load(&x.seat, x.state.Size()) {
		x.state, run.Events = nil, nil // the write may take a while, and memory is short
		x.journal.handBack()
		return false
	}

	version := x.holder.core.Config.Version
	var move *history.Event
	if x.state.Version() != "" && x.state.Version() != version {
		if move = x.takeOverVersion(run.Events); move == nil {
			return false
		}
	}
	x.admission.Begin(x.state)
	cfg := x.machineConfig()
	cfg.Refers = true
	cfg.Limited = x.admission.State == admission.Asking
	if !owner.unsure {
		cfg.Package = x.workflow.PackageDigest
	}
	x.machine = engine.NewMachine(cfg, x.state, run.Events, x.tick())
	if isFirstAppend := row.Seq == row.RunStart+1; isFirstAppend && !x.state.HasBegun() && x.state.Failure() == nil {
		x.announcer.pendingStart = x.state.Start
	}
	if move != nil {
		x.machine.Receive(history.Event{Kind: history.WorkflowMoved, Version: version, Order: move.Order}, x.now)
	}
	x.machine.Inherit(row.Dirty, row.Losses)
	x.takeKeyFromInput()
	if reason := x.holder.core.runaways.reasonFor(row.Token); reason != nil && x.state.Failure() == nil {
		x.machine.Stick(reason)
		x.machine.Concede()
	}
	return row.Status != storage.Terminated || x.confirmTermination()
}

// confirmTermination terminates the run if neither its history nor its inbox does so. A worker that could not read the history
// has then dropped the order, and a request from the parent would otherwise undo what the operator meant to leave in place.
func (x *execution) confirmTermination() bool {
	if !x.readInbox() {
		return false
	}
	if !x.journal.unreadable && !x.state.WasTerminated() {
		x.machine.Receive(history.Event{Kind: history.WorkflowTerminated}, x.tick())
	}
	return true
}

func (x *execution) machineConfig() engine.Config {
	cfg := &x.holder.core.Config
	return engine.Config{
		ID: x.id, Workflow: &x.workflow.Workflow, Version: cfg.Version, Grace: cfg.Grace, Watchdog: &x.watchdog, Logger: cfg.Logger, Warner: &x.warner,
	}
}

// readInbox goes to the store only if there are messages.
func (x *execution) readInbox() bool {
	j := &x.journal
	if j.request != nil || j.directCall != nil || j.unreadable {
		return true
	}
	j.row.InboxSent = max(j.row.InboxSent, x.mailbox.inboxSent.Load())
	before := j.inboxRead
	ok := j.readInbox(x.machine, x.state, x.tick, x.vetUndo)
	if j.inboxRead > before {
		x.admission.AskAgain()
		x.referral.restart()
	}
	return ok
}

// takeTurn advances the machine and makes its output durable. overtaken says that the run was about to end, and that nothing
// was written because there are messages to read first.
func (x *execution) takeTurn() (actions engine.Actions, overtaken, ok bool) {
	out, ok := x.advance()
	if !ok {
		return actions, false, false
	}
	if x.journal.request != nil {
		out.Events = append([]*history.Event{x.state.Start}, out.Events...)
	}
	hasNewEvents := len(out.Events)+len(out.Retries) > 0
	if hasNewEvents && !x.journal.unreadable {
		x.lastActive = x.now
	}
	x.admission.ChooseGate(x.state, out.Status)
	if out.Closing != nil && out.Closing.Next != nil && x.changesLimits(&out.Closing.Next[0]) {
		out.Closing.QueueNextRun()
	}
	facts := x.facts(out.Status)
	facts.HasNewEvents = hasNewEvents
	decision := x.holder.core.Config.Residency(facts)

	w := x.newWrite()
	w.Summary, w.Version = x.summarizer.summarize(x.state, &out, x.journal.codecs), x.state.Destination()
	if decision.Hold == storage.Refer {
		w.Lane = x.referral.to
	}
	written := contents{
		events: describeOutput(&w, &out, decision), replies: repliesOf(&out), retries: out.Retries,
		offers: offersOf(&out, x.state, x.workflow), version: x.state.Version(), recalls: out.Recalls,
	}
	if slices.ContainsFunc(written.events, setsMetadata) {
		w.Relabel, w.Labels = true, storage.LabelsOf(x.state.Metadata())
	}
	if call := x.journal.directCall; call != nil {
		w.DirectCall, w.Claims = call.event.Call, x.journal.isUnclaimed
	}
	if written.isEmpty() && !out.NeedsInboxCheck && !x.journal.changesRow(&w) {
		return x.machine.Stored(), false, true
	}
	x.announcer.prepare(&out)
	status, ok := x.journal.commit(w, written)
	x.journal.rowChecked = x.now
	switch {
	case !ok || status == storage.Exists || !x.journal.settleDirectCall(status):
		return actions, false, false
	case status == storage.Fenced:
		x.holder.core.Config.Logger.Debug("saga: the worker has lost an instance", "instance", x.id)
		return actions, false, false
	case status == storage.Yielded:
		return actions, true, true
	}

	actions = x.machine.Stored()
	if out.Closing != nil {
		written.events = written.events[:len(written.events)-len(out.Closing.Next)] // the next run's execution announces those
	}
	x.attempts.confirmSaves()
	if !out.Status.OnTrial {
		x.attempts.rejoin()
	}
	x.announcer.announce(x.state, written)
	if w.Hold == storage.Keep && decision.Replay {
		if run, ok := x.journal.readHistory(); ok && run.Flaw == nil {
			x.machine.Rerun(run.Events)
		}
	}
	return actions, false, w.Hold == storage.Keep
}

// changesLimits reports whether an instance that continues with the given start must give up its place under this workflow's
// limits, or meet others.
func (x *execution) changesLimits(start *history.Event) bool {
	next := x.holder.core.Registry.Lookup(start.Name)
	if next == x.workflow {
		return x.changesKey(start)
	}
	return x.admission.Gate != "" || next == nil || next.Limits().Exist()
}

func (x *execution) newWrite() storage.Write {
	w := x.journal.newWrite()
	w.Gate, w.Lane = x.admission.Gate, x.attempts.lane
	return w
}

func (x *execution) facts(status engine.Status) residency.Facts {
	f := residency.Facts{
		Run: status, Size: x.state.Size(), Now: x.now, Arrived: x.arrived, LastActive: x.lastActive,
		Draining: x.holder.lease.Draining(), RunsOnce: x.workflow.RunsOnce,
		GateIsDue:  x.admission.IsVisitDue(status, x.now, x.journal.unreadable),
		WasRefused: x.admission.State == admission.Refused, InboxUnreadable: x.journal.unreadable,
	}
	x.holder.residents.weigh(&x.seat, &f)
	x.attempts.describe(&f)
	return f
}

// act does the most urgent thing that follows a commit: deliveries, then a visit to the gate, and otherwise attempts. mayWait
// says that only news or the alarm can give the execution more to do.
func (x *execution) act(deliveries []engine.Delivery) (mayWait, ok bool) {
	if len(deliveries) > 0 {
		return false, x.deliver(deliveries)
	}
	if status := x.machine.Status(); !x.admission.IsVisitDue(status, x.now, x.journal.unreadable) {
		if x.place.Leave(); status.Pace > 0 {
			return false, x.bookTurn(status)
		}
		return x.launch(), true
	}
	defer x.place.Leave()
	if !x.place.Wait(x.holder.lease.Context) {
		return false, false
	}
	hasNews, ok := x.admission.Visit(x.state, x.machine)
	if hasNews {
		x.journal.row.InboxSent = max(x.journal.row.InboxSent, x.journal.inboxRead+1)
	}
	if ok && x.admission.State == admission.Refused {
		x.place.Leave()
		ok = x.failIfAncestorsHoldAllSlots()
	}
	return false, ok
}

func (x *execution) deliver(deliveries []engine.Delivery) bool {
	receipts, ok := deliver(&x.journal, x.holder.core.Directory(), deliveries, x.state.Ending() != nil)
	if ok {
		x.machine.Delivered(receipts, x.tick())
	}
	return ok
}

// launch starts the attempts that can start. If the execution may then wait, it sets the alarm for the next turn.
func (x *execution) launch() (mayWait bool) {
	lease, status := x.holder.lease, x.attempts.start()
	if x.journal.hasMessages() {
		return false
	}
	if status.NeedsIsolation && !lease.Draining() {
		if isAlone := x.attempts.isolate(); !lease.Draining() {
			x.machine.BeginTrial(isAlone, x.tick())
		}
		return false
	}
	x.setAlarm(residency.NextTurn(x.facts(status)))
	return true
}

// setAlarm takes a time on the store's clock, or the zero time for never.
func (x *execution) setAlarm(at time.Time) {
	switch {
	case at.IsZero() && x.alarm == nil:
	case at.IsZero():
		x.alarm.Stop()
	case x.alarm == nil:
		x.alarm = time.AfterFunc(at.Sub(x.holder.lease.Now()), x.mailbox.wake)
	default:
		x.alarm.Reset(at.Sub(x.holder.lease.Now()))
	}
}

// survivePanic keeps a history that the engine cannot make sense of from ending the process, and every other instance with it.
func (x *execution) survivePanic() {
	p := recover()
	if p == nil {
		return
	}
	x.holder.core.Config.Logger.Error("saga: the engine panicked", "instance", x.id, "panic", p, "stack", string(debug.Stack()))
	j := &x.journal
	if j.request != nil {
		return
	}
	j.inboxRead, j.row.Dirty = j.row.InboxSeen, j.row.Dirty || len(x.attempts.cancels) > 0
	if run, ok := j.readHistory(); ok {
		x.setAside(run.Events, fmt.Errorf("the history is damaged, or saga has a bug: the engine panicked: %v", p))
	}
}

// setAside deals with an instance for which there can be no machine. It is parked as stuck, unless an operator has
// terminated it and neither a codec nor a newer version could make it readable.
func (x *execution) setAside(readable []history.Event, cause error) {
	x.place.Leave()
	othersMayReadIt := errors.Is(cause, history.ErrSealed) || errors.Is(cause, history.ErrNewer)
	if othersMayReadIt && x.referUnread() {
		return
	}
	x.announcer.logStuck(cause)
	if x.journal.row.Status != storage.Terminated || othersMayReadIt {
		x.journal.parkAsStuck(x.newWrite(), readable, cause, x.tick())
		return
	}
	if !x.tellParentOfTermination(readable[:min(1, len(readable))]) {
		return
	}
	if _, ok := x.admission.Pass(&history.Event{}, ""); ok {
		w := x.newWrite()
		w.Hold, w.InboxSeen, w.Gate = storage.Retire, x.journal.row.InboxSent, ""
		w.Rollback = w.Rollback.Plain().Marked(false, true) // nothing says which of its effects still stand
		x.journal.commit(w, contents{})
	}
}

// tellParentOfTermination needs only the run's start, and does nothing if even that is unusable.
func (x *execution) tellParentOfTermination(start []history.Event) bool {
	state, err := engine.Fold(start)
	if err != nil {
		return true
	}
	x.closeMachine()
	x.state, x.machine = state, engine.NewMachine(x.machineConfig(), state, start, x.tick())
	x.machine.Receive(history.Event{Kind: history.WorkflowTerminated}, x.now)
	if !x.readInbox() {
		return false
	}
	x.machine.Advance(x.tick(), x.journal.inboxCheckedAt())
	return x.deliver(x.machine.Stored().Deliveries)
}

func (x *execution) closeMachine() {
	if x.machine == nil {
		return
	}
	if runaway := x.machine.Close(); runaway != nil {
		x.holder.core.runaways.add(x.journal.row.Token, runaway)
	}
}

func (x *execution) exit() {
	x.closeMachine() // the next execution begins once the mailbox is closed, and must know of code that has run away
	close(x.mailbox.closed)
	x.place.Leave()
	x.attempts.evict()
	x.setAlarm(time.Time{})
	x.holder.residents.remove(x)
	if x.journal.isUnclaimed && x.journal.directCall != nil {
		x.holder.residents.reportAbsence() // the write that claims it may have landed
	}
	x.announcer.leave()
	x.journal.answerStart(storage.Result{}, ErrDeclined)
	x.holder.residents.running.Done()
}
