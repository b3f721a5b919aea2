package inspect

import (
	"context"
	"slices"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/triage"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

// CountLimit bounds the cost of a count in each of its groups.
const CountLimit = 10_000

// Overview is how the instances that match a filter stand, and what among them needs a person.
type Overview struct {
	Counts    []runtime.Count
	Workers   []runtime.WorkerInfo
	Workflows []runtime.WorkflowInfo
	// Troubles and Unsettled each have the largest group first.
	Troubles, Unsettled []*triage.Trouble
	// Shortages are those of the whole store, since a queue belongs to no workflow.
	Shortages []triage.Shortage
}

// ReadOverview counts the instances that match, and reads the errors of those that need a person.
func ReadOverview(ctx context.Context, admin *runtime.Admin, f runtime.Filter) (o Overview, err error) {
	if o.Counts, err = admin.Counts(ctx, f, CountLimit); err != nil {
		return o, err
	}
	if o.Workers, err = admin.Workers(ctx); err != nil {
		return o, err
	}
	if o.Workflows, err = admin.Workflows(ctx); err != nil {
		return o, err
	}
	o.Troubles, o.Unsettled = triage.Group(f, o.Counts), triage.GroupUnsettled(f, o.Counts)
	for _, t := range slices.Concat(o.Troubles, o.Unsettled) {
		page, err := List(ctx, admin, t.Filter, "", CountLimit)
		if err != nil {
			return o, err
		}
		t.Explain(page.Instances)
	}
	o.Troubles = slices.DeleteFunc(o.Troubles, (*triage.Trouble).Harmless)
	queues, err := admin.Queues(ctx, CountLimit)
	if err != nil {
		return o, err
	}
	versions, err := admin.Versions(ctx, CountLimit, 0)
	o.Shortages = triage.Shortages(queues, versions)
	return o, err
}

// JSON returns the overview as programs get it.
func (o Overview) JSON() wire.Overview {
	return wire.Overview{
		Counts: lists.Map(o.Counts, wire.NewCount), Workers: lists.Map(o.Workers, wire.NewWorkerInfo),
		Troubles: lists.Map(o.Troubles, wire.NewTrouble), Unsettled: lists.Map(o.Unsettled, wire.NewTrouble),
		Clashes: wire.NewClashes(o.Workflows), Unserved: lists.Map(o.Shortages, wire.NewShortage),
	}
}

// List joins pages until it has limit instances. A page of a search by error can be empty and still not be the last.
func List(ctx context.Context, admin *runtime.Admin, f runtime.Filter, cursor string, limit int) (runtime.Page, error) {
	all := runtime.Page{Next: cursor}
	for {
		page, err := admin.List(ctx, f, all.Next, limit-len(all.Instances))
		all = runtime.Page{Instances: append(all.Instances, page.Instances...), Next: page.Next}
		if err != nil || all.Next == "" || len(all.Instances) == limit {
			return all, err
		}
	}
}
