package main

import (
	"context"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/sagagen/saga/bench/internal/scenario"
	"github.com/sagagen/saga/bench/internal/workload"
)

const (
	topic = "notice"
	// eventTimeout outlasts a measurement. DBOS has no wait without one.
	eventTimeout = time.Hour
)

// taskBody is the body of every step of these workflows. It is global for the same reason as perform.
var taskBody scenario.Step

var workflows = map[workload.Workflow]dbos.Workflow[workload.Task, workload.Task]{
	workload.Errand: errand, workload.Fan: fan, workload.Listen: listen, workload.Fulfil: fulfil,
}

func step(ctx dbos.Context, t workload.Task) (workload.Task, error) {
	return dbos.RunAsStep(ctx, func(context.Context) (workload.Task, error) { return taskBody(t), nil }, dbos.WithStepName("Work"))
}

func hear(ctx dbos.Context, t workload.Task) (workload.Task, error) {
	number, err := dbos.Recv[int](ctx, topic, eventTimeout)
	if err != nil {
		return t, err
	}
	return t.Hear(number)
}

func errand(ctx dbos.Context, t workload.Task) (workload.Task, error) { return step(ctx, t) }

// fan starts its children one after another, since a workflow's calls must come in a fixed order. They run side by side.
func fan(ctx dbos.Context, t workload.Task) (_ workload.Task, err error) {
	children := make([]dbos.WorkflowHandle[workload.Task], t.Children)
	for i := range children {
		if children[i], err = dbos.RunWorkflow(ctx, errand, t.Child(i)); err != nil {
			return t, err
		}
	}
	results := make([]workload.Task, len(children))
	for i, child := range children {
		if results[i], err = child.GetResult(); err != nil {
			return t, err
		}
	}
	return t.Join(results)
}

func listen(ctx dbos.Context, t workload.Task) (workload.Task, error) {
	t, err := step(ctx, t)
	for i := 0; i < t.Events && err == nil; i++ {
		t, err = hear(ctx, t)
	}
	if err != nil {
		return t, err
	}
	return step(ctx, t)
}

func fulfil(ctx dbos.Context, t workload.Task) (workload.Task, error) {
	t, err := step(ctx, t)
	if err != nil {
		return t, err
	}
	if t, err = hear(ctx, t); err != nil {
		return t, err
	}
	child, err := dbos.RunWorkflow(ctx, errand, t)
	if err != nil {
		return t, err
	}
	if t, err = child.GetResult(); err != nil {
		return t, err
	}
	return step(ctx, t)
}
