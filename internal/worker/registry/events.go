package registry

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/shape"
)

// EventRules are what an event's directive says of it, besides its rollback and its timeout.
type EventRules struct {
	// Reply is the type of a call's reply, and nil for any other event.
	Reply reflect.Type
	// Key names the field by which waits pick their events, or is empty.
	Key string
	// Validate is nil, or says what is wrong with a value of the event's type.
	Validate func(event any) error
}

// Check says why an event must be turned away.
func (r EventRules) Check(name string, event any) (err error) {
	if v := reflect.ValueOf(event); r.Validate != nil && v.Kind() == reflect.Pointer && v.IsNil() {
		return fmt.Errorf("the event %s is nil", name)
	}
	if r.Validate != nil {
		err = r.Validate(event)
	}
	if err == nil && r.Key != "" {
		_, err = payload.KeyField(event, r.Key)
	}
	if err != nil {
		return fmt.Errorf("the event %s is not valid: %w", name, err)
	}
	return nil
}

// publishedRules returns what senders are told of the workflow's EventRules.
func (wf *Workflow) publishedRules() (replies map[string]*shape.Shape, keys map[string]string) {
	replies, keys = map[string]*shape.Shape{}, map[string]string{}
	for name, rules := range wf.EventRules {
		if rules.Reply != nil {
			replies[name] = shape.Of(rules.Reply).Outline()
		}
		if rules.Key != "" {
			keys[name] = rules.Key
		}
	}
	return replies, keys
}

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

// Examine implements engine.EventList.
func (l eventList) Examine(e *history.Event) (found engine.Findings) {
	t, listed := l.wf.EventTypes[e.Name]
	rules := l.wf.EventRules[e.Name]
	switch {
	case e.Call != "" && !listed && l.CheckListed(e) == nil:
		return engine.Findings{Invalid: fmt.Errorf("the workflow %s does not list the call %s", l.wf.Name, e.Name)}
	case e.Call != "" && listed && rules.Reply == nil:
		return engine.Findings{Invalid: definition.NotACall(l.wf.Name, e.Name)}
	case rules.Key == "" && rules.Validate == nil:
		return found
	}

	event := reflect.New(t)
	if err := payload.Decode(e.Value(), event.Interface(), nil); err != nil {
		return engine.Findings{Unclear: fmt.Errorf("the unread event %s no longer decodes: %w", e.Name, err)}
	}
	// The key does not depend on the validation, since replay needs that of an event which was taken under other rules.
	if rules.Key != "" {
		key, err := payload.KeyField(event.Elem().Interface(), rules.Key)
		found.Key, found.HasKey = key, err == nil
	}
	defer func() {
		if p := recover(); p != nil {
			found.Unclear = fmt.Errorf("the method that validates the event %s panicked: %v", e.Name, p)
		}
	}()
	found.Invalid = rules.Check(e.Name, event.Elem().Interface())
	return found
}
