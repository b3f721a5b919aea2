package telemetry

import (
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/internal/operator/triage"
	"github.com/sagagen/saga/runtime"
)

// fleetGauges say how queues and versions stand.
type fleetGauges struct {
	waiting, running, oldest, queueWorkers, queueUnserved metric.Int64ObservableGauge
	unfinished, versionWorkers, versionUnserved, blocked  metric.Int64ObservableGauge
}

func newFleetGauges(gauge func(name, unit, description string) metric.Int64ObservableGauge) *fleetGauges {
	return &fleetGauges{
		waiting:         gauge("saga.queue.waiting", "{attempt}", "Attempts that are due, and that no worker has taken"),
		running:         gauge("saga.queue.running", "{attempt}", "Attempts that a worker has taken from the queue"),
		oldest:          gauge("saga.queue.oldest_wait", "s", "For how long the oldest attempt has waited for a worker"),
		queueWorkers:    gauge("saga.queue.workers", "{worker}", "Live workers that serve the queue"),
		queueUnserved:   gauge("saga.queue.unserved", "{attempt}", "Attempts, due or not, that no live worker can take"),
		unfinished:      gauge("saga.version.unfinished", "{instance}", "Runs that are pinned to the version and have not ended"),
		versionWorkers:  gauge("saga.version.workers", "{worker}", "Live workers that have the version"),
		versionUnserved: gauge("saga.version.unserved", "{instance}", "Instances that have work to do, and no live worker of their version"),
		blocked:         gauge("saga.instances.blocked", "{instance}", "Instances that wait because every live version of their workflow is closed"),
	}
}

// observe reports nothing unless it can read everything. It returns what it has read of the versions.
func (g *fleetGauges) observe(ctx context.Context, admin *runtime.Admin, o metric.Observer) (runtime.VersionReport, error) {
	queues, err := admin.Queues(ctx, countLimit)
	if err != nil {
		return runtime.VersionReport{}, err
	}
	report, err := admin.Versions(ctx, countLimit, 0)
	if err != nil {
		return report, err
	}
	for _, q := range queues {
		g.observeQueue(o, &q)
	}
	for _, v := range report.Versions {
		if !triage.IsPast(v) { // or every deployment would add series for good
			g.observeVersion(o, &v)
		}
	}
	return report, nil
}

func (g *fleetGauges) observeQueue(o metric.Observer, q *runtime.QueueInfo) {
	var oldest time.Duration
	if !q.Since.IsZero() {
		oldest = max(time.Since(q.Since), 0)
	}
	queue := metric.WithAttributes(queueKey.String(text(q.Name)))
	o.ObserveInt64(g.waiting, int64(q.Waiting), queue)
	o.ObserveInt64(g.running, int64(q.Running), queue)
	o.ObserveInt64(g.oldest, int64(oldest/time.Second), queue)
	o.ObserveInt64(g.queueWorkers, int64(q.Workers), queue)
	o.ObserveInt64(g.queueUnserved, int64(census.Unserved(q.Unserved...).N), queue)
}

func (g *fleetGauges) observeVersion(o metric.Observer, v *runtime.VersionInfo) {
	var unfinished, unserved int64
	for _, n := range v.Needs {
		if n.Kind == runtime.NeedUnfinished {
			unfinished += int64(n.N)
		}
		if n.Unserved {
			unserved += int64(n.N)
		}
	}
	version := metric.WithAttributes(versionKey.String(text(v.Version)))
	o.ObserveInt64(g.unfinished, unfinished, version)
	o.ObserveInt64(g.versionWorkers, int64(v.Workers), version)
	o.ObserveInt64(g.versionUnserved, unserved, version)
}

// observeBlocked reports nothing for a workflow that is not pinned, since it cannot be blocked.
func (g *fleetGauges) observeBlocked(o metric.Observer, w *census.Workflow, blocked []runtime.BlockedWorkflow) {
	var n int64
	for _, b := range blocked {
		if b.Workflow == w.Name || slices.Contains(w.Aliases, b.Workflow) {
			n += int64(b.N)
		}
	}
	if w.Pinned || n > 0 {
		o.ObserveInt64(g.blocked, n, metric.WithAttributes(workflowKey.String(text(w.Name))))
	}
}
