package worker

import (
	"slices"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/storage"
)

const (
	// Polling for what other processes have done is quick while there is work, and slows down when there is none.
	minPoll = 2 * time.Millisecond
	maxPoll = 200 * time.Millisecond

	claimBatch = 256
)

// dispatch claims instances that are due, and tells resident ones of new messages.
func (s *session) dispatch() {
	defer s.Store.Watch(s.wakeup)()
	timer := time.NewTimer(0)
	defer timer.Stop()
	retry := backoff.Default()
	poll, swept := maxPoll, time.Now()
	for s.alive() && !s.draining() {
		found, wait, err := s.look()
		if err == nil && (retry.HasWaited() || time.Since(swept) > s.Lease) {
			err, swept = s.sweep(), time.Now()
		}
		if err != nil {
			s.trouble("look for work", err)
			_ = retry.Wait(s.stop)
			continue
		}
		retry.Reset()
		if poll = min(poll+poll/2, maxPoll); found {
			poll = minPoll
		} else if wait == 0 {
			wait = poll // what is due is locked
		}
		if s.Store.Remote && (wait < 0 || wait > poll) {
			wait = poll
		}
		if timer.Stop(); wait > 0 {
			timer.Reset(wait)
		} else if wait == 0 {
			notify(s.wakeup)
		}
		select {
		case <-timer.C:
		case <-s.wakeup:
		case <-s.stop.Done():
		case <-s.ctx.Done():
		}
	}
}

// look reports whether it found anything, and how long it is until more is due, or a negative time.
func (s *session) look() (found bool, wait time.Duration, err error) {
	if err := s.publish(); err != nil {
		return false, 0, err
	}
	s.mu.Lock()
	resident := len(s.executions)
	room := min(s.MaxInstances-resident-s.reserved, claimBatch)
	s.reserved += room
	s.backlog = s.backlog || room == 0
	s.mu.Unlock()

	wait = -1
	if room > 0 {
		var claimed []storage.Instance
		workflows, pause := s.claims.without(s.registry.workflows())
		if len(workflows) > 0 {
			claimed, wait, err = s.Store.Claim(s.ctx, s.id, workflows, room)
		}
		if pause > 0 && (wait < 0 || pause < wait) {
			wait = pause
		}
		s.mu.Lock()
		s.reserved -= room
		s.backlog = len(claimed) == room
		for _, row := range claimed {
			s.spawn(s.newExecution(row))
		}
		s.mu.Unlock()
		if found = len(claimed) > 0; len(claimed) == room {
			wait = 0
		}
	}
	if err != nil || resident == 0 {
		return found, wait, err
	}
	ids, err := s.Store.Signalled(s.ctx, s.id)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		if x := s.executions[id]; x != nil && x.nudge() {
			found = true
		}
	}
	return found, wait, err
}

// spawn is called with the lock held.
func (s *session) spawn(x *execution) {
	before := s.executions[x.row.ID]
	s.executions[x.row.ID] = x
	x.leave = s.Store.Reside(x.row.ID)
	x.queueUp()
	s.instances.Go(func() {
		if before != nil { // it may still be telling observers of its last commit
			before.post(before.dismiss)
			<-before.done
		}
		engine.GrowStack()
		x.run()
	})
}

func (s *session) remove(x *execution) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.executions[x.row.ID] == x {
		delete(s.executions, x.row.ID)
	}
	if s.backlog {
		notify(s.wakeup)
	}
}

// crowded reports whether instances should make room for others as soon as they can.
func (s *session) crowded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.executions) >= s.MaxInstances
}

// sweep releases rows that name this worker though it does not hold them: a claim or a creation landed unheard.
func (s *session) sweep() error {
	ids, err := s.Store.Owned(s.ctx, s.id)
	s.mu.Lock()
	ids = slices.DeleteFunc(ids, func(id string) bool { return s.executions[id] != nil })
	s.mu.Unlock()
	if err != nil || len(ids) == 0 {
		return err
	}
	defer s.Store.Signal()
	return s.Store.Release(s.ctx, s.id, ids)
}

func notify(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
