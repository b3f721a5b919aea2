package runtime

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"slices"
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
	result, err := c.create(ctx, id, start, &call)
	if err != nil {
		return id, about("start", id, err)
	}
	if result.Status == storage.Exists {
		if err := c.checkRepeat(ctx, &start, reflect.TypeOf(input), result.First); err != nil {
			return "", about("start", id, err)
		}
	}
	return id, nil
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

// checkRepeat returns nil if first, an existing instance's first append, records the same start.
func (c *client) checkRepeat(ctx context.Context, start *history.Event, input reflect.Type, first []byte) error {
	events, err := history.Decode(nil, first, c.codecs)
	if err != nil || len(events) == 0 {
		return fmt.Errorf("an instance has this id, and its start cannot be compared with this one: %w", err)
	}
	if err := c.checkSameWorkflow(ctx, &events[0], start); err != nil {
		return err
	}
	return c.checkSameInput(ctx, &events[0], start, input)
}

// checkSameWorkflow returns ErrAlreadyExists if old, the start of an existing instance, is for another workflow than start.
func (c *client) checkSameWorkflow(ctx context.Context, old, start *history.Event) error {
	if old.Name != start.Name {
		def, err := c.directory.Definition(ctx, start.Name)
		if err != nil {
			return err
		}
		if def == nil || def.Name != old.Name && !slices.Contains(def.Aliases, old.Name) {
			return fmt.Errorf("%w, of the workflow %s", ErrAlreadyExists, old.Name)
		}
	}
	if old.Package != start.Package && old.Package != "" && start.Package != "" {
		return c.checkNoNamesake(ctx, old)
	}
	return nil
}

// checkNoNamesake is for an existing instance that was started from another package than the caller's. While live workers
// have that package, it is a different workflow of the same name, and the start is no repeat. If none has, the package
// may have been moved to the caller's path, so the start may be one.
func (c *client) checkNoNamesake(ctx context.Context, old *history.Event) error {
	def, err := c.directory.StoredDefinition(ctx, old.Name)
	if def == nil {
		return err
	}
	alive, err := c.directory.AliveWorkers(ctx)
	if paths := def.Variants.Live(alive).Of(old.Package).Packages(); len(paths) > 0 {
		return fmt.Errorf("%w, of the workflow %s in %s", ErrAlreadyExists, old.Name, paths[0])
	}
	return err
}

// checkSameInput lets the two starts come from builds whose input types differ. They are compared as the caller's type
// sees them, and then as the workers' types do, which may declare changes that the caller's does not.
func (c *client) checkSameInput(ctx context.Context, old, start *history.Event, input reflect.Type) error {
	if payload.Same(old.Value(), start.Value(), shape.Of(input)) {
		return nil
	}
	def, err := c.directory.StoredDefinition(ctx, start.Name)
	if err != nil {
		return err
	}
	isSame := func(v definition.Variant) bool { return payload.Same(old.Value(), start.Value(), v.Input) }
	if def != nil && slices.ContainsFunc(def.AllVariants(), isSame) {
		return nil
	}
	return fmt.Errorf("%w, with another input", ErrAlreadyExists)
}
