package runtime

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/shape"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/worker"
	"github.com/sagagen/saga/internal/worker/reuse"
)

func (c *client) Start(ctx context.Context, workflow string, input any, opts ...StartOption) (string, error) {
	call := option.Apply(option.Call{}, opts)
	start := newStart(workflow, &call)
	// An id that begins with the time keeps the rows of recent instances together in the database.
	id := strconv.FormatInt(start.Time.UnixMilli(), 36) + "-" + strings.ToLower(start.Key[:16])
	if call.ID != nil {
		id = *call.ID
	}
	if !call.At.IsZero() {
		start.Due = engine.ClampTime(call.At)
	}
	err := errors.Join(history.CheckName("the id", id), history.CheckName("the workflow's name", workflow), call.CheckStart())
	if err == nil {
		err = c.setInput(&start, input)
	}
	if err = cmp.Or(invalid(err), ctx.Err()); err != nil {
		return "", about("start", id, err)
	}
	origin, err := c.establish(ctx, id, start, input, &call)
	if errors.Is(err, ErrInvalid) || errors.Is(err, ErrAlreadyExists) {
		return "", about("start", id, err)
	}
	if execution := option.ExecutionIn(ctx); execution != nil && err == nil {
		execution.Origin = &origin
	}
	return id, about("start", id, err)
}

// establish creates an instance, or reuses its id, or finds that the start is a repeat. It returns the Origin of the run.
func (c *client) establish(ctx context.Context, id string, start history.Event, input any, call *option.Call) (origin int64, err error) {
	order, err := c.terms.stamp()
	if start.Order = order.Unpaced(); err != nil {
		return 0, err
	}
	if call.InTx {
		err = c.prepareForTx(ctx, id, &start, input)
	} else {
		err = c.setConcurrencyKey(ctx, &start, input)
	}
	if err != nil {
		return 0, err
	}
	for {
		created, err := c.create(ctx, id, start, call)
		if err != nil || created.Status != storage.Exists {
			return 0, err
		}
		policy, err := c.directory.Reuse(ctx, &start)
		reused := reuse.Result{Status: reuse.InUse}
		if err == nil && policy != history.ReuseNever {
			reused, err = c.reuse(ctx, &reuse.Request{ID: id, Start: start, Policy: policy, First: instance.StartMessage(&start)}, call)
		}
		switch {
		case err != nil || reused.Status == reuse.Begun:
			return reused.Origin, err
		case reused.Status == reuse.InUse:
			if execution := option.ExecutionIn(ctx); execution != nil {
				execution.IsRepeat = true
			}
			return c.checkRepeat(ctx, id, &start, reflect.TypeOf(input), &created, call)
		}
	}
}

// newStart returns the event that starts an instance now, less its input.
func newStart(workflow string, call *option.Call) history.Event {
	start := call.Start(workflow)
	start.Package = definition.PackageDigest(definition.PackageOf(workflow))
	start.Time, start.Key = time.Now(), rand.Text()
	return start
}

// setInput puts the input in the start. If the local worker has the workflow, it refuses an input that would not decode.
func (c *client) setInput(start *history.Event, input any) error {
	value, err := history.NewSentValue("the input of "+start.Name, input)
	if err != nil {
		return err
	}
	if value.IsUntyped() {
		value = value.Loosened()
	}
	start.SetValue(value)
	wf := c.directory.LocalWorkflow(start.Name)
	if wf == nil || !wf.IsOf(start.Package) || value.WrittenWith(wf.Variant.Input) {
		return nil
	}
	err = payload.Readable(value, wf.Input)
	if misfit, ok := errors.AsType[*shape.Misfit](err); ok {
		err = misfit.ForSender()
	}
	if err != nil {
		return fmt.Errorf("the input does not fit the workflow %s: %w", start.Name, err)
	}
	return nil
}

// setConcurrencyKey puts in the start the key that its workflow takes from the input, if it takes one.
func (c *client) setConcurrencyKey(ctx context.Context, start *history.Event, input any) error {
	key, err := c.directory.ConcurrencyKey(ctx, start, input)
	if err != nil {
		return err
	}
	return invalid(option.SetInputKey(start, key))
}

// create offers the instance to the local worker first, which saves a commit, and otherwise queues it for any worker. Both
// use one token, so the store sees a repeat if the worker did write before it declined.
func (c *client) create(ctx context.Context, id string, start history.Event, call *option.Call) (result storage.Result, err error) {
	token := instance.Token()
	if c.local != nil && !call.InTx && start.Due.IsZero() {
		if result, err = c.local.Start(ctx, id, token, start); !errors.Is(err, worker.ErrDeclined) {
			return result, err
		}
	}
	w, err := instance.Creation(id, token, []history.Event{start}, c.codecs)
	if err != nil {
		return result, err
	}
	return c.commit(ctx, w, call)
}

// commit makes a write that begins a run, in the caller's transaction if there is one.
func (c *client) commit(ctx context.Context, w storage.Write, call *option.Call) (storage.Result, error) {
	if !call.InTx {
		return c.retrying().Commit(ctx, w)
	}
	joiner, err := c.joiner(call)
	if err != nil {
		return storage.Result{}, err
	}
	return joiner.CreateTx(ctx, call.Tx, w)
}

func (c *client) joiner(call *option.Call) (storage.Joiner, error) {
	joiner, ok := c.store.Joiner()
	switch {
	case !ok:
		return nil, errors.New("InTx needs a MySQL store")
	case call.Tx == nil:
		return nil, errors.New("InTx was given a nil transaction")
	}
	return joiner, nil
}
