// Package server runs the attempts that wait on the queues which a worker serves. It claims only those that it has a handler and
// a turn for, gives them to the worker's executor, and reports what becomes of them. It must not read or write a history.
package server

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/remote"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/worker/executor"
	"github.com/sagagen/saga/internal/worker/lease"
	"github.com/sagagen/saga/internal/worker/registry"
)

const (
	// minPoll is how soon the server looks again after it has found work. It slows down to Config.PollInterval.
	minPoll = 2 * time.Millisecond
	// After a claim of several attempts the next ones get time to gather, since a larger claim costs the store less for each.
	gatherPerAttempt, longestGather = 200 * time.Microsecond, 10 * time.Millisecond
	// While attempts run, the server asks this often whether any is to be interrupted, and less often if there are very many.
	checkEvery, checkCostPerJob = 200 * time.Millisecond, 100 * time.Microsecond
)

var errLostAttempt = errors.New("saga: the worker no longer has the attempt")

// Config is what a server needs.
type Config struct {
	Store    *hub.Hub
	Lease    *lease.Lease
	Registry *registry.Registry
	Executor *executor.Executor
	Limits   executor.Config
	// Attempts is the parent of all attempts' contexts.
	Attempts context.Context
	// Looks is told of each look at the queues.
	Looks *hub.Pulse

	Codecs       []history.Codec
	Logger       *slog.Logger
	PollInterval time.Duration
	// Audit is how often an idle server makes sure that the store has it down for no attempt.
	Audit time.Duration
	// MaxBytes bounds the stored size of the attempts that it has at once.
	MaxBytes int
}

// server lasts as long as one lease. Only the goroutine of Run claims attempts and checks them.
type server struct {
	Config
	workload *workload
	misfits  misfits
	// signals has a value when this process has changed the store, or a full worker has room again.
	signals     chan struct{}
	poll        time.Duration
	lastClaimed int
	// nextDue is when the first offer that could not be taken yet is due, on this process's clock, or the zero time.
	nextDue, checked time.Time
}

// Run serves the registry's queues until the worker stops, and returns once all attempts are reported or the lease has ended.
func Run(cfg Config) {
	s := &server{Config: cfg, signals: make(chan struct{}, 1), poll: cfg.PollInterval, checked: time.Now()}
	s.workload = newWorkload(cfg.Limits, cfg.MaxBytes, s.signals)
	defer s.workload.awaitNone(s.Lease.Context)
	defer s.Store.WatchFor(hub.Attempts, s.signals)()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for pauses := backoff.Default(); s.Lease.Alive() && !s.Lease.Draining(); {
		s.Looks.Begin()
		mayHaveMore, err := s.claim()
		if err == nil && (pauses.HasWaited() || s.isCheckDue()) {
			err = s.check()
		}
		if s.Looks.End(err); err != nil {
			s.Lease.Report("look for attempts on its queues", err)
			_ = pauses.Wait(s.Lease.Stopping)
			continue
		}
		if pauses.Reset(); !mayHaveMore {
			s.rest(timer)
		}
	}
}

func (s *server) rest(timer *time.Timer) {
	if s.Store.Remote && s.lastClaimed > 1 {
		_ = backoff.Sleep(s.Lease.Stopping, min(time.Duration(s.lastClaimed)*gatherPerAttempt, longestGather))
	}
	timer.Stop()
	switch wait := time.Until(s.nextDue); {
	case s.Store.Remote && (s.nextDue.IsZero() || s.poll < wait):
		timer.Reset(s.poll)
	case !s.nextDue.IsZero():
		timer.Reset(wait)
	}
	select {
	case <-timer.C:
	case <-s.signals:
	case <-s.Lease.Stopping.Done():
	case <-s.Lease.Context.Done():
	}
	select { // the next look answers a signal that has come with the timer
	case <-s.signals:
	default:
	}
}

