// Package reuse begins a new run of an instance that has ended, for a start whose workflow allows that. Clients and parents both
// go through it, so that they agree on when it is safe. It must not know of leases, and it runs no workflow code.
package reuse

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/retention"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/worker/directory"
)

// patience is how long a start waits for a worker to finish with an instance that has ended.
const patience = 10 * time.Second

// Request is a start that has found its id taken.
type Request struct {
	ID     string
	Start  history.Event
	Policy history.Reuse
	// First is the new run's first message. If the instance has had its key, the request is a repeat and begins nothing.
	First *storage.Message
	// ParentRow is as in storage.Write.
	ParentRow *storage.Instance
	// Tx is nil unless the run is to begin in the application's transaction.
	Tx Transaction
}

// Transaction is the application's. Both calls lock the instance until it ends.
type Transaction interface {
	instance.Committer
	// Lock returns nil if there is no such instance.
	Lock(ctx context.Context, id string) (*storage.Instance, error)
}

// Status is what has become of a Request that was not refused.
type Status uint8

// The statuses.
const (
	Begun      Status = iota + 1 // by this request, or by one that it repeats
	InUse                        // the instance has not ended, or has ended in a way that the policy does not cover
	Gone                         // it has been deleted
	ParentLost                   // the worker that asks no longer owns the parent

	tryAgain
)

// Result is the answer to a Request.
type Result struct {
	Status Status
	// Origin is that of the run, if this very request has begun it.
	Origin int64
}

// Covers reports whether a policy is about instances that have the status.
func Covers(policy history.Reuse, status storage.Status) bool {
	switch policy {
	case history.ReuseEnded:
		return status.Ended()
	case history.ReuseFailed:
		return status.Ended() && status != storage.Complete
	}
	return false
}

// Begin begins the new run if the policy covers the instance. If that would not be safe, the error wraps ErrAlreadyExists.
func Begin(ctx context.Context, d directory.Directory, r *Request) (Result, error) {
	result, err := tryUntilSettled(ctx, d, r)
	if result.Status != InUse && !errors.Is(err, engine.ErrAlreadyExists) {
		return result, err
	}
	// What stands in the way may be the very run that an earlier try has begun.
	switch isRepeat, failure := instance.HasKey(ctx, d.Store, r.ID, r.First.Key); {
	case failure != nil:
		return Result{}, failure
	case isRepeat:
		return Result{Status: Begun}, nil
	}
	return result, err
}

// AwaitSettled waits for a while if a worker has yet to finish with an instance that the policy covers. It is for a caller
// that is about to lock the instance, and so to keep workers from it.
func AwaitSettled(ctx context.Context, st instance.RowReader, id string, policy history.Reuse) error {
	return poll(ctx, func() (bool, error) {
		row, err := instance.Row(ctx, st, id)
		return row == nil || !Covers(policy, row.Status) || row.IsAtRest(), err
	})
}

// poll calls try until it is done or fails, or until the patience is used up.
func poll(ctx context.Context, try func() (isDone bool, err error)) error {
	pauses := backoff.Backoff{First: time.Millisecond, Max: 100 * time.Millisecond}
	for began := time.Now(); ; {
		isLast := time.Since(began) > patience
		if isDone, err := try(); isDone || err != nil || isLast {
			return err
		}
		if err := pauses.Wait(ctx); err != nil {
			return err
		}
	}
}

// tryUntilSettled tries again while a worker is finishing with the instance, or someone changes it between a reading and a write.
func tryUntilSettled(ctx context.Context, d directory.Directory, r *Request) (result Result, err error) {
	err = poll(ctx, func() (_ bool, err error) {
		result, err = try(ctx, d, r)
		return result.Status != tryAgain, err
	})
	if err == nil && result.Status == tryAgain {
		return Result{}, refusal("%s; is one running that has its workflow?", retention.NotAtRest)
	}
	return result, err
}

func try(ctx context.Context, d directory.Directory, r *Request) (Result, error) {
	row, err := r.readRow(ctx, d)
	switch {
	case err != nil:
		return Result{}, err
	case row == nil:
		return Result{Status: Gone}, nil
	case !Covers(r.Policy, row.Status):
		return Result{Status: InUse}, nil
	}
	if err := d.CheckIsOf(ctx, row, &r.Start); err != nil {
		return Result{}, err
	}
	switch isAtRest := row.IsAtRest(); {
	case !isAtRest && r.Tx != nil:
		return Result{}, refusal("%s, and none can while this transaction has it locked; roll back, and try again", retention.NotAtRest)
	case !isAtRest:
		return Result{Status: tryAgain}, nil
	}
	last, err := judge(ctx, d, row, r.Policy)
	if err != nil {
		return Result{}, err
	}
	w, err := instance.Reuse(row, last, r.Start, r.First, d.Codecs)
	if err != nil {
		return Result{}, err
	}
	return r.commit(ctx, d, w)
}

func (r *Request) readRow(ctx context.Context, d directory.Directory) (*storage.Instance, error) {
	if r.Tx != nil {
		return r.Tx.Lock(ctx, r.ID)
	}
	return instance.Row(ctx, instance.Retrying(d.Store), r.ID)
}

func (r *Request) commit(ctx context.Context, d directory.Directory, w storage.Write) (Result, error) {
	var committer instance.Committer = instance.Retrying(d.Store)
	if r.Tx != nil {
		committer = r.Tx
	}
	w.ParentRow = r.ParentRow
	switch result, err := committer.Commit(ctx, w); {
	case err != nil:
		return Result{}, err
	case result.Status == storage.Applied || result.Status == storage.Repeated:
		return Result{Status: Begun, Origin: w.Seq}, nil
	case r.ParentRow == nil:
		return Result{Status: tryAgain}, nil
	}
	parent, err := instance.Row(ctx, instance.Retrying(d.Store), r.ParentRow.ID)
	if parent == nil || parent.Token != r.ParentRow.Token || parent.Epoch != r.ParentRow.Epoch {
		return Result{Status: ParentLost}, err
	}
	return Result{Status: tryAgain}, nil
}

func refusal(format string, args ...any) error {
	return fmt.Errorf("%w, and its id cannot be reused: %w", engine.ErrAlreadyExists, fmt.Errorf(format, args...))
}
