package worker

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/remote"
	"github.com/sagagen/saga/internal/retention"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/worker/lease"
	"github.com/sagagen/saga/internal/worker/publisher"
	"github.com/sagagen/saga/internal/worker/server"
)

// servedShare is the part of the worker's memory that the stored form of its queues' attempts may take.
const servedShare = 8

var errShutdown = errors.New("saga: the worker is shutting down")

// leaseHolder is a worker's life under one lease. It starts everything that needs the lease, and stops it in order.
type leaseHolder struct {
	core        *Core
	lease       *lease.Lease
	upkeep      Upkeep
	publisher   *publisher.Publisher
	residents   *residents
	pauses      claimPauses
	lines       lines
	looks       hub.Pulse // of the dispatcher
	queueLooks  hub.Pulse
	spareTimers sync.Pool // for watchdogs

	// attempts is the parent of all attempts' contexts.
	attempts       context.Context
	cancelAttempts context.CancelCauseFunc
	chores         sync.WaitGroup
}

func newLeaseHolder(stopping context.Context, core *Core) (*leaseHolder, error) {
	cfg := &core.Config
	h := &leaseHolder{core: core, upkeep: cfg.Upkeep(cfg.Lease)}
	var err error
	if h.lease, err = lease.Take(stopping, core.Store, cfg.Logger, h.upkeep.Term); err != nil {
		return nil, err
	}
	h.lines.registry, h.residents = &core.Registry, newResidents(cfg, storage.ReferredTo(h.lease.ID))
	h.publisher = &publisher.Publisher{
		Store: core.Store, Lease: h.lease, Registry: &core.Registry, Logger: cfg.Logger, Background: &h.chores, WakeUpAddress: core.listensAt,
	}
	if err = h.learnIfClosed(); err == nil && !h.lease.Alive() { // the process was frozen meanwhile
		err = storage.ErrLeaseEnded
	}
	if err != nil {
		h.lease.End(err)
		h.lease.Surrender()
		return nil, err
	}
	h.attempts, h.cancelAttempts = context.WithCancelCause(h.lease.Context)
	return h, nil
}

// run works until the worker is told to stop or the lease is lost, and returns why the lease has ended.
func (h *leaseHolder) run() error {
	h.startChores()
	var dispatching sync.WaitGroup
	dispatching.Go(newDispatcher(h).run)
	dispatching.Go(h.serveQueues)
	h.core.holder.Store(h)
	select {
	case <-h.lease.Stopping.Done():
	case <-h.lease.Context.Done():
	}
	h.core.holder.Store(nil)
	h.residents.close()
	h.residents.wakeAll()
	context.AfterFunc(h.lease.Context, h.residents.wakeAll)

	// Attempts get one period to finish, and another to notice that they are cancelled.
	drain := h.core.Config.Drain
	cancelling := time.AfterFunc(drain, func() { h.cancelAttempts(errShutdown) })
	givingUp := time.AfterFunc(2*drain+time.Second, func() { h.lease.End(errShutdown) })
	dispatching.Wait()
	h.residents.running.Wait()
	h.core.Store.SignalOthers() // for the timers of the instances that this worker has parked
	h.residents.crew.dismiss()
	cancelling.Stop()
	givingUp.Stop()
	h.lease.End(errShutdown)
	h.chores.Wait()
	h.lease.Surrender()
	return context.Cause(h.lease.Context)
}

// serveQueues costs nothing until the worker has a queue.
func (h *leaseHolder) serveQueues() {
	core, cfg := h.core, &h.core.Config
	select {
	case <-core.serves:
	case <-h.lease.Stopping.Done():
		return
	case <-h.lease.Context.Done():
		return
	}
	server.Run(server.Config{
		Store: core.Store, Lease: h.lease, Registry: &core.Registry, Executor: core.executor, Limits: cfg.Attempts, Attempts: h.attempts,
		Looks: &h.queueLooks, Codecs: cfg.Codecs, Logger: cfg.Logger, PollInterval: cfg.PollInterval, Audit: cfg.Lease,
		MaxBytes: int(min(cfg.MaxMemory/servedShare, math.MaxInt32)),
	})
}

func (h *leaseHolder) startChores() {
	core, l, every := h.core, h.lease, h.upkeep
	start := func(period time.Duration, chore func()) {
		if period > 0 {
			h.chores.Go(chore)
		}
	}
	sweeper := retention.Sweeper{Store: core.Store, Periods: core.Config.Retention, Logger: core.Config.Logger}
	sweep := func() error { return sweeper.Sweep(l.Context, core.Registry.Names(), l.Now()) }

	start(every.Renew, func() { l.KeepRenewing(every.Renew) })
	start(every.Reap, func() { l.Repeat("look for lost workers", 0, every.Reap, l.Reap) })
	start(every.Reap, func() {
		l.Repeat("look for lost attempts", 0, every.Reap, func() error { return remote.Sweep(l.Context, core.Store) })
	})
	if core.Config.Version != "" {
		start(every.Reap, func() { l.Repeat("find out if its version is closed", every.Reap, every.Reap, h.learnIfClosed) })
	}
	start(every.Republish, func() { l.Repeat("publish its workflows", every.Republish, every.Republish, h.publisher.Republish) })
	start(sweeper.Interval(), func() { l.Repeat("delete old instances", 0, sweeper.Interval(), sweep) })
	h.chores.Go(func() { core.Timetable.Keep(l, core.Store, core.Config.Codecs) })
}
