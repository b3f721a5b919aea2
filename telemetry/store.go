package telemetry

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/metric"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// countLimit bounds the cost of a collection: counting stops there for each workflow, status and failing step.
const countLimit = 10_000

// ObserveStore reports the state of the whole store as gauges, until stop is called: instances that have not ended,
// failed rollbacks and unsettled effects that nobody has dealt with, live workers, and how queues and versions stand. Each
// collection queries the store. It needs no worker, and one process is enough, since all would report the same.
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
	unsettled := gauge("saga.instances.unsettled", "{instance}", "Instances that have ended with an effect that needs a person")
	workers := gauge("saga.workers", "{worker}", "Live workers that have the workflow")
	fleet := newFleetGauges(gauge)

	admin := runtime.NewAdmin(st)
	var registration metric.Registration
	if err == nil {
		registration, err = meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
			workflows, failures, err := survey(ctx, admin)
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
				o.ObserveInt64(failed, int64(failures[w.Name]), workflow)
				o.ObserveInt64(unsettled, int64(countEnded(w)), workflow)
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
// Of the instances that have ended, it counts only the unsettled ones. failures has how many of those have a failed rollback.
func survey(ctx context.Context, admin *runtime.Admin) (all []*census.Workflow, failures map[string]int, err error) {
	workflows, err := admin.Workflows(ctx)
	if err != nil {
		return nil, nil, err
	}
	open, err := admin.Counts(ctx, runtime.Filter{Statuses: unfinished}, countLimit)
	if err != nil {
		return nil, nil, err
	}
	ended := lists.Filter(runtime.Statuses(), runtime.Status.Ended)
	unsettled, err := admin.Counts(ctx, runtime.Filter{Statuses: ended, Unsettled: true}, countLimit)
	if err != nil {
		return nil, nil, err
	}
	workers, err := admin.Workers(ctx)
	if err != nil {
		return nil, nil, err
	}
	failed := lists.Filter(unsettled, func(c runtime.Count) bool {
		return c.Rollback == runtime.OutcomeFailed && c.Status != runtime.StatusTerminated
	})
	failures = map[string]int{}
	for _, w := range census.ByWorkflow(workflows, failed, nil) {
		failures[w.Name] = countEnded(w)
	}
	return census.ByWorkflow(workflows, append(open, unsettled...), workers), failures, nil
}

func countEnded(w *census.Workflow) (n int) {
	for status, amount := range w.Counts {
		if status.Ended() {
			n += amount.N
		}
	}
	return n
}
