// Package lease holds a worker's right to own instances. It renews the lease, tells the database's time, and says when the
// worker must stop writing. It knows nothing of instances beyond their ids.
//
// The lease keeps a worker from starting work that it has no time for. It is not what keeps a frozen worker from writing:
// the store does that, by refusing every write that does not match the instance's row (see storage.Write).
package lease

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// surrenderTimeout bounds the last calls of a worker that is stopping, in case the store does not answer.
const surrenderTimeout = 5 * time.Second

const maxIDTries, maxRegistrations = 100, 16

// Store is what a lease needs of the store.
type Store interface {
	storage.Leases
	Owned(ctx context.Context, owner int64) ([]string, error)
	Release(ctx context.Context, owner int64, ids []string) error
	Signal()
}

// Lease is one lease, from when it is taken until it ends. A worker that loses it takes another, with a new ID.
type Lease struct {
	ID      int64
	Started time.Time
	// Context ends when nothing more may be written under the lease.
	Context context.Context
	// Stopping ends when the worker should finish what it has begun, and begin nothing new.
	Stopping context.Context
	// End ends Context.
	End context.CancelCauseFunc

	store   Store
	logger  *slog.Logger
	term    time.Duration
	renewal atomic.Pointer[renewal]
}

// renewal is what the latest renewal has established.
type renewal struct {
	storeTime time.Time // the store's clock, no later than at seen
	seen      time.Time
	expires   time.Time // on this process's clock, a little before the store ends the lease
}

// Take registers a lease that lasts for term after each renewal.
func Take(stopping context.Context, store Store, logger *slog.Logger, term time.Duration) (*Lease, error) {
	l := &Lease{ID: instance.Token(), Stopping: stopping, store: store, logger: logger, term: term}
	for tries := 1; ; tries++ {
		if err := l.renew(stopping, store.Register); err != nil {
			return nil, err
		}
		if tries == maxRegistrations {
			break
		}
		if hasMoved, err := l.leaveSharedLane(); err != nil {
			return nil, err
		} else if !hasMoved {
			break
		}
	}
	l.Started = l.Now()
	l.Context, l.End = context.WithCancelCause(context.WithoutCancel(stopping))
	return l, nil
}

// leaveSharedLane gives up the lease's id for another if a live worker has the same lane for referred runs, and a few tries find a
// lane that is free. It follows the registration, so of two workers that start together at least one sees the other.
func (l *Lease) leaveSharedLane() (hasMoved bool, err error) {
	ctx, cancel := context.WithTimeout(l.Stopping, l.term/4)
	defer cancel()
	alive, err := l.store.Alive(ctx)
	isShared := func(id int64) bool {
		return slices.ContainsFunc(alive, func(other int64) bool { return other != id && storage.ReferredTo(other) == storage.ReferredTo(id) })
	}
	if err != nil || !isShared(l.ID) {
		return false, err
	}
	for range maxIDTries {
		if old, id := l.ID, instance.Token(); !isShared(id) {
			l.ID = id
			return true, l.store.Deregister(ctx, old)
		}
	}
	return false, nil
}

// renew counts the term from when it asked, since the store may have started it at any time after that.
func (l *Lease) renew(ctx context.Context, ask func(context.Context, int64, time.Duration) (time.Time, error)) error {
	asked := time.Now()
	ctx, cancel := context.WithTimeout(ctx, l.term/2)
	defer cancel()
	now, err := ask(ctx, l.ID, l.term)
	if err == nil {
		l.renewal.Store(&renewal{storeTime: now, seen: time.Now(), expires: asked.Add(l.term - l.term/10)})
	}
	return err
}

// KeepRenewing renews the lease once in every period, and ten times as often after a failure, until it ends.
func (l *Lease) KeepRenewing(period time.Duration) {
	expiry := time.AfterFunc(time.Until(l.renewal.Load().expires), func() { l.Alive() })
	defer expiry.Stop()
	for pause := period; backoff.Sleep(l.Context, pause) == nil && l.Alive(); {
		switch err := l.renew(l.Context, l.store.Renew); {
		case err == nil:
			pause = period
			expiry.Reset(time.Until(l.renewal.Load().expires))
		case storage.IsRefusal(err):
			l.End(err)
		default:
			pause = period / 10
			l.Report("renew its lease", err)
		}
	}
}

// Now returns the store's time. It errs on the early side, so that nothing happens before it is due.
func (l *Lease) Now() time.Time {
	r := l.renewal.Load()
	return r.storeTime.Add(time.Since(r.seen)).Truncate(time.Microsecond).UTC()
}

// Alive reports whether the lease still holds. It reads the clock, because a process that was frozen may get here before
// its timers have fired.
func (l *Lease) Alive() bool {
	if time.Until(l.renewal.Load().expires) <= 0 {
		l.End(storage.ErrLeaseEnded)
	}
	return l.Context.Err() == nil
}

// Draining reports whether the worker is stopping.
func (l *Lease) Draining() bool { return l.Stopping.Err() != nil }

// Report logs an error of the infrastructure, which never decides an instance's fate. A closed store ends the lease.
func (l *Lease) Report(doing string, err error, attrs ...any) {
	if errors.Is(err, storage.ErrClosed) {
		l.End(err)
	} else if l.Context.Err() == nil {
		l.logger.Warn(fmt.Sprintf("saga: the worker could not %s, and will try again", doing), append(attrs, "error", err)...)
	}
}

// Retry repeats a call about an instance until it succeeds. It reports false if the lease ended first.
func (l *Lease) Retry(doing, instanceID string, call func() error) bool {
	pauses := backoff.Default()
	for {
		err := call()
		if err == nil {
			return true
		}
		l.Report(doing, err, "instance", instanceID)
		if pauses.Wait(l.Context) != nil {
			return false
		}
	}
}

// Repeat does a chore after the first pause and then once in every period, until the lease ends.
func (l *Lease) Repeat(doing string, first, period time.Duration, chore func() error) {
	for pause := first; backoff.Sleep(l.Context, pause) == nil; pause = period {
		if err := chore(); err != nil {
			l.Report(doing, err)
		}
	}
}

// Reap frees the instances of workers whose leases have ended.
func (l *Lease) Reap() error {
	n, err := l.store.Reap(l.Context)
	if err == nil && n > 0 {
		l.logger.Info("saga: freed the instances of a lost worker", "instances", n)
		l.store.Signal()
	}
	return err
}

// Surrender hands back the instances that the lease still has, so that they need not wait for it to run out.
func (l *Lease) Surrender() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.Context), surrenderTimeout)
	defer cancel()
	defer l.store.Signal()
	ids, err := l.store.Owned(ctx, l.ID)
	if err == nil && len(ids) > 0 {
		err = l.store.Release(ctx, l.ID, ids)
	}
	if err == nil {
		err = l.store.Deregister(ctx, l.ID)
	}
	if err != nil && !errors.Is(err, storage.ErrClosed) {
		l.logger.Warn("saga: the worker could not hand back its instances; they move when its lease ends", "error", err)
	}
}
