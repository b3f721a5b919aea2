package instance

import (
	"context"
	"fmt"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// WakeUp is the data of a message with no event in it. It makes an instance that waits in line ask for admission again.
var WakeUp, _ = history.Encode(nil, nil)

// ErrTooManyUnread is what a sender is told in place of storage.ErrInboxFull.
var ErrTooManyUnread = fmt.Errorf("%w: the limit for one instance is 10,000 unread events", history.ErrTooLarge)

// Message returns m with the event as its data.
func Message(m storage.Message, e history.Event, codecs []history.Codec) (_ storage.Message, err error) {
	// A parent's termination has no Status, and must keep the child's attempts on queues from beginning as an operator's does.
	isParentsTermination := e.Kind == history.WorkflowTerminated && m.Status == ""
	m.StartsRollback = e.Kind == history.CancelRequested || e.Kind == history.UndoRequested || e.Kind == history.UndoOrdered || isParentsTermination
	m.Data, err = history.Encode([]history.Event{e}, codecs)
	return m, err
}

// Send puts the event in the inbox of the instance that m names, and returns once that is durable.
func Send(ctx context.Context, st Poster, m storage.Message, e history.Event, codecs []history.Codec) error {
	m, err := Message(m, e, codecs)
	if err != nil {
		return err
	}
	return st.Post(ctx, m)
}
