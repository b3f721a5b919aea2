package runtime

import (
	"context"
	"errors"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/storage"
)

// sendOrStart sends e in m, and creates the instance in the same commit if there is none. It goes round again whenever
// someone else has created or deleted the instance between its reading and its writing.
func (c *client) sendOrStart(ctx context.Context, m storage.Message, e history.Event, call *option.Call) error {
	start := newStart(call.OrStart.Workflow.StartName(), call)
	for {
		row, err := c.recipient(ctx, m.ID, call)
		if errors.Is(err, ErrNotFound) {
			if isSent, err := c.createWith(ctx, start, m, e, call); isSent || err != nil {
				return err
			}
			continue
		}
		if err == nil {
			err = c.checkIsOf(ctx, row, &start)
		}
		if err == nil {
			err = c.sendTo(ctx, row, m, e, call)
		}
		if !errors.Is(err, ErrNotFound) {
			return err
		}
	}
}

// createWith creates an instance with e in its inbox. It reports false if the id is taken.
func (c *client) createWith(ctx context.Context, start history.Event, m storage.Message, e history.Event, call *option.Call) (bool, error) {
	first, err := c.prepareOrStart(ctx, &start, m, e, call)
	if err != nil {
		return false, err
	}
	w, err := instance.Creation(m.ID, instance.Token(), []history.Event{start}, c.codecs)
	if err != nil {
		return false, err
	}
	w.Message = first
	result, err := c.commit(ctx, w, call)
	return err == nil && result.Status != storage.Exists, err
}

// prepareOrStart puts the input in the start, and returns the run's first message. It refuses an event that the workflow
// would not take, by the sender's own code and by what the workers have published, so that such an event starts nothing.
func (c *client) prepareOrStart(ctx context.Context, start *history.Event, m storage.Message, e history.Event, call *option.Call) (*storage.Message, error) {
	if err := c.setInput(start, call.OrStart.Input); err != nil {
		return nil, invalid(err)
	}
	if err := call.OrStart.Workflow.CheckEvent(&e); err != nil {
		return nil, invalid(err)
	}
	if err := c.directory.CheckFirstEvent(ctx, start, &e); err != nil {
		return nil, err
	}
	e.Time = start.Time
	m, err := instance.Message(m, e, c.codecs)
	return &m, err
}

// checkIsOf returns ErrAlreadyExists unless an instance is of the workflow that start is for, or has continued from it.
func (c *client) checkIsOf(ctx context.Context, row *storage.Instance, start *history.Event) error {
	if wf := c.directory.LocalWorkflow(row.Workflow); wf != nil && wf.Name == start.Name && wf.IsOf(start.Package) && !wf.HasNamesake.Load() {
		return nil
	}
	current, err := c.directory.StartOf(ctx, row)
	if err != nil {
		return err
	}
	if current == nil {
		current = &history.Event{Name: row.Workflow}
	}
	mismatch := c.checkSameWorkflow(ctx, current, start)
	if !errors.Is(mismatch, ErrAlreadyExists) || row.RunStart == 0 {
		return mismatch
	}
	appends, err := c.retrying().History(ctx, row.ID, 0, 1)
	if err != nil {
		return err
	}
	if first, _ := history.Decode(nil, appends[0], nil); len(first) > 0 {
		return c.checkSameWorkflow(ctx, &first[0], start)
	}
	return mismatch
}
