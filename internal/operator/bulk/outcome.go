package bulk

import (
	"context"
	"errors"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/storage"
)

// This file finds out what has become of a job's orders.

// orderKey is the idempotency key of all of a job's orders. A revision would not be enough to keep one from being given twice: a
// rollback that is retried and is still failing has the same revision as before.
func orderKey(job string) string { return "saga.job/" + job }

// hasOrder reports whether an instance has had a job's order. It sends a message with the order's key and a condition that never
// holds. The store accepts that, and changes nothing, only if it has had the key.
func (js *Jobs) hasOrder(ctx context.Context, job, id string) (bool, error) {
	err := instance.Retrying(js.store).Post(ctx, storage.Message{ID: id, Key: orderKey(job), OnlyWhile: &storage.Standing{}, Data: instance.WakeUp})
	if errors.Is(err, storage.ErrChanged) || errors.Is(err, storage.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// firstFate is that of an instance whose order has just been stored.
func (a Action) firstFate() Fate {
	if a.RollsBack {
		return UnderWay
	}
	return Done
}

// judge brings the entries whose rollbacks were under way up to date, and reports whether any has changed.
func (js *Jobs) judge(ctx context.Context, job string, action Action, page []entry) (isChanged bool, err error) {
	open := lists.Filter(page, func(e entry) bool { return e.Fate.isOpen() })
	if len(open) == 0 {
		return false, nil
	}
	found, err := instance.Retrying(js.store).Get(ctx, lists.Map(open, func(e entry) string { return string(e.ID) }))
	if err != nil {
		return false, err
	}
	rows := make(map[string]*storage.Instance, len(found))
	for i := range found {
		rows[found[i].ID] = &found[i]
	}
	for i := range page {
		if e := &page[i]; e.Fate.isOpen() {
			v, err := js.verdictOn(ctx, job, action, e, rows[string(e.ID)])
			if err != nil {
				return false, err
			}
			if v.fate != e.Fate {
				e.Fate, e.Message, isChanged = v.fate, js.note(v.reason), true
			}
		}
	}
	return isChanged, nil
}

type verdict struct {
	fate   Fate
	reason error
}

func (js *Jobs) verdictOn(ctx context.Context, job string, action Action, e *entry, row *storage.Instance) (verdict, error) {
	// A cancellation follows a run that continues as new. An order that was found by its key alone has no run.
	if row == nil || e.Token != 0 && (row.Token != e.Token || row.RunStart != e.Start && action.Name != Cancel.Name) {
		return verdict{fate: Changed}, nil
	}
	_, stepErr := instance.ReadNote(row.Note, js.codecs)
	switch {
	case row.InboxSeen < row.InboxSent:
		return verdict{fate: UnderWay}, nil
	case row.Status == storage.RollingBack && stepErr != nil:
		return verdict{Retrying, stepErr.AsError()}, nil
	case !row.Status.Ended():
		return verdict{fate: UnderWay}, nil
	case action.Name == Undo.Name || action.Name == skipName:
		return js.verdictFromHistory(ctx, job, action, e, row)
	case action.Name == Cancel.Name && row.Status == storage.Complete:
		return verdict{fate: Changed}, nil
	case action.Name == Cancel.Name && row.Rollback == "" && row.Status != storage.Terminated:
		return verdict{fate: Done}, nil // it had nothing to undo
	}
	return verdictFromRow(row, stepErr.AsError()), nil
}

// verdictFromRow judges the whole rollback of an instance that has ended.
func verdictFromRow(row *storage.Instance, stepErr error) verdict {
	switch {
	case row.Rollback == storage.RollbackFailed:
		return verdict{FailedAgain, stepErr}
	case row.Status == storage.Terminated:
		return verdict{fate: Changed}
	case row.Rollback.IsUnsettled():
		return verdict{Unsettled, stepErr}
	case row.Rollback.HasSkipped():
		return verdict{fate: Skipped}
	}
	return verdict{fate: Undone}
}

// verdictFromHistory is for the orders that a worker can refuse after they are stored, and that can be about one step.
func (js *Jobs) verdictFromHistory(ctx context.Context, job string, action Action, e *entry, row *storage.Instance) (verdict, error) {
	run, err := instance.Read(ctx, instance.Retrying(js.store), row, js.codecs)
	switch {
	case err != nil:
		return verdict{}, err
	case errors.Is(run.Flaw, instance.ErrExpired):
		return verdict{fate: Changed}, nil
	case run.State == nil:
		return verdict{Unsettled, run.Flaw}, nil
	}
	if refusal := run.State.OrderRefusal(orderKey(job)); refusal != nil {
		return verdict{Refused, refusal.AsError()}, nil
	}
	step := action.Args.Step
	if step == "" && (action.Args.Unsettled || action.Name == skipName) {
		step = string(e.Step)
	}
	has := map[engine.Fate]error{}
	for _, effect := range run.Effects() {
		isMeant := step == "" || effect.Name == step && (action.Args.Count == 0 || effect.Count == action.Args.Count)
		if isMeant || effect.Fate.IsUnsettled() {
			has[effect.Fate] = effect.Err.AsError()
		}
	}
	for _, v := range []struct {
		found engine.Fate
		fate  Fate
	}{{engine.UndoFailed, FailedAgain}, {engine.Left, Unsettled}, {engine.Skipped, Skipped}, {engine.Undone, Undone}} {
		if reason, ok := has[v.found]; ok && v.fate.NeedsPerson() {
			return verdict{v.fate, reason}, nil
		} else if ok {
			return verdict{fate: v.fate}, nil
		}
	}
	return verdict{fate: Changed}, nil
}
