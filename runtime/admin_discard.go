package runtime

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/effects"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/retention"
	"github.com/sagagen/saga/internal/storage"
)

// DeleteOption is an option for Admin.Delete.
type DeleteOption interface{ option.Delete }

// RestartOption is an option for Admin.Restart.
type RestartOption interface{ option.Restart }

// ForceOption is the option that Force returns.
type ForceOption interface {
	DeleteOption
	RestartOption
}

// Force goes ahead though a rollback is lost by it, or an effect that may still stand is forgotten or repeated.
func Force() ForceOption { return option.Force{} }

// FromStep restarts at the nth call, from 1, of a step, a wait or a child, given by its durable name.
func FromStep(name string, n int) RestartOption { return option.From{Step: name, Count: n} }

// Delete removes an instance and its history, but not its children. Without Force, it refuses with ErrRefused one that
// has not ended, that has an unsettled effect, or that an ancestor may still roll back.
func (a *Admin) Delete(ctx context.Context, id string, opts ...DeleteOption) error {
	call := option.Apply(option.Call{}, opts)
	return about("delete", id, a.logged(ctx, "delete", func() error { return a.delete(ctx, id, call.Force) }, "instance", id, "force", call.Force))
}

func (a *Admin) delete(ctx context.Context, id string, force bool) error {
	return a.discard(ctx, id, force, func(row *storage.Instance) (bool, error) {
		if !force {
			if left, err := retention.LeftoversOf(ctx, a.c.retrying(), row); err != nil {
				return false, err
			} else if left.Objection != "" {
				return false, refused("%s", left.Objection)
			}
		}
		if row.Gate != "" {
			// The instance has a place under a concurrency limit, which must be given back before the row goes. Only an
			// instance that has ended can give it back, so it is terminated first. If this process dies in between, a worker
			// sees the termination and gives the place back.
			if !row.Status.Ended() {
				if err := a.IfUnchanged("").Terminate(ctx, id); !errors.Is(err, ErrFinished) {
					return false, err
				}
			}
			standing, err := a.c.store.PassAndWake(ctx, storage.Ticket{Gate: row.Gate, ID: id, Since: row.Created}, 0, instance.WakeUp)
			if standing != storage.NoTicket || err != nil {
				return false, err
			}
		}
		deleted, err := a.c.store.Delete(ctx, []storage.Instance{*row})
		if len(deleted) > 0 {
			a.c.store.Announce(id)
		}
		return len(deleted) > 0, err
	})
}

// Restart runs an ended instance again, as a new run with the same input and new idempotency keys. With FromStep it
// keeps the results of what came before, and their rollbacks.
//
// Without Force, it refuses with ErrRefused to lose a rollback that has failed or that an ancestor may still ask for, to repeat a
// skipped or unsettled effect of the instance or of a descendant, to keep the result of a skipped one or of a descendant that has
// been deleted or restarted since, to repeat a definition's compensation, or to start again a child whose id the code has chosen
// and an instance still has. Even with Force it neither restarts an instance that has not ended nor keeps a result that was
// undone or compensated.
func (a *Admin) Restart(ctx context.Context, id string, opts ...RestartOption) error {
	call := option.Apply(option.Call{}, opts)
	return about("restart", id, a.discard(ctx, id, call.Force, func(row *storage.Instance) (bool, error) {
		if !row.Status.Ended() {
			return false, refused("it is %s; cancel or terminate it first", row.Status)
		}
		if !row.IsAtRest() {
			return false, nil
		}
		return a.restart(ctx, row, &call)
	}))
}

// discard calls act, which throws away an instance's history, unless that would lose a rollback and force is not set. While
// a worker is still finishing with the instance, or act finds that the row has changed, it reads the row and tries again.
func (a *Admin) discard(ctx context.Context, id string, force bool, act func(*storage.Instance) (done bool, err error)) error {
	terms := a.c.terms
	return untilAtRest(ctx, func() error {
		row, err := a.c.row(ctx, id)
		if err == nil {
			err = terms.check(row)
		}
		var objection retention.Objection
		if err == nil && !force {
			objection, err = (&retention.Guard{Store: a.c.store}).Check(ctx, row)
		}
		switch {
		case err != nil:
			return err
		case objection == retention.NotAtRest:
			return errNotAtRest
		case objection != "":
			return refused("%s", objection)
		}
		if !row.Status.Ended() {
			terms.revision = "" // act may terminate it first
		}
		if done, err := act(row); done || err != nil {
			return err
		}
		return errNotAtRest
	})
}

