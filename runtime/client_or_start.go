package runtime

import (
	"context"
	"errors"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/worker/reuse"
)

// orStart is one send that may have to start its instance. Its methods that return a bool return false if someone else has
// changed the instance between their reading and their writing, and nothing was sent.
type orStart struct {
	client  *client
	call    *option.Call
	message storage.Message
	event   history.Event
	start   history.Event // it has no input until prepare has been called
	policy  history.Reuse
}

// sendOrStart sends e in m. The same commit creates the instance if there is none, or reuses its id if that may be.
func (c *client) sendOrStart(ctx context.Context, m storage.Message, e history.Event, call *option.Call) (err error) {
	s := &orStart{client: c, call: call, message: m, event: e, start: newStart(call.OrStart.Workflow.StartName(), call)}
	s.policy, err = c.directory.Reuse(ctx, &s.start)
	for isSent := false; !isSent && err == nil; {
		isSent, err = s.try(ctx)
	}
	return err
}

func (s *orStart) try(ctx context.Context) (isSent bool, err error) {
	row, err := s.client.recipient(ctx, s.message.ID, s.call)
	switch {
	case errors.Is(err, ErrNotFound):
		return s.create(ctx)
	case err != nil:
		return false, err
	case reuse.Covers(s.policy, row.Status):
		// If another run has begun meanwhile, that one gets the event. It may be this very transaction's, which no reading shows.
		if isSent, err := s.reuse(ctx); isSent || err != nil {
			return isSent, err
		}
	}
	return s.send(ctx, row)
}

func (s *orStart) send(ctx context.Context, row *storage.Instance) (isSent bool, err error) {
	if err := s.client.directory.CheckIsOf(ctx, row, &s.start); err != nil {
		return false, err
	}
	err = s.client.sendTo(ctx, row, s.message, s.event, s.call)
	isEndedForGood := s.policy == history.ReuseNever || row.Status.Ended() && !reuse.Covers(s.policy, row.Status)
	if errors.Is(err, ErrNotFound) || errors.Is(err, ErrFinished) && !isEndedForGood {
		return false, nil
	}
	return err == nil, err
}

func (s *orStart) create(ctx context.Context) (isSent bool, err error) {
	first, err := s.prepare(ctx)
	if err != nil {
		return false, err
	}
	w, err := instance.Creation(first.ID, instance.Token(), []history.Event{s.start}, s.client.codecs)
	if err != nil {
		return false, err
	}
	w.Message = first
	result, err := s.client.commit(ctx, w, s.call)
	return err == nil && result.Status != storage.Exists, err
}

func (s *orStart) reuse(ctx context.Context) (isSent bool, err error) {
	first, err := s.prepare(ctx)
	if err == nil && s.call.InTx {
		err = reuse.AwaitSettled(ctx, s.client.retrying(), first.ID, s.policy)
	}
	if err != nil {
		return false, err
	}
	result, err := s.client.reuse(ctx, &reuse.Request{ID: first.ID, Start: s.start, Policy: s.policy, First: first}, s.call)
	return result.Status == reuse.Begun, err
}

// prepare completes the start, and returns the run's first message. It refuses an event that the workflow would not take, by the
// sender's own code and by what the workers have published, so that such an event starts nothing.
func (s *orStart) prepare(ctx context.Context) (*storage.Message, error) {
	c, input, e := s.client, s.call.OrStart.Input, s.event
	if err := errors.Join(c.setInput(&s.start, input), s.call.OrStart.Workflow.CheckEvent(&e)); err != nil {
		return nil, invalid(err)
	}
	if err := c.setConcurrencyKey(ctx, &s.start, input); err != nil {
		return nil, err
	}
	if err := c.directory.CheckFirstEvent(ctx, &s.start, &e); err != nil {
		return nil, err
	}
	e.Time = s.start.Time
	m, err := instance.Message(s.message, e, c.codecs)
	return &m, err
}
