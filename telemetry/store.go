package telemetry

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.opentelemetry.io/otel/metric"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// countLimit bounds the cost of a collection: counting stops there for each workflow, status and failing step.
const countLimit = 10_000

// ObserveStore reports the state of the whole store as gauges, until stop is called: instances that have not ended,
// failed rollbacks that nobody has dealt with, and live workers. Each collection queries the store. It needs no worker,
// and one process is enough, since all would report the same.
func ObserveStore(st *store.Store, opts ...Option) (stop func() error, err error) {
	meter := collect(opts).meters.Meter(scope)
	gauge := func(name, unit, description string) metric.Int64ObservableGauge {
		g, failure := meter.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
		err = errors.Join(err, failure)
		return g
	}
	instances := gauge("saga.instances", "{instance}", "Instances that have not ended")
	failed := gauge("saga.rollbacks.failed", "{instance}", "Instances whose rollback has failed, and has been neither retried nor skipped")
	workers := gauge("saga.workers", "{worker}", "Live workers that have the workflow")

	admin := runtime.NewAdmin(st)
	var registration metric.Registration
	if err == nil {
		registration, err = meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
			all, err := survey(ctx, admin)
			if err != nil {
				return fmt.Errorf("saga: observe the store: %w", err)
			}
			for name, s := range all {
				workflow := metric.WithAttributes(workflowKey.String(text(name)))
				for _, status := range unfinished {
					o.ObserveInt64(instances, s.instances[status], workflow, metric.WithAttributes(statusKey.String(string(status))))
				}
				o.ObserveInt64(failed, s.failed, workflow)
				o.ObserveInt64(workers, s.workers, workflow)
			}
			return nil
		}, instances, failed, workers)
	}
	if err != nil {
		return nil, fmt.Errorf("saga: observe the store: %w", err)
	}
	return registration.Unregister, nil
}

var unfinished = slices.DeleteFunc(runtime.Statuses(), runtime.Status.Ended)

// standing is how one workflow stands.
type standing struct {
	instances       map[runtime.Status]int64
	failed, workers int64
}

// survey has every workflow that a worker has ever had, so that a gauge falls to zero where it would otherwise vanish.
func survey(ctx context.Context, admin *runtime.Admin) (map[string]*standing, error) {
	workflows, err := admin.Workflows(ctx)
	if err != nil {
		return nil, err
	}
	open, err := admin.Counts(ctx, runtime.Filter{Statuses: unfinished}, countLimit)
	if err != nil {
		return nil, err
	}
	ended := []runtime.Status{runtime.StatusErrored, runtime.StatusCancelled}
	failed, err := admin.Counts(ctx, runtime.Filter{Statuses: ended, Rollback: runtime.OutcomeFailed}, countLimit)
	if err != nil {
		return nil, err
	}
	workers, err := admin.Workers(ctx)
	if err != nil {
		return nil, err
	}

	all := map[string]*standing{}
	of := func(name string) *standing {
		if i := slices.IndexFunc(workflows, func(w runtime.WorkflowInfo) bool { return slices.Contains(w.Aliases, name) }); i >= 0 {
			name = workflows[i].Name
		}
		if all[name] == nil {
			all[name] = &standing{instances: map[runtime.Status]int64{}}
		}
		return all[name]
	}
	for _, w := range workflows {
		s := of(w.Name)
		for _, worker := range workers {
			if slices.Contains(worker.Workflows, w.Name) {
				s.workers++
			}
		}
	}
	for _, c := range open {
		of(c.Workflow).instances[c.Status] += int64(c.N)
	}
	for _, c := range failed {
		of(c.Workflow).failed += int64(c.N)
	}
	return all, nil
}