// errNotAtRest has untilAtRest try again.
var errNotAtRest error = &effects.Objection{Reason: string(retention.NotAtRest), IsPassing: true}

// untilAtRest calls try again while that has an objection which passes, for up to two seconds. It returns an objection as ErrRefused.
func untilAtRest(ctx context.Context, try func() error) error {
	pauses := backoff.Backoff{First: time.Millisecond, Max: 2 * time.Second}
	for tries := 1; ; tries++ {
		err := try()
		switch objection, isObjection := errors.AsType[*effects.Objection](err); {
		case !isObjection:
			return err
		case !objection.IsPassing:
			return refused("%w", objection)
		case tries > 11:
			return refused("%w; is one running that has its workflow?", objection)
		}
		if err := pauses.Wait(ctx); err != nil {
			return err
		}
	}
}

// readForRestart returns a run that has no State if only its start can be read. That is enough for a restart from the beginning.
func (a *Admin) readForRestart(ctx context.Context, row *storage.Instance, call *option.Call) (*instance.Run, error) {
	r, err := instance.Read(ctx, a.c.store, row, a.c.codecs)
	if err != nil || r.Flaw == nil || call.From.Step != "" {
		return r, err
	}
	if !call.Force && row.Rollback != row.Rollback.Plain() {
		return nil, refused("its effects may still stand, and %w; force the restart to repeat them all the same", r.Flaw)
	}
	return instance.ReadStart(ctx, a.c.store, row, a.c.codecs)
}

// restart writes the first events of the new run. It reports false if the row has changed since it was read.
func (a *Admin) restart(ctx context.Context, row *storage.Instance, call *option.Call) (bool, error) {
	r, err := a.readForRestart(ctx, row, call)
	if err != nil || errors.Is(r.Flaw, instance.ErrExpired) {
		return false, err
	}
	events, err := r.Events, r.Flaw
	if err == nil {
		events, err = engine.Restart(events, call.From.Step, call.From.Count, time.Now())
	}
	var next *engine.State
	if err == nil {
		next, err = engine.Fold(events)
	}
	if err != nil {
		return false, refused("%w", err)
	}
	if r.State != nil {
		err = a.family().CheckRestart(ctx, r, next, call.Force)
	}
	if err == nil {
		events[0].Order, err = a.c.terms.stamp()
	}
	if err != nil {
		return false, err
	}
	w := storage.Write{
		ID: row.ID, Token: row.Token, Epoch: row.Epoch, Seq: row.Seq, InboxSeen: row.InboxSeen, Workflow: row.Workflow, Version: next.Version(),
		NewRun: true, Final: true, Progress: true, Status: storage.Queued, Hold: storage.Enqueue,
		Relabel: true, Labels: storage.LabelsOf(next.Metadata()),
	}
	if w.Data, err = history.Encode(events, a.c.codecs); err != nil {
		return false, fmt.Errorf("encode the new run: %w", err)
	}
	result, err := a.c.retrying().Commit(ctx, w)
	if err == nil && result.Status == storage.Fenced {
		return false, a.checkNotRestarted(ctx, row)
	}
	return result.Status == storage.Applied || result.Status == storage.Repeated, err
}

// checkNotRestarted is for a restart whose write was fenced. The store recognises the repeat of a write only until the run
// that it started has expired. If the instance has got that far, trying again could restart it a second time.
func (a *Admin) checkNotRestarted(ctx context.Context, before *storage.Instance) error {
	row, err := a.c.row(ctx, before.ID)
	if err == nil && row.Token == before.Token && row.RunStart > before.Seq {
		return errors.New("it has been restarted meanwhile, perhaps by this call, and has gone on to a later run")
	}
	return err
}
