package runtime

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// movePatience is how long Move waits for a worker's answer.
const movePatience = 30 * time.Second

// ErrMovePending says that a move is stored, and that no worker has answered it yet. The history will show the answer.
var ErrMovePending = errors.New("saga: the move has been requested, and has no answer yet")

// Move gives a pinned run to the workers of another version, and returns once they have it. One of them first replays the run, and
// checks that it can read all that the run's steps and rollbacks still need. If it cannot, the run stays where it is, and the
// error is ErrRefused with the reason. No check can tell whether the new code means the same by a value.
//
// The old version need not be running. If it is, the run first finishes the attempts that it has there. An instance that has ended
// can be moved too, for the sake of its rollback. If there is no answer within 30 seconds, or before ctx ends, the error wraps
// ErrMovePending. Moving a run to its own version calls off such a move.
func (a *Admin) Move(ctx context.Context, id, version string) error {
	return about("move", id, a.move(ctx, id, version))
}

func (a *Admin) move(ctx context.Context, id, version string) error {
	if err := history.CheckVersion(version); err != nil {
		return invalid(err)
	}
	r, err := a.c.read(ctx, id)
	switch {
	case err != nil:
		return err
	case r.State == nil:
		return r.Flaw
	case r.State.Version() == "":
		return refused("its run is not pinned to a version")
	case isAtVersion(r, version):
		return nil
	case version != r.State.Version():
		if err := a.checkHasWorker(ctx, r.Workflow, version); err != nil {
			return err
		}
	}
	departure := instance.Departure{Key: rand.Text(), ID: id, From: r.State.Version()}
	if err := departure.Note(ctx, a.c.store); err != nil {
		return err
	}
	err = a.requestMove(ctx, r, history.Event{Kind: history.MoveRequested, Version: version, Key: departure.Key})
	if err == nil || errors.Is(err, ErrRefused) {
		_ = departure.Forget(ctx, a.c.store) // one that is left behind only costs Versions a look at the instance
	}
	return err
}

// movingTo returns the version that a run is on its way to, or "". The row shows that before the history does.
func movingTo(r *instance.Run) string {
	switch from := r.State.Version(); {
	case from != "" && r.Version != "" && r.Version != from:
		return r.Version
	case r.State.Move() != nil:
		return r.State.Move().Version
	}
	return ""
}

// isAtVersion reports whether a run is pinned to the version, and is not on its way to another.
func isAtVersion(r *instance.Run, version string) bool {
	return r.Version == version && r.State.Version() == version && r.State.Move() == nil
}

func (a *Admin) checkHasWorker(ctx context.Context, workflow, version string) error {
	hasWorker, err := a.hasWorker(ctx, workflow, version)
	if err == nil && !hasWorker {
		return refused("no live worker of the version %s has the workflow %s", version, workflow)
	}
	return err
}

// requestMove sends the request and waits for its answer. The store directs an instance to the new version only if it has no
// owner, and an owner may let go of it without having seen the request. So the request is sent again until the row shows it.
func (a *Admin) requestMove(ctx context.Context, r *instance.Run, request history.Event) error {
	m := storage.Message{ID: r.ID, Reopen: true, MoveTo: request.Version, OnlyFor: r.CurrentRun()}
	pauses, isSent := backoff.Backoff{First: 2 * time.Millisecond, Max: 500 * time.Millisecond}, false
	for began := time.Now(); time.Since(began) < movePatience; {
		if !isSent || r.Owner == 0 && r.Version != request.Version {
			err := a.c.post(ctx, m, request)
			if isOutOfTime := isSent && ctx.Err() != nil; err != nil && !errors.Is(err, storage.ErrOtherRun) && !isOutOfTime {
				return err
			}
			isSent = true
		}
		err := pauses.Wait(ctx)
		if err == nil {
			r, err = a.c.read(ctx, r.ID)
		}
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("%w: %w", ErrMovePending, ctx.Err())
		case err != nil:
			return err
		case r.State == nil:
			return r.Flaw
		case r.CurrentRun() != m.OnlyFor:
			return refused("the run has ended meanwhile, and the instance has begun another")
		case r.State.MoveRefusal(request.Key) != nil:
			return refused("the version %s cannot go on with it: %w", request.Version, r.State.MoveRefusal(request.Key).Err)
		case isAtVersion(r, request.Version):
			return nil
		}
	}
	return fmt.Errorf("%w; an attempt may still be running on the version %s", ErrMovePending, r.State.Version())
}

// CloseVersion has the workers of a version begin no more runs of workflows with versions=pinned, within about a second. They go on
// with those that they have, so the version can be switched off once Versions shows that nothing needs it.
func (a *Admin) CloseVersion(ctx context.Context, version string) error {
	return about("close the version", version, a.setClosed(ctx, "close", version, true))
}

// OpenVersion undoes CloseVersion.
func (a *Admin) OpenVersion(ctx context.Context, version string) error {
	return about("open the version", version, a.setClosed(ctx, "open", version, false))
}

func (a *Admin) setClosed(ctx context.Context, verb, version string, isClosed bool) error {
	if err := history.CheckVersion(version); err != nil {
		return invalid(err)
	}
	return a.logged(ctx, "version "+verb, func() error { return instance.SetClosed(ctx, a.c.store, version, isClosed) }, "version", version)
}
