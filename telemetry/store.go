package telemetry

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/metric"

	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// countLimit bounds the cost of a collection: counting stops there for each workflow, status and failing step.
const countLimit = 10_000

// ObserveStore reports the state of the whole store as gauges, until stop is called: instances that have not ended,
// failed rollbacks that nobody has dealt with, live workers, and how queues and versions stand. Each collection queries
// the store. It needs no worker, and one process is enough, since all would report the same.
func ObserveStore(st *store.Store, opts ...Option) (stop func() error, err error) {
	meter := collect(opts).meters.Meter(scope)
	var all []metric.Observable
	gauge := func(name, unit, description string) metric.Int64ObservableGauge {
		g, failure := meter.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
		all, err = append(all, g), errors.Join(err, failure)
		return g
	}
	instances := gauge("saga.instances", "{instance}", "Instances that have not ended")
	failed := gauge("saga.rollbacks.failed", "{instance}", "Instances whose rollback has failed, and has been neither retried nor skipped")
	workers := gauge("saga.workers", "{worker}", "Live workers that have the workflow")
	fleet := newFleetGauges(gauge)

	admin := runtime.NewAdmin(st)
	var registration metric.Registration
	if err == nil {
		registration, err = meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
			workflows, err := survey(ctx, admin)
			var versions runtime.VersionReport
			if err == nil {
				versions, err = fleet.observe(ctx, admin, o)
			}
			if err != nil {
				return fmt.Errorf("saga: observe the store: %w", err)
			}
			for _, w := range workflows {
				workflow := metric.WithAttributes(workflowKey.String(text(w.Name)))
				for _, status := range unfinished {
					o.ObserveInt64(instances, int64(w.Counts[status].N), workflow, metric.WithAttributes(statusKey.String(string(status))))
				}
				o.ObserveInt64(failed, int64(w.Counts[runtime.StatusErrored].N+w.Counts[runtime.StatusCancelled].N), workflow)
				o.ObserveInt64(workers, int64(w.Workers), workflow)
				fleet.observeBlocked(o, w, versions.Blocked)
			}
			return nil
		}, all...)
	}
	if err != nil {
		return nil, fmt.Errorf("saga: observe the store: %w", err)
	}
	return registration.Unregister, nil
}

var unfinished = census.Unfinished()

// survey has every workflow that a worker has ever had, so that a gauge falls to zero where it would otherwise vanish.
// Of the instances that have ended, it counts only those whose rollback has failed.
func survey(ctx context.Context, admin *runtime.Admin) ([]*census.Workflow, error) {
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
	return census.ByWorkflow(workflows, append(open, failed...), workers), nil
}
