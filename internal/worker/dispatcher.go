package worker

import (
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/storage"
)

const (
	// Polling for what other processes have done is quick while there is work, and slows down when there is none.
	minPoll = 2 * time.Millisecond
	maxPoll = 200 * time.Millisecond

	// nothingDue is the time until an instance is due, when none ever will be.
	nothingDue = -1
)

// dispatcher claims instances that are due, and tells those in memory of new messages.
type dispatcher struct{ holder *leaseHolder }

func (d dispatcher) run() {
	store, lease, wakeUp := d.holder.core.Store, d.holder.lease, d.holder.residents.wakeUp
	defer store.Watch(wakeUp)()
	timer := time.NewTimer(0)
	defer timer.Stop()
	pauses, poll, checked := backoff.Default(), maxPoll, time.Now()
	for lease.Alive() && !lease.Draining() {
		d.holder.looks.Begin()
		found, wait, err := d.look()
		if err == nil && (pauses.HasWaited() || time.Since(checked) > d.holder.core.Config.Lease) {
			err, checked = d.releaseAbsent(), time.Now()
		}
		if d.holder.looks.End(err); err != nil {
			lease.Report("look for work", err)
			_ = pauses.Wait(lease.Stopping)
			continue
		}
		pauses.Reset()
		poll = min(poll+poll/2, maxPoll)
		if found {
			poll = minPoll
		} else if wait == 0 {
			wait = poll // what is due is locked
		}
		if store.Remote {
			wait = sooner(wait, poll)
		}
		timer.Stop()
		if wait > 0 {
			timer.Reset(wait)
		} else if wait == 0 {
			notify(wakeUp)
		}
		select {
		case <-timer.C:
		case <-wakeUp:
		case <-lease.Stopping.Done():
		case <-lease.Context.Done():
		}
	}
}

// sooner returns the shorter of two waits, either of which may be nothingDue.
func sooner(a, b time.Duration) time.Duration {
	if a < 0 || b >= 0 && b < a {
		return b
	}
	return a
}

// look reports whether it found any work, and how long it is until more is due.
func (d dispatcher) look() (found bool, wait time.Duration, err error) {
	h := d.holder
	if err := h.publisher.PublishNew(); err != nil {
		return false, 0, err
	}
	if found, wait, err = d.claim(); err != nil || h.residents.isEmpty() {
		return found, wait, err
	}
	ids, err := h.core.Store.Signalled(h.lease.Context, h.lease.ID)
	return h.residents.nudge(ids) || found, wait, err
}

func (d dispatcher) claim() (found bool, wait time.Duration, err error) {
	h := d.holder
	workflows, wait := h.pauses.without(h.core.Registry.Names())
	if h.core.executor.IsIsolated() {
		workflows = nil // other workers can run them meanwhile
	}
	heads, now, err := h.core.Store.Heads(h.lease.Context, workflows)
	if err != nil {
		return false, 0, err
	}
	plan := h.residents.plan(heads, now, d.appetite)
	if len(plan.Shares) == 0 {
		if !plan.Next.IsZero() {
			wait = sooner(wait, plan.Next.Sub(now))
		}
		return false, wait, nil
	}

	claimed, err := h.core.Store.Claim(h.lease.Context, h.lease.ID, plan.Shares, plan.Places)
	executions := make([]*execution, len(claimed))
	for i := range claimed {
		executions[i] = newExecution(h, claimed[i].Instance, nil)
		// The lease's estimate of the time is a little behind, and by that the instance might not be due yet.
		executions[i].now, executions[i].journal.rowChecked = now, now
	}
	h.residents.addClaimed(claimed, executions)
	return len(claimed) > 0, 0, err
}

func (d dispatcher) appetite(workflow string, lane storage.Lane) int {
	return d.holder.core.executor.Appetite(workflow, func(limit string) bool { return storage.ThrottledAt(limit) == lane })
}

// releaseAbsent releases instances whose rows name this lease though they are not in memory. That happens when a claim or a
// creation was committed and its reply was lost.
func (d dispatcher) releaseAbsent() error {
	store, lease := d.holder.core.Store, d.holder.lease
	ids, err := store.Owned(lease.Context, lease.ID)
	if ids = d.holder.residents.absent(ids); err != nil || len(ids) == 0 {
		return err
	}
	defer store.Signal()
	return store.Release(lease.Context, lease.ID, ids)
}