// claim takes the attempts that are due and that there is room for, and starts them.
func (s *server) claim() (mayHaveMore bool, err error) {
	s.poll, s.nextDue, s.lastClaimed = min(s.poll+s.poll/2, s.PollInterval), time.Time{}, 0
	if s.Executor.IsIsolated() { // other workers can run them meanwhile
		s.nextDue = time.Now().Add(checkEvery)
		return false, nil
	}
	if s.workload.isFull() {
		return false, nil
	}
	heads, now, err := s.Store.Routes(s.Lease.Context, s.Registry.Queues())
	if err != nil {
		return false, err
	}
	claim := s.workload.plan(s.wanted(heads, now))
	if len(claim.Shares) == 0 {
		return false, nil
	}
	claim.Holder = s.Lease.ID
	claimed, err := s.Store.ClaimOffers(s.Lease.Context, claim)
	for i := range claimed {
		s.start(&claimed[i])
	}
	if len(claimed) == 0 { // what is due is locked, or another worker was first
		s.nextDue = time.Now().Add(s.poll)
		return false, err
	}
	s.poll, s.lastClaimed = minPoll, len(claimed)
	return len(claimed) == claim.Limit || !s.Store.Remote, err
}

// wanted returns the routes that have an attempt due which this worker can run, and notes when the next of the others is due.
func (s *server) wanted(heads []storage.RouteHead, now time.Time) (wishes []wish) {
	for _, head := range heads {
		name, isServed := s.Registry.ServedAs(head.Route)
		wait := max(head.Due.Sub(now), s.misfits.timeLeft(head.Route))
		switch at := time.Now().Add(wait); {
		case !isServed:
		case wait == 0:
			wishes = append(wishes, wish{head, name})
		case s.nextDue.IsZero() || at.Before(s.nextDue):
			s.nextDue = at
		}
	}
	return wishes
}

// isCheckDue is always true for a busy server on a store that only this process uses, since that looks only after a signal.
func (s *server) isCheckDue() bool {
	jobs, since := s.workload.size(), time.Since(s.checked)
	if !s.Store.Remote {
		return jobs > 0 || since > s.Audit
	}
	return since > s.Audit || jobs > 0 && since > max(checkEvery, time.Duration(jobs)*checkCostPerJob)
}

// check compares the attempts in memory with those that the store has the worker down for. It interrupts those that are called
// back or gone, and hands back those of a claim whose reply was lost.
func (s *server) check() error {
	jobs := s.workload.snapshot() // first, so that a job which ends meanwhile is not taken for one that never arrived
	held, err := s.Store.HeldOffers(s.Lease.Context, s.Lease.ID)
	if err != nil {
		return err
	}
	s.checked = time.Now()
	for i := range held {
		offer := &held[i]
		switch j := jobs[offerName{offer.ID, offer.Key}]; {
		case j == nil:
			s.handBack(offer, nil, history.Report{Outcome: history.NotBegun})
		case offer.IsInterrupted:
			j.interrupt()
		}
		delete(jobs, offerName{offer.ID, offer.Key})
	}
	for _, j := range jobs {
		j.cancel(errLostAttempt)
	}
	return nil
}

// start runs an attempt that has been claimed, or hands it back at once.
func (s *server) start(offer *storage.ClaimedOffer) {
	a, err := remote.Decode(offer.Data, s.Codecs)
	var handler registry.Handler
	if err == nil {
		handler, err = s.Registry.ServedHandlerFor(&a.Attempt)
	}
	switch {
	case offer.IsHalted:
		s.handBack(&offer.StoredOffer, a, history.Report{Outcome: history.NotBegun})
	case err != nil:
		s.handBack(&offer.StoredOffer, a, history.Report{Outcome: history.Unfit, Err: history.Errorf("a worker cannot use the attempt at %s: %w", offer.Handler, err)})
	default:
		j := s.newJob(&offer.StoredOffer, a)
		j.prepare(a, handler, offer.Claimed)
		s.workload.add(j)
		go j.run(s.Executor.Submit(&j.Job)) // here, so that attempts get their turns in the order of their claim
	}
}

// handBack ends a claim on an attempt that has not begun. a may be nil.
func (s *server) handBack(offer *storage.StoredOffer, a *remote.Attempt, r history.Report) {
	j := s.newJob(offer, a)
	s.workload.add(j)
	go func() {
		defer j.end()
		j.report(r)
	}()
}
