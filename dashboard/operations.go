package dashboard

import (
	"errors"
	"math"
	"net/url"
	"slices"

	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/runtime"
)

// operation is an operator's action as the pages offer it.
type operation struct {
	Name, Label string
	Effect      string
	// Destructive says that it cannot be taken back, and is confirmed even for one instance.
	Destructive bool
	offered     func(runtime.Status, runtime.Outcome) bool
}

var operations = []*operation{
	{"retry-rollback", "Retry rollback", "Handlers that failed run again, with fresh retries and the same idempotency keys. One that is waiting to retry is tried now.", false, undoing},
	{"skip-rollback", "Skip rollback", "The step whose rollback is failing will never be undone: what it did stays done. The rollback goes on with the next step.", true, undoing},
	{"resume", "Resume", "A paused instance goes on, and a stuck one is tried again now.", false, among(runtime.StatusPaused, runtime.StatusStuck)},
	{"pause", "Pause", "Running attempts end, and no new one starts until the instance is resumed. Events are kept.", false, func(s runtime.Status, _ runtime.Outcome) bool {
		return !s.Ended() && s != runtime.StatusPaused
	}},
	{"cancel", "Cancel", "The workflow stops, and the steps that it has started are rolled back.", true, unfinished},
	{"terminate", "Terminate", "The workflow stops at once, and so do the children that it waits for. Nothing is rolled back: what their steps did stays done.", true, unfinished},
	{"restart", "Restart", "The workflow runs again with the same input and new idempotency keys, so its steps have their effects again.", true, ended},
	{"delete", "Delete", "The instance and its history are removed for good. Its children stay.", true, ended},
}

func ended(s runtime.Status, _ runtime.Outcome) bool      { return s.Ended() }
func unfinished(s runtime.Status, _ runtime.Outcome) bool { return !s.Ended() }

func undoing(s runtime.Status, o runtime.Outcome) bool {
	return s == runtime.StatusRollingBack || o == runtime.OutcomeFailed && s != runtime.StatusTerminated
}

func among(statuses ...runtime.Status) func(runtime.Status, runtime.Outcome) bool {
	return func(s runtime.Status, _ runtime.Outcome) bool { return slices.Contains(statuses, s) }
}

func findOperation(name string) (*operation, error) {
	if i := slices.IndexFunc(operations, func(o *operation) bool { return o.Name == name }); i >= 0 {
		return operations[i], nil
	}
	return nil, invalid("%.80q is not an action", name)
}

// action returns the operation with the options in a form. With an error, it is still good for selecting instances.
func (o *operation) action(form url.Values) (bulk.Action, error) {
	force := form.Get("force") != ""
	switch o.Name {
	case "skip-rollback":
		_, err := skipAction(form.Get("reason"))
		return bulk.SkipRollback(form.Get("reason")), err
	case "restart":
		count, err := parseNumber(form, "from_count", 1, 1, math.MaxInt32)
		return restartAction(form.Get("from_step"), count, force), err
	case "delete":
		return deleteAction(force), nil
	}
	for _, plain := range []bulk.Action{bulk.RetryRollback, bulk.Resume, bulk.Pause, bulk.Cancel, bulk.Terminate} {
		if plain.Name == o.Name {
			return plain, nil
		}
	}
	return bulk.Action{}, errors.ErrUnsupported
}
