package dashboard

import (
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/runtime"
)

// operation is an operator's action as the pages offer it.
type operation struct {
	// Name is the value of the parameter do, and the Action that a user must be allowed.
	Name          string
	Label, Effect string
	// Destructive says that it cannot be taken back, and is confirmed even for one instance.
	Destructive bool
}

var operations = []*operation{
	{"retry-rollback", "Retry rollback", "Handlers that failed run again, with fresh retries and the same idempotency keys. One that is waiting to retry is tried now.", false},
	{"skip-rollback", "Skip rollback", "The step that is failing or unsettled will never be undone here: what it did stays done, and is yours to deal with. A rollback that it has held up goes on.", true},
	{"undo", "Undo", "The steps that still stand are rolled back, with their children. An instance that was complete then ends cancelled.", true},
	{"resume", "Resume", "A paused instance goes on, and a stuck one is tried again now.", false},
	{"pause", "Pause", "Running attempts end, and no new one starts until the instance is resumed. Events are kept.", false},
	{"cancel", "Cancel", "The workflow stops, and the steps that it has started are rolled back.", true},
	{"terminate", "Terminate", "The workflow stops at once, and so do the children that it waits for. Nothing is rolled back: what their steps did stays done.", true},
	{"move", "Move", "A worker of the other version replays the run. If that works, it takes over the run and its rollback, and otherwise the run stays where it is. No check can tell whether the new code means the same by a value.", true},
	{"restart", "Restart", "The workflow runs again with the same input and new idempotency keys, so its steps have their effects again.", true},
	{"delete", "Delete", "The instance and its history are removed for good. Its children stay.", true},
}

// offered reports whether the operation gets a button above the instances that were counted. Its question offers to force it.
func (o *operation) offered(counts []runtime.Count) bool {
	action, _ := o.action(url.Values{"force": {"1"}}, nil)
	return slices.ContainsFunc(counts, action.SuitsSome)
}

func (o *operation) isMove() bool { return o.Name == "move" }

func findOperation(name string) (*operation, error) {
	if i := slices.IndexFunc(operations, func(o *operation) bool { return o.Name == name }); i >= 0 {
		return operations[i], nil
	}
	return nil, invalid("%.80q is not an action", name)
}

// operationOf returns the operation that stands for the action of a job.
func operationOf(action string) *operation {
	if action == bulk.SkipStep("", 0, "").Name {
		action = "skip-rollback"
	}
	if op, err := findOperation(action); err == nil {
		return op
	}
	return &operation{Name: action, Label: action} // a newer program has begun it
}

// action returns the operation for many instances. The options that decide which instances it suits are in the question's address,
// and the others in its form. With an error, the action is still good for selecting instances.
func (o *operation) action(query, form url.Values) (action bulk.Action, err error) {
	force := query.Get("force") != ""
	switch o.Name {
	case "skip-rollback":
		reason := strings.TrimSpace(form.Get("reason"))
		_, err = skipAction(reason)
		return bulk.SkipStep("", 0, reason), err
	case "undo":
		// What is unsettled may be one step of an order that was fulfilled, so all of it is undone only if that is asked for.
		if part := query.Get("part"); query.Get("undo_step") == "" && part != "all" && (part != "" || query.Get("unsettled") != "") {
			return bulk.UndoUnsettled(""), nil
		}
		return bulk.UndoStep(query.Get("undo_step"), 0), nil
	case "pause":
		action = bulk.Pause
		action.Suits = func(s runtime.Summary) bool { return bulk.Pause.Suits(s) && s.Status != runtime.StatusPaused }
		return action, nil
	case "restart":
		count, err := parseNumber(form, "from_count", 1, 1, math.MaxInt32)
		return restartAction(strings.TrimSpace(form.Get("from_step")), count, force), err
	case "move":
		if form.Get("to") == "" {
			err = invalid("choose the version that is to take over")
		}
		return bulk.Move(form.Get("to"), formWait), err
	}
	return bulk.Named(o.Name, bulk.Args{Force: force})
}
