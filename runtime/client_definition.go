package runtime

import (
	"context"
	"slices"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/worker/registry"
)

// localWorkflow returns the workflow of the client's own worker, or nil.
func (c *client) localWorkflow(name string) *registry.Workflow {
	if c.local == nil {
		return nil
	}
	return c.local.Registry.Lookup(name)
}

// definition returns nil for a workflow that no worker has published.
func (c *client) definition(ctx context.Context, workflow string) (*definition.Workflow, error) {
	if wf := c.localWorkflow(workflow); wf != nil {
		return &wf.Definition, nil
	}
	return c.storedDefinition(ctx, workflow)
}

func (c *client) storedDefinition(ctx context.Context, workflow string) (*definition.Workflow, error) {
	data, err := backoff.Retry(ctx, storage.IsRefusal, func() ([]byte, error) { return c.store.Definition(ctx, workflow) })
	if err != nil {
		return nil, err
	}
	return definition.Parse(data)
}

func (c *client) aliveWorkers(ctx context.Context) ([]int64, error) {
	return backoff.Retry(ctx, storage.IsRefusal, func() ([]int64, error) { return c.store.Alive(ctx) })
}

// currentVariants returns the builds of the workflow that live workers have or, if none is alive, that the last ones had.
func (c *client) currentVariants(ctx context.Context, def *definition.Workflow) (definition.Variants, error) {
	all := def.AllVariants()
	if len(all) == 1 {
		return all, nil
	}
	alive, err := c.aliveWorkers(ctx)
	return all.Current(alive), err
}

// checkEvent refuses an event that none of the workers that may run the instance would take. If one would, it records that
// in e.Accepted. If no worker has ever had the workflow there is nothing to check against, so the event passes, and the
// worker that receives it checks it.
func (c *client) checkEvent(ctx context.Context, row *storage.Instance, e *history.Event) (err error) {
	var own definition.Variants // the local worker's, which it may not have published yet
	if wf := c.localWorkflow(row.Workflow); wf != nil {
		own = definition.Variants{wf.Variant}
		e.Accepted, err = own.Accept(row.Workflow, e.Name, e.Value())
		// The local worker's word is enough, unless the instance may belong to another package's workflow of the same name.
		if err == nil && !wf.HasNamesake.Load() {
			return nil
		}
	}
	takers, err := c.variantsFor(ctx, row, own)
	if err != nil || len(takers) == 0 {
		return err
	}
	e.Accepted, err = takers.Accept(row.Workflow, e.Name, e.Value())
	return invalid(err)
}

// variantsFor returns those of the current variants, and of own, that may run an instance.
func (c *client) variantsFor(ctx context.Context, row *storage.Instance, own definition.Variants) (definition.Variants, error) {
	def, err := c.storedDefinition(ctx, row.Workflow)
	if def == nil {
		return own, err
	}
	current, err := c.currentVariants(ctx, def)
	current = slices.Concat(current, own)
	if err != nil || len(slices.Concat(def.Variants, own).Packages()) < 2 {
		return current, err
	}

	// Several packages have a workflow of this name. The workers of another package than the instance's count only if they
	// accept its input, since only then could they take it over.
	start, err := c.startOf(ctx, row)
	if start == nil {
		return current, err
	}
	successors, _ := current.TakingInput(start.Value())
	if takers := slices.Concat(successors, current.Of(start.Package)); len(takers) > 0 {
		return takers, nil
	}
	if last := def.Variants.Of(start.Package); len(last) > 0 {
		return last, nil
	}
	return current, nil
}

// startOf returns the event that started an instance's current run, or nil if that cannot be read.
func (c *client) startOf(ctx context.Context, row *storage.Instance) (*history.Event, error) {
	r, err := instance.ReadStart(ctx, c.retrying(), row, c.codecs)
	if err != nil || r.Flaw != nil || len(r.Events) == 0 {
		return nil, err
	}
	return &r.Events[0], nil
}
