package reuse

import (
	"context"
	"errors"
	"fmt"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/retention"
	"github.com/sagagen/saga/internal/schedule"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/worker/directory"
)

// judge says why a settled instance must not be given a new run. Otherwise it returns the start of the run that has ended.
func judge(ctx context.Context, d directory.Directory, row *storage.Instance, policy history.Reuse) (*history.Event, error) {
	guard := retention.Guard{Store: d.Store, AllowsReleased: row.Status != storage.Complete}
	if objection, err := guard.Check(ctx, row); err != nil {
		return nil, err
	} else if objection != "" {
		return nil, refusal("%s", objection)
	}
	a := audit{store: instance.Retrying(d.Store), codecs: d.Codecs, seen: map[traceID]bool{}}
	last, err := a.lastRun(ctx, row)
	if err == nil && policy == history.ReuseFailed {
		err = a.checkNothingStands(ctx, row, func(*history.Event) bool { return true })
	}
	if _, isFinding := errors.AsType[finding](err); isFinding || errors.Is(err, instance.ErrUnreadable) {
		return nil, refusal("%w", err)
	}
	return last, err
}

// A finding is something in a history that forbids a new run.
type finding string

func (f finding) Error() string { return string(f) }

// audit reads what an instance and its descendants have left behind.
type audit struct {
	store  instance.RunReader
	codecs []history.Codec
	// seen has the traces that were judged in a later run. A restart copies some, and only the copy says what became of them.
	seen map[traceID]bool
}

type traceID struct {
	link string
	op   int
}

// lastRun returns the start of the row's run, unless that run forbids a new one under any policy.
func (a audit) lastRun(ctx context.Context, row *storage.Instance) (*history.Event, error) {
	run, err := instance.Read(ctx, a.store, row, a.codecs)
	switch {
	case err != nil:
		return nil, err
	case run.Flaw != nil:
		return nil, fmt.Errorf("%w: %w", instance.ErrUnreadable, run.Flaw)
	case run.State.Ending() == nil:
		return nil, finding("its history does not say how it ended")
	}
	start := run.State.Start
	if name := start.Metadata[schedule.NameKey]; name != "" && start.Instance == "" {
		return nil, finding(fmt.Sprintf("it is a firing of the schedule %q", name))
	}
	for _, t := range run.State.Traces() {
		if t.Fate.IsUnsettled() {
			return nil, finding(t.Name + " may have had an effect that was never undone")
		}
	}
	return start, nil
}

// checkNothingStands goes through the runs that stem from one start: the latest whose runs isMeant accepts.
func (a audit) checkNothingStands(ctx context.Context, row *storage.Instance, isMeant func(start *history.Event) bool) error {
	isCurrent := true
	for run, err := range instance.RunsBackwards(ctx, a.store, row, a.codecs) {
		if err != nil {
			return err
		}
		if isMeant(run.Start) {
			if isCurrent && (!row.Status.Ended() || run.Ending() == nil) {
				return finding("it has not ended")
			}
			if err := a.checkRun(ctx, run.State); err != nil || run.IsOrigin {
				return err
			}
		}
		isCurrent = false
	}
	return errDeleted
}

const errDeleted finding = "it has been deleted, so nothing says what it has left"

func (a audit) checkRun(ctx context.Context, run *engine.State) error {
	for _, t := range run.Traces() {
		id := traceID{t.Link, t.Op}
		if a.seen[id] {
			continue
		}
		a.seen[id] = true
		if t.Stands {
			return finding(fmt.Sprintf("the effect of %s, in run %d, stands", t.Name, run.Start.Run()))
		}
		if t.Child == "" {
			continue
		}
		if err := a.checkChild(ctx, t); err != nil {
			return fmt.Errorf("its child %q: %w", t.Child, err)
		}
	}
	return nil
}

// checkChild is needed also for a child that was undone, since that leaves in place what the child had committed.
func (a audit) checkChild(ctx context.Context, t engine.Trace) error {
	row, err := instance.Row(ctx, a.store, t.Child)
	if err != nil {
		return err
	}
	err = errDeleted
	if row != nil {
		err = a.checkNothingStands(ctx, row, t.IsOf)
	}
	if isAbsent := err == error(errDeleted); isAbsent && t.MayNotExist { //nolint:errorlint // a wrapped one is about a descendant
		return nil
	}
	return err
}
