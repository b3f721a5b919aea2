package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/shape"
	"github.com/sagagen/saga/internal/storage"
)

// checkRepeat returns the Origin of the run of an instance that a creation has found, if that stems from the same start.
func (c *client) checkRepeat(ctx context.Context, id string, start *history.Event, input reflect.Type, found *storage.Result, call *option.Call) (int64, error) {
	old, err := c.currentStart(ctx, id, found, call)
	if err != nil {
		return 0, err
	}
	if old == nil || old.Origin == 0 {
		old, err = startIn(history.Decode(nil, found.First, c.codecs))
	} else {
		// Once the start that has reused the id has expired, that of the current run stands in for it.
		var origin *history.Event
		origin, err = instance.ReadOrigin(ctx, c.retrying(), id, old, c.codecs)
		old = cmp.Or(origin, old)
	}
	if err == nil {
		err = c.directory.CheckSameWorkflow(ctx, old, start)
	}
	if err != nil {
		return 0, err
	}
	return old.Origin, c.checkSameInput(ctx, old, start, input)
}

// currentStart returns the start of an instance's current run. It may return nil if the id has never been reused.
func (c *client) currentStart(ctx context.Context, id string, found *storage.Result, call *option.Call) (*history.Event, error) {
	if found.Current != nil {
		return startIn(history.DecodeRun([][]byte{found.Current}, 0, c.codecs))
	}
	if call.InTx {
		return nil, nil
	}
	for {
		row, err := instance.Row(ctx, c.retrying(), id)
		if row == nil || row.RunStart == 0 {
			return nil, err
		}
		run, err := instance.ReadStart(ctx, c.retrying(), row, c.codecs)
		if err != nil {
			return nil, err
		}
		if !errors.Is(run.Flaw, instance.ErrExpired) {
			return startIn(run.Events, run.Flaw)
		}
	}
}

// startIn returns the first of the events that were decoded with the given flaw.
func startIn(events []history.Event, flaw error) (*history.Event, error) {
	if flaw != nil || len(events) == 0 {
		return nil, fmt.Errorf("an instance has this id, and its start cannot be compared with this one: %w", flaw)
	}
	return &events[0], nil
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
