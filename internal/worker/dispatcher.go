package worker

import (
	"slices"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
)

const (
	// Polling for what other processes have done is this quick while there is work, and slows down to Config.PollInterval
	// when there is none.
	minPoll = 2 * time.Millisecond

	// A poll is only a glance at the queue. These are the longest times between two surveys of it: while the worker leaves
	// instances there that it may come to want, and otherwise.
	surveyWhileBehind = 200 * time.Millisecond
	surveyWhileIdle   = 5 * time.Second

	// A look finds an instance's messages again and again until a write has taken them. So after one that has found more than
	// manySignals, the dispatcher gives the instances time to write.
	manySignals, restPerSignal, longestRest = 32, 100 * time.Microsecond, 10 * time.Millisecond

	// nothingDue is the time until an instance is due, when none ever will be.
	nothingDue = -1
)

// dispatcher claims instances that are due, and tells those in memory of new messages.
//
// It looks for work in two ways. A survey reads the head of every lane, and costs more with each workflow. A glance asks only
// for what the last survey did not show, and is cheap enough to be made many times a second.
type dispatcher struct {
	holder *leaseHolder
	// signals has a value when this process has changed the store in a way that may leave work.
	signals chan struct{}
	view    storage.View
	// surveyAt is when the next survey is due, on this process's clock. It is the zero time if only news can call for one.
	surveyAt time.Time
	// poll is the time from one look to the next, and wasSignalled says that this look did not have to wait for that.
	poll         time.Duration
	wasSignalled bool
	// signalled is how many instances had messages at the last look.
	signalled int
}

func newDispatcher(h *leaseHolder) *dispatcher {
	return &dispatcher{holder: h, signals: make(chan struct{}, 1), surveyAt: time.Now(), poll: h.core.Config.PollInterval}
}

func (d *dispatcher) run() {
	lease := d.holder.lease
	defer d.holder.core.Store.WatchFor(hub.Instances, d.signals)()
	timer := time.NewTimer(0)
	defer timer.Stop()
	pauses, checked := backoff.Default(), time.Now()
	for lease.Alive() && !lease.Draining() {
		d.holder.looks.Begin()
		err := d.look()
		if err == nil && (d.holder.residents.mayLackOne.Swap(false) || pauses.HasWaited() || time.Since(checked) > d.holder.core.Config.Lease) {
			err, checked = d.releaseAbsent(), time.Now()
		}
		if d.holder.looks.End(err); err != nil {
			lease.Report("look for work", err)
			_ = pauses.Wait(lease.Stopping)
			d.surveyWithin(0)
			continue
		}
		pauses.Reset()
		d.rest(timer)
	}
}

// rest waits until it is time to look again.
func (d *dispatcher) rest(timer *time.Timer) {
	h, wait := d.holder, time.Duration(nothingDue)
	if h.core.Store.Remote && d.isFlooded() {
		_ = backoff.Sleep(h.lease.Stopping, min(time.Duration(d.signalled)*restPerSignal, longestRest))
	}
	if !d.surveyAt.IsZero() {
		wait = max(time.Until(d.surveyAt), 0)
	}
	if hasWorkflows := len(h.core.Registry.Names()) > 0; h.core.Store.Remote && hasWorkflows {
		wait = sooner(wait, d.poll)
	}
	timer.Stop()
	if wait > 0 {
		timer.Reset(wait)
	} else if wait == 0 {
		notify(h.residents.wakeUp)
	}
	isSignalled, isWoken := false, false
	select {
	case <-timer.C:
	case <-d.signals:
		isSignalled = true
	case <-h.residents.wakeUp:
		isWoken = true
	case <-h.lease.Stopping.Done():
	case <-h.lease.Context.Done():
	}
	// One look answers all that is pending, whichever of it the select happened to choose.
	d.wasSignalled = take(d.signals) || isSignalled
	if take(h.residents.wakeUp) || isWoken {
		d.surveyWithin(0)
	}
}

// sooner returns the shorter of two waits, either of which may be nothingDue.
func sooner(a, b time.Duration) time.Duration {
	if a < 0 || b >= 0 && b < a {
		return b
	}
	return a
}

// surveyWithin brings the next survey forward, unless wait is nothingDue.
func (d *dispatcher) surveyWithin(wait time.Duration) {
	if wait < 0 {
		return
	}
	if at := time.Now().Add(wait); d.surveyAt.IsZero() || at.Before(d.surveyAt) {
		d.surveyAt = at
	}
}

