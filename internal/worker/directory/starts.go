package directory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// ConcurrencyKey returns the key that the workflow takes from the input, which start has in its stored form. It is empty if the
// workflow takes none or this process cannot tell. The worker that admits the instance then finds the key.
func (d Directory) ConcurrencyKey(ctx context.Context, start *history.Event, input any) (string, error) {
	if rules, isDeclared := definition.RulesOf(start.Name); isDeclared && (rules.Key == "" || !start.Value().IsUntyped()) {
		return rules.KeyOf(start.Name, input)
	}
	if wf := d.LocalWorkflow(start.Name); wf != nil && wf.IsOf(start.Package) {
		return wf.ConcurrencyKey(start.Value())
	}
	variants, err := d.variantsToStart(ctx, start)
	if err != nil || len(variants) == 0 {
		return "", err
	}
	key, err := variants[0].KeyIn(start.Name, start.Value())
	for _, v := range variants[1:] {
		if other, otherErr := v.KeyIn(start.Name, start.Value()); other != key || (otherErr == nil) != (err == nil) {
			return "", nil // a deployment is changing the key
		}
	}
	return key, err
}

// Reuse returns the policy of the workflow that start is for. While its workers disagree, it is the strictest of theirs.
func (d Directory) Reuse(ctx context.Context, start *history.Event) (history.Reuse, error) {
	if rules, isDeclared := definition.RulesOf(start.Name); isDeclared {
		return rules.Reuse, nil
	}
	if wf := d.LocalWorkflow(start.Name); wf != nil && wf.IsOf(start.Package) {
		return wf.StartRules.Reuse, nil
	}
	variants, err := d.variantsToStart(ctx, start)
	if err != nil || len(variants) == 0 {
		return history.ReuseNever, err
	}
	policy := history.ReuseEnded
	for _, v := range variants {
		switch v.StartRules.Reuse {
		case history.ReuseEnded:
		case history.ReuseFailed:
			policy = history.ReuseFailed
		default:
			return history.ReuseNever, nil
		}
	}
	return policy, nil
}

// variantsToStart returns those of the current variants that may get an instance with this start. It returns none if no
// variant has any rules, or if the definition is damaged, which must not keep instances from being started.
func (d Directory) variantsToStart(ctx context.Context, start *history.Event) (definition.Variants, error) {
	data, err := backoff.Retry(ctx, storage.IsRefusal, func() ([]byte, error) { return d.Store.Definition(ctx, start.Name) })
	def, _ := definition.Parse(data)
	if def == nil || !def.Variants.HaveStartRules() {
		return nil, err
	}
	current, err := d.CurrentVariants(ctx, def)
	if own := current.Of(start.Package); len(own) > 0 {
		return own, err
	}
	if takers, _ := current.TakingInput(start.Value()); len(takers) > 0 && len(current.Packages()) > 1 {
		return takers, err
	}
	return current, err
}

// CheckIsOf returns ErrAlreadyExists unless an instance is of the workflow that start is for, or has continued from it.
func (d Directory) CheckIsOf(ctx context.Context, row *storage.Instance, start *history.Event) error {
	if wf := d.LocalWorkflow(row.Workflow); wf != nil && wf.Name == start.Name && wf.IsOf(start.Package) && !wf.HasNamesake.Load() {
		return nil
	}
	current, err := d.StartOf(ctx, row)
	if err != nil {
		return err
	}
	if current == nil {
		return d.CheckSameWorkflow(ctx, &history.Event{Name: row.Workflow}, start)
	}
	mismatch := d.CheckSameWorkflow(ctx, current, start)
	if !errors.Is(mismatch, engine.ErrAlreadyExists) || current.Run() == 1 {
		return mismatch
	}
	origin, err := instance.ReadOrigin(ctx, instance.Retrying(d.Store), row.ID, current, nil)
	if origin == nil {
		return cmp.Or(err, mismatch)
	}
	return d.CheckSameWorkflow(ctx, origin, start)
}

// CheckSameWorkflow returns ErrAlreadyExists if old, the start of an existing instance, is for another workflow than start.
func (d Directory) CheckSameWorkflow(ctx context.Context, old, start *history.Event) error {
	if old.Name != start.Name {
		def, err := d.Definition(ctx, start.Name)
		if err != nil {
			return err
		}
		if def == nil || def.Name != old.Name && !slices.Contains(def.Aliases, old.Name) {
			return fmt.Errorf("%w, of the workflow %s", engine.ErrAlreadyExists, old.Name)
		}
	}
	if old.Package != start.Package && old.Package != "" && start.Package != "" {
		return d.checkNoNamesake(ctx, old)
	}
	return nil
}

// checkNoNamesake is for an existing instance that was started from another package than the caller's. While live workers
// have that package, it is a different workflow of the same name. If none has, the package may have been moved to the
// caller's path.
func (d Directory) checkNoNamesake(ctx context.Context, old *history.Event) error {
	def, err := d.StoredDefinition(ctx, old.Name)
	if def == nil {
		return err
	}
	alive, err := d.AliveWorkers(ctx)
	if paths := def.Variants.Live(alive).Of(old.Package).Packages(); len(paths) > 0 {
		return fmt.Errorf("%w, of the workflow %s in %s", engine.ErrAlreadyExists, old.Name, paths[0])
	}
	return err
}
