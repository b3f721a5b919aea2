package publisher

import (
	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/worker/registry"
)

// maxAudited bounds the work of looking for instances that need a dropped handler.
const maxAudited = 10_000

// dropsHandlers reports whether unfinished instances may need a handler that the workflow does not have.
func (p *Publisher) dropsHandlers(wf *registry.Workflow) (bool, error) {
	for _, name := range wf.Names() {
		data, err := p.Store.Definition(p.Lease.Context, name)
		if err != nil {
			return false, err
		}
		old, err := definition.Parse(data)
		if err != nil {
			return true, nil // a damaged definition may have had any handler
		}
		if old != nil && (old.Dropped || len(wf.Missing(old.Steps, old.Rollbacks)) > 0) {
			return true, nil
		}
	}
	return false, nil
}

// audit warns of unfinished instances that need a handler which the workflow no longer has.
func (p *Publisher) audit(wf *registry.Workflow) {
	needing := map[string][]string{}
	sawAll := true
	for _, name := range wf.Names() {
		rows, err := p.Store.Unfinished(p.Lease.Context, name, maxAudited)
		sawAll = sawAll && err == nil && len(rows) < maxAudited
		for _, row := range rows {
			run, err := instance.Read(p.Lease.Context, p.Store, &row, nil)
			switch {
			case err != nil || run.State == nil:
				sawAll = false
			case !wf.HasNamesake.Load() || wf.IsOf(run.State.Package()):
				for _, handler := range wf.Missing(run.State.Needs()) {
					needing[handler] = append(needing[handler], row.ID)
				}
			}
		}
	}
	for handler, ids := range needing {
		p.Logger.Warn("saga: unfinished instances need a handler that this worker does not have; restore it or add an alias",
			"workflow", wf.Name, "handler", handler, "instances", len(ids), "example", ids[0])
	}
	if sawAll && len(needing) == 0 {
		_ = p.join(wf, &wf.Definition) // if this fails, the next worker to start looks again
	}
}