func (d *dispatcher) look() error {
	h := d.holder
	d.poll = min(d.poll+d.poll/2, h.core.Config.PollInterval)
	workflows, untilResumed := h.pauses.without(h.lines.names())
	if h.core.executor.IsIsolated() {
		workflows = nil // other workers can run them meanwhile
	}
	wasFlooded := d.isFlooded()
	d.signalled = 0
	if h.core.Store.Remote && !wasFlooded && time.Now().Before(d.surveyAt) && slices.Equal(workflows, d.view.Workflows) {
		if isEnough, err := d.glance(); isEnough || err != nil {
			return err
		}
	}
	d.surveyAt = time.Time{}
	d.surveyWithin(untilResumed)
	return d.survey(workflows)
}

func (d *dispatcher) survey(workflows []string) error {
	h := d.holder
	if err := h.publisher.PublishNew(h.lines.wasClosed); err != nil {
		return err
	}
	if h.core.Store.Remote {
		d.surveyWithin(surveyWhileIdle)
	}
	heads, now, err := h.core.Store.Heads(h.lease.Context, workflows)
	if err != nil {
		return err
	}
	d.view = storage.View{Workflows: workflows, Heads: heads, Until: now.Add(surveyWhileIdle)}
	hadResidents := !h.residents.isEmpty() // the claim tells the new ones of their messages
	if err := d.claim(now); err != nil || !hadResidents {
		return err
	}
	signals, err := h.core.Store.Signalled(h.lease.Context, h.lease.ID)
	d.nudge(signals)
	return err
}

// glance reports false if there is so much news that it takes a survey.
func (d *dispatcher) glance() (isEnough bool, err error) {
	h := d.holder
	if len(d.view.Workflows) == 0 && h.residents.isEmpty() { // as on a worker that only serves queues
		return true, nil
	}
	news, err := h.core.Store.Glance(h.lease.Context, h.lease.ID, d.view)
	if err != nil {
		return false, err
	}
	d.nudge(news.Signals)
	if news.IsPartial || len(news.Heads) == 0 {
		return !news.IsPartial, nil
	}
	for _, head := range news.Heads {
		d.view.Heads = storage.WithHead(d.view.Heads, head)
	}
	return true, d.claim(h.lease.Now())
}

// isFlooded reports whether the last look found more messages than a glance would return.
func (d *dispatcher) isFlooded() bool { return d.signalled >= manySignals }

func (d *dispatcher) nudge(signals []storage.Signal) {
	d.signalled = len(signals)
	if d.holder.residents.nudge(signals) {
		d.expectMore()
	}
}

// expectMore speeds up the polling after work was found, unless this process has made that work and will signal the next.
func (d *dispatcher) expectMore() {
	if !d.wasSignalled {
		d.poll = minPoll
	}
}

// claim takes what the worker wants of the lanes in its view. now must not be ahead of the store's clock.
func (d *dispatcher) claim(now time.Time) error {
	h := d.holder
	plan := h.residents.plan(d.view.Heads, now, d.appetite)
	if len(plan.Shares) == 0 {
		if !plan.Next.IsZero() {
			d.surveyWithin(plan.Next.Sub(now))
		}
		if h.core.Store.Remote && d.isBehind(now) {
			d.surveyWithin(surveyWhileBehind)
		}
		return nil
	}

	claimed, err := h.core.Store.Claim(h.lease.Context, h.lease.ID, plan.Shares, plan.Places)
	executions := make([]*execution, len(claimed))
	for i := range claimed {
		executions[i] = newExecution(h, claimed[i].Instance, nil)
		// The lease's estimate of the time is a little behind, and by that the instance might not be due yet.
		executions[i].now, executions[i].journal.rowChecked, executions[i].referral.from = now, now, claimed[i].Lane
	}
	h.residents.addClaimed(claimed, executions)
	if len(claimed) == 0 {
		// What is due is locked, or another worker was first. A glance would show neither when that has changed.
		d.view = storage.View{}
		d.surveyWithin(min(d.poll, surveyWhileBehind))
		return err
	}
	d.expectMore()
	d.surveyWithin(0)
	return err
}

// isBehind reports whether the queue has instances that the worker would claim if it had more room or more appetite.
func (d *dispatcher) isBehind(now time.Time) bool {
	return slices.ContainsFunc(d.view.Heads, func(head storage.Head) bool { return head.Lane.IsThrottled() || !head.Due.After(now) })
}

func (d *dispatcher) appetite(line string, lane storage.Lane) int {
	workflow, _ := storage.SplitLine(line)
	return d.holder.core.executor.Appetite(workflow, func(limit string) bool { return storage.ThrottledAt(limit) == lane })
}

// releaseAbsent releases instances whose rows name this lease though they are not in memory. That happens when a claim or a
// creation was committed and its reply was lost.
func (d *dispatcher) releaseAbsent() error {
	store, lease := d.holder.core.Store, d.holder.lease
	ids, err := store.Owned(lease.Context, lease.ID)
	if ids = d.holder.residents.absent(ids); err != nil || len(ids) == 0 {
		return err
	}
	defer store.Signal()
	return store.Release(lease.Context, lease.ID, ids)
}
