// Package directory looks up what is known of a workflow, in this process and in the definitions that workers have published,
// and checks events against that. Clients and workflows that send an event both go through it, so that they agree. It must
// not write to the store.
package directory

import (
	"context"
	"errors"
	"slices"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/worker/registry"
)

// Directory is a view of the workflows from one process.
type Directory struct {
	Store  *hub.Hub
	Codecs []history.Codec
	Local  *registry.Registry // nil if the process has no worker
}

// LocalWorkflow returns the workflow of the process's own worker, or nil.
func (d Directory) LocalWorkflow(name string) *registry.Workflow {
	if d.Local == nil {
		return nil
	}
	return d.Local.Lookup(name)
}

// Definition returns nil for a workflow that no worker has published.
func (d Directory) Definition(ctx context.Context, workflow string) (*definition.Workflow, error) {
	if wf := d.LocalWorkflow(workflow); wf != nil {
		return &wf.Definition, nil
	}
	return d.StoredDefinition(ctx, workflow)
}

// StoredDefinition is Definition without regard to the local worker.
func (d Directory) StoredDefinition(ctx context.Context, workflow string) (*definition.Workflow, error) {
	data, err := backoff.Retry(ctx, storage.IsRefusal, func() ([]byte, error) { return d.Store.Definition(ctx, workflow) })
	if err != nil {
		return nil, err
	}
	return definition.Parse(data)
}

// AliveWorkers returns the leases that have not ended.
func (d Directory) AliveWorkers(ctx context.Context) ([]int64, error) {
	return backoff.Retry(ctx, storage.IsRefusal, func() ([]int64, error) { return d.Store.Alive(ctx) })
}

// CurrentVariants returns the builds of the workflow that live workers have or, if none is alive, that the last ones had.
func (d Directory) CurrentVariants(ctx context.Context, def *definition.Workflow) (definition.Variants, error) {
	all := def.AllVariants()
	if len(all) == 1 {
		return all, nil
	}
	alive, err := d.AliveWorkers(ctx)
	return all.Current(alive), err
}

// CheckEvent refuses an event that none of the workers that may run the instance would take. If one would, it records that
// in e.Accepted. If no worker has ever had the workflow there is nothing to check against, so the event passes, and the
// worker that receives it checks it.
func (d Directory) CheckEvent(ctx context.Context, row *storage.Instance, e *history.Event) error {
	if d.Local != nil && row.Version != "" && row.Version != d.Local.Version {
		d.Local = nil // its code has no say about a run that is pinned to another version
	}
	return d.checkEvent(ctx, row.Workflow, row.Version, func() (*history.Event, error) { return d.StartOf(ctx, row) }, e)
}

// CheckFirstEvent is CheckEvent for a run that is about to begin with the given start.
func (d Directory) CheckFirstEvent(ctx context.Context, start, e *history.Event) error {
	return d.checkEvent(ctx, start.Name, "", func() (*history.Event, error) { return start, nil }, e)
}

// UnlessRepeat returns the error of a check, or nil if that is a refusal and the instance has the message's key. An earlier try
// has then got the event there, and the instance has since continued as another workflow, or has had another build deployed.
func (d Directory) UnlessRepeat(ctx context.Context, id, key string, refusal error) error {
	if !errors.Is(refusal, history.ErrInvalid) {
		return refusal
	}
	isRepeat, err := backoff.Retry(ctx, storage.IsRefusal, func() (bool, error) { return instance.HasKey(ctx, d.Store, id, key) })
	if err == nil && !isRepeat {
		return refusal
	}
	return err
}

// startReader returns the start of an instance's run, or nil if that cannot be read. It is seldom needed.
type startReader func() (*history.Event, error)

func (d Directory) checkEvent(ctx context.Context, workflow, version string, readStart startReader, e *history.Event) (err error) {
	var own definition.Variants // the local worker's, which it may not have published yet
	if wf := d.LocalWorkflow(workflow); wf != nil {
		own = definition.Variants{wf.Variant}
		e.Accepted, err = own.AcceptMessage(workflow, e)
		// The local worker's word is enough, unless the instance may belong to another package's workflow of the same name.
		if err == nil && !wf.HasNamesake.Load() {
			return validate(wf, e)
		}
	}
	takers, err := d.variantsFor(ctx, workflow, version, readStart, own)
	if err != nil || len(takers) == 0 {
		return err
	}
	e.Accepted, err = takers.AcceptMessage(workflow, e)
	return history.Invalid(err)
}

// validate runs the check of a plain event, since its sender would not hear of a worker's refusal. A caller does.
func validate(wf *registry.Workflow, e *history.Event) error {
	if e.Call != "" || wf.EventRules[e.Name].Validate == nil {
		return nil
	}
	return history.Invalid(wf.Events.Examine(e).Invalid)
}

// variantsFor returns those of the current variants, and of own, that may run an instance.
func (d Directory) variantsFor(ctx context.Context, workflow, version string, readStart startReader, own definition.Variants) (definition.Variants, error) {
	def, err := d.StoredDefinition(ctx, workflow)
	if def == nil {
		return own, err
	}
	if pinned := slices.Concat(def.Variants, own).At(version); version != "" && len(pinned) > 0 {
		return pinned, nil
	}
	current, err := d.CurrentVariants(ctx, def)
	current = slices.Concat(current, own)
	if err != nil || len(slices.Concat(def.Variants, own).Packages()) < 2 {
		return current, err
	}

	// Several packages have a workflow of this name. The workers of another package than the instance's count only if they
	// accept its input, since only then could they take it over.
	start, err := readStart()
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

// StartOf returns the event that started an instance's current run, or nil if that cannot be read.
func (d Directory) StartOf(ctx context.Context, row *storage.Instance) (*history.Event, error) {
	r, err := instance.ReadStart(ctx, instance.Retrying(d.Store), row, d.Codecs)
	if err != nil || r.Flaw != nil || len(r.Events) == 0 {
		return nil, err
	}
	return &r.Events[0], nil
}
