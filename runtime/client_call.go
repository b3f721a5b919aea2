package runtime

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
)

// WithReply makes Client.Send a call: it waits until the workflow has answered, and decodes the reply into what reply points
// to. A nil reply discards it. The event must be declared with reply=.
//
// If the call's function fails, the error is a *CallError. One that wraps ErrInvalid or ErrTooLarge says that the workflow has
// not seen the call, and one that wraps ErrFinished that it has ended without answering. After an error of the database or of
// ctx the call may still run. A repeat with the same WithID runs nothing again, and gets the same reply.
func WithReply(reply any) SendOption { return option.Reply{Into: reply} }

// CallError is the error that a call's function has returned. The steps of that call have been undone, except those that it
// had committed, and the workflow goes on unless it was cancelled.
type CallError struct {
	InstanceID string
	Call       string // the name of the event
	Err        error
}

func (e *CallError) Error() string {
	return fmt.Sprintf("the call %s to instance %q failed: %v", e.Call, e.InstanceID, e.Err)
}

// Unwrap returns the function's error.
func (e *CallError) Unwrap() error { return e.Err }

// call is Send with WithReply.
func (c *client) call(ctx context.Context, id, event string, input any, opts *option.Call) error {
	reply, err := c.sendAndAwait(ctx, id, event, input, opts)
	switch {
	case err != nil:
	case reply.Name != event:
		err = invalid(fmt.Errorf("its id was used before, for a call of %s; give each call an id of its own", reply.Name))
	case reply.Outcome == history.Rejected:
		err = invalid(fmt.Errorf("the workflow has rejected it: %w", reply.Err.AsError()))
	case reply.Outcome == history.Unanswered && reply.Ending != nil:
		err = fmt.Errorf("%w: %w", errUnanswered, newWorkflowError(id, reply.Ending))
	case reply.Outcome == history.Unanswered:
		err = errUnanswered
	case reply.Err != nil:
		return &CallError{InstanceID: id, Call: event, Err: reply.Err.AsError()}
	default:
		if err = payload.DecodePart(reply.Value, opts.Reply.Into); err != nil {
			err = fmt.Errorf("the call succeeded, but its reply does not decode: %w", err)
		}
	}
	return about("call "+event+" of", id, err)
}

var errUnanswered = fmt.Errorf("%w without answering the call", ErrFinished)

func (c *client) sendAndAwait(ctx context.Context, id, event string, input any, opts *option.Call) (*history.Reply, error) {
	if err := checkCallOptions(opts); err != nil {
		return nil, invalid(err)
	}
	m, e, err := newEventMessage(id, event, input, opts)
	if err != nil {
		return nil, err
	}
	m.Key = storage.CallKey(m.Key)
	e.Call = m.Key
	caller := c.store.ExpectReply(storage.Call{ID: id, Key: m.Key}, opts.ID == nil)
	defer caller.Close()
	if err := c.send(ctx, m, e, opts); err != nil {
		return nil, err
	}
	if opts.OnAccepted != nil {
		opts.OnAccepted()
	}
	return c.replyIn(caller.Wait(ctx))
}

func checkCallOptions(opts *option.Call) error {
	if opts.InTx {
		return errors.New("a call cannot take InTx, since the workflow would not see it until the transaction commits")
	}
	if into := reflect.ValueOf(opts.Reply.Into); into.IsValid() && (into.Kind() != reflect.Pointer || into.IsNil()) {
		return fmt.Errorf("WithReply needs a pointer to a variable, or nil, and was given a %T", opts.Reply.Into)
	}
	return nil
}

// replyIn returns the reply that an answer has, or says why there is none.
func (c *client) replyIn(answer hub.Answer) (*history.Reply, error) {
	switch {
	case answer.Err != nil:
		return nil, fmt.Errorf("the call was accepted and may still run, but the wait for its reply has ended: %w", answer.Err)
	case answer.Reply != nil:
		return answer.Reply, nil
	case answer.Stored.State == storage.Unknown:
		return nil, fmt.Errorf("%w: it has been deleted since it accepted the call, or the reply has expired", ErrNotFound)
	case answer.Stored.State == storage.Abandoned:
		return nil, errUnanswered
	}
	reply, err := history.DecodeReply(answer.Stored.Reply, c.codecs)
	if err != nil {
		return nil, fmt.Errorf("the call has a reply, which cannot be read: %w", err)
	}
	return &reply, nil
}
