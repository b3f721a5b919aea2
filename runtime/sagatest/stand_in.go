package sagatest

import (
	"context"
	"encoding/json"
	"testing/synctest"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/runtime"
)

// standInWorkflow is never registered, so its instances refuse no event, and their inboxes are never emptied.
const standInWorkflow = "sagatest.StandIn"

// Event is an event that was sent to a stand-in.
type Event struct {
	Name    string
	Payload json.RawMessage
}

// StandIn creates an instance that takes any event and does nothing, for the workflow under test to send to. The function
// lets the worker catch up, and returns what the instance has been sent so far, in order.
func (e *Env) StandIn(id string) (received func() []Event) {
	e.t.Helper()
	if _, err := e.worker.Client().Start(context.Background(), standInWorkflow, nil, runtime.WithID(id)); err != nil {
		e.t.Fatalf("sagatest: StandIn: %v", err)
	}
	return func() []Event {
		e.t.Helper()
		synctest.Wait()
		events, err := e.unreadBy(id)
		if err != nil {
			e.t.Fatalf("sagatest: the inbox of the stand-in %q: %v", id, err)
		}
		return events
	}
}

func (e *Env) unreadBy(id string) (unread []Event, _ error) {
	messages, err := e.host.Inbox(context.Background(), id, 0, history.MaxUnread)
	if err != nil {
		return nil, err
	}
	var events []history.Event
	for _, m := range messages {
		if events, err = history.Decode(events, m.Data, e.core().Config.Codecs); err != nil {
			return nil, err
		}
	}
	for _, event := range events {
		if event.Kind == history.EventReceived {
			unread = append(unread, Event{event.Name, event.Payload})
		}
	}
	return unread, nil
}
