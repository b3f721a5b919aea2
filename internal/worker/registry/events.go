package registry

import (
	"fmt"
	"slices"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/shape"
)

// eventList judges events by the types that a workflow lists.
type eventList struct{ wf *Workflow }

// Reject implements engine.EventList. It turns away only an event that no build of the workflow has ever been able to
// read. Any other is a stored value, and makes the run stuck if it does not fit when a wait takes it.
func (l eventList) Reject(e *history.Event) error {
	t, listed := l.wf.EventTypes[e.Name]
	wasChecked := e.Accepted.Workflow != "" || e.Flags.Has(history.Typed)
	if !listed || wasChecked && e.Accepted.Shape != shape.Of(t).Fingerprint() {
		return nil
	}
	err := payload.Readable(e.Value(), t)
	if err != nil && !wasChecked && !e.Value().IsUntyped() {
		// A program sent it before any worker had started. If only its fields differ, that program is another build.
		return payload.Readable(payload.Value{JSON: e.Payload}, t)
	}
	return err
}

// CheckListed implements engine.EventList.
func (l eventList) CheckListed(e *history.Event) error {
	_, listed := l.wf.EventTypes[e.Name]
	isInterpreted := l.wf.Fallback != nil // its runs go by their own copies of the definition
	if listed || isInterpreted || !slices.Contains(l.wf.Names(), e.Accepted.Workflow) {
		return nil
	}
	return fmt.Errorf("the event %s has been accepted, and this build of the workflow %s does not list it: "+
		"run the newer build that does, or restore it to events=, with name=%[1]s if its type was renamed", e.Name, l.wf.Name)
}

// CheckReadable implements engine.EventList.
func (l eventList) CheckReadable(e *history.Event) error {
	if t, listed := l.wf.EventTypes[e.Name]; listed {
		if err := payload.Readable(e.Value(), t); err != nil {
			return fmt.Errorf("the unread event %s no longer decodes: %w", e.Name, err)
		}
	}
	return nil
}
