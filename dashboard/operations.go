package dashboard

import (
	"math"
	"net/url"
	"slices"

	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/runtime"
)

// operation is an operator's action as the pages offer it.
type operation struct {
	bulk.Action   // without the options of a form
	Label, Effect string
	// Destructive says that it cannot be taken back, and is confirmed even for one instance.
	Destructive bool
}

var operations = []*operation{
	{bulk.RetryRollback, "Retry rollback", "Handlers that failed run again, with fresh retries and the same idempotency keys. One that is waiting to retry is tried now.", false},
	{bulk.SkipRollback(""), "Skip rollback", "The step whose rollback is failing will never be undone: what it did stays done. The rollback goes on with the next step.", true},
	{bulk.Resume, "Resume", "A paused instance goes on, and a stuck one is tried again now.", false},
	{bulk.Pause, "Pause", "Running attempts end, and no new one starts until the instance is resumed. Events are kept.", false},
	{bulk.Cancel, "Cancel", "The workflow stops, and the steps that it has started are rolled back.", true},
	{bulk.Terminate, "Terminate", "The workflow stops at once, and so do the children that it waits for. Nothing is rolled back: what their steps did stays done.", true},
	{bulk.Move("", 0), "Move", "A worker of the other version replays the run. If that works, it takes over the run and its rollback, and otherwise the run stays where it is. No check can tell whether the new code means the same by a value.", true},
	{bulk.Restart(runtime.Force()), "Restart", "The workflow runs again with the same input and new idempotency keys, so its steps have their effects again.", true},
	{bulk.Delete(), "Delete", "The instance and its history are removed for good. Its children stay.", true},
}

// offered reports whether the operation gets a button. Pausing a paused instance is allowed, but does nothing.
func (o *operation) offered(s runtime.Status, outcome runtime.Outcome) bool {
	if o.Name == bulk.Pause.Name && s == runtime.StatusPaused {
		return false
	}
	return o.Suits(runtime.Summary{Status: s, Rollback: outcome})
}

func (o *operation) isMove() bool { return o.Name == "move" }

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
	case "move":
		var err error
		if form.Get("to") == "" {
			err = invalid("choose the version that is to take over")
		}
		return bulk.Move(form.Get("to"), formWait), err
	case "delete":
		return deleteAction(force), nil
	}
	return o.Action, nil
}
