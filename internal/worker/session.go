package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/retention"
	"github.com/sagagen/saga/internal/storage"
)

// farewellTimeout bounds the last calls of a worker that is stopping, in case the store does not answer.
const farewellTimeout = 5 * time.Second

var errShutdown = errors.New("saga: the worker is shutting down")

// session is a worker's life under one lease.
type session struct {
	*Core
	id    int64
	lease atomic.Pointer[lease]

	started    time.Time
	published  int // how many workflows have definitions that list this lease
	introduced int // how many workflows the store has been told of

	stop     context.Context // ends when the worker should drain
	ctx      context.Context // ends when the session may write nothing more
	end      context.CancelCauseFunc
	attempts context.Context // ends when attempts should give up
	cutOff   context.CancelCauseFunc

	claims     claimPauses
	wakeup     chan struct{}
	background sync.WaitGroup
	instances  sync.WaitGroup

	mu         sync.Mutex
	executions map[string]*execution
	lastInLine map[*Workflow]chan struct{}
	reserved   int  // room that a claim under way may fill
	backlog    bool // instances may be due that there was no room for
	closed     bool
}

// lease is what the last renewal established.
type lease struct {
	storeTime time.Time // the store's clock, no later than at seen
	seen      time.Time
	expires   time.Time // on this process's clock, a little before the store's end of the lease
}

func (w *Core) openSession(ctx context.Context) (*session, error) {
	s := &session{
		Core: w, id: instance.Token(), stop: ctx, wakeup: make(chan struct{}, 1),
		executions: map[string]*execution{}, lastInLine: map[*Workflow]chan struct{}{},
	}
	if err := s.renew(ctx, w.Store.Register); err != nil {
		return nil, err
	}
	s.started = s.now()
	s.ctx, s.end = context.WithCancelCause(context.WithoutCancel(ctx))
	s.attempts, s.cutOff = context.WithCancelCause(s.ctx)
	return s, nil
}

// renew counts the lease from when it asked, since the store may have started it at any time after that.
func (s *session) renew(ctx context.Context, ask func(context.Context, int64, time.Duration) (time.Time, error)) error {
	term := s.Lease
	if s.Immortal {
		term = 200 * 365 * 24 * time.Hour
	}
	asked := time.Now()
	ctx, cancel := context.WithTimeout(ctx, s.Lease/2)
	defer cancel()
	now, err := ask(ctx, s.id, term)
	if err == nil {
		s.lease.Store(&lease{storeTime: now, seen: time.Now(), expires: asked.Add(term - term/10)})
	}
	return err
}

// now returns the store's time, erring on the early side so that nothing happens before it is due.
func (s *session) now() time.Time {
	l := s.lease.Load()
	return l.storeTime.Add(time.Since(l.seen)).Truncate(time.Microsecond).UTC()
}

// alive ends the session if its lease is over. A process that was frozen may get here before its timers fire.
func (s *session) alive() bool {
	if !time.Now().Before(s.lease.Load().expires) {
		s.end(storage.ErrLeaseEnded)
	}
	return s.ctx.Err() == nil
}

func (s *session) draining() bool { return s.stop.Err() != nil }

// run returns why the session ended.
func (s *session) run() error {
	if !s.Immortal {
		s.background.Go(s.heartbeat)
		s.background.Go(s.reap)
		s.background.Go(s.republish)
	}
	if s.Retention != (retention.Periods{}) {
		s.background.Go(s.retain)
	}
	s.background.Go(s.keepSchedules)
	dispatched := make(chan struct{})
	go func() {
		defer close(dispatched)
		s.dispatch()
	}()
	s.session.Store(s)
	select {
	case <-s.stop.Done():
	case <-s.ctx.Done():
	}
	s.session.Store(nil)
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()

	// Attempts get one period to finish, and another to notice that they are cancelled.
	cutOff := time.AfterFunc(s.Drain, func() { s.cutOff(errShutdown) })
	giveUp := time.AfterFunc(2*s.Drain+time.Second, func() { s.end(errShutdown) })
	<-dispatched
	s.instances.Wait()
	cutOff.Stop()
	giveUp.Stop()
	s.end(errShutdown)
	s.background.Wait()
	s.farewell()
	return context.Cause(s.ctx)
}

// farewell hands back what the session still owns, so that it need not wait for the lease to end.
func (s *session) farewell() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), farewellTimeout)
	defer cancel()
	defer s.Store.Signal()
	ids, err := s.Store.Owned(ctx, s.id)
	if err == nil && len(ids) > 0 {
		err = s.Store.Release(ctx, s.id, ids)
	}
	if err == nil {
		err = s.Store.Deregister(ctx, s.id)
	}
	if err != nil && !errors.Is(err, storage.ErrClosed) {
		s.Logger.Warn("saga: the worker could not hand back its instances; they move when its lease ends", "error", err)
	}
}

func (s *session) heartbeat() {
	expiry := time.AfterFunc(time.Until(s.lease.Load().expires), func() { s.alive() })
	defer expiry.Stop()
	for pause := s.Lease / 3; backoff.Sleep(s.ctx, pause) == nil && s.alive(); {
		switch err := s.renew(s.ctx, s.Store.Renew); {
		case err == nil:
			pause = s.Lease / 3
			expiry.Reset(time.Until(s.lease.Load().expires))
		case storage.IsRefusal(err):
			s.end(err)
		default:
			pause = s.Lease / 30
			s.trouble("renew its lease", err)
		}
	}
}

// reap frees the instances of workers that have died.
func (s *session) reap() {
	for pause := time.Duration(0); backoff.Sleep(s.ctx, pause) == nil; pause = min(s.Lease/4, time.Second) {
		if n, err := s.Store.Reap(s.ctx); err != nil {
			s.trouble("look for lost workers", err)
		} else if n > 0 {
			s.Logger.Info("saga: freed the instances of a lost worker", "instances", n)
			s.Store.Signal()
		}
	}
}

// retain deletes the instances of the worker's workflows whose time is up.
func (s *session) retain() {
	for pause := time.Duration(0); backoff.Sleep(s.ctx, pause) == nil; pause = s.Retention.Interval() {
		if n, err := retention.Sweep(s.ctx, s.Store, s.registry.workflows(), s.Retention, s.now()); err != nil {
			s.trouble("delete old instances", err)
		} else if n > 0 {
			s.Logger.Debug("saga: deleted old instances", "instances", n)
		}
	}
}

// trouble deals with an error of the infrastructure, which is never an instance's outcome.
func (s *session) trouble(doing string, err error, attrs ...any) {
	if errors.Is(err, storage.ErrClosed) {
		s.end(err)
	} else if s.ctx.Err() == nil {
		s.Logger.Warn(fmt.Sprintf("saga: the worker could not %s, and will try again", doing), append(attrs, "error", err)...)
	}
}
