package compat

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/compat/testdata/v1/flow"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

// TestRecord checks that today's code still brings the instances to the states that the stored ones were left in.
func TestRecord(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		leaveInstances(t, source)
		save(t, source, "saga")
		var ids []string
		for _, instance := range instancesV1 {
			ids = append(ids, instance.id)
		}
		saveHistories(t, source, "histories", ids)
	})
}

// leaveInstances ends with a worker that has lost its store, so that rows still name it.
func leaveInstances(t *testing.T, source string) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	flow.Broken = true
	defer func() { flow.Broken = false }()
	changed := make(chan struct{}, 1)
	signal := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	b := &bank{before: func(ctx context.Context) error {
		switch info := runtime.Step(ctx); info.InstanceID + " " + info.Name {
		case "running Bank.Debit", "rolling-back Bank.Refund":
			signal()
			<-ctx.Done()
			return ctx.Err()
		case "refund-failed Bank.Refund":
			return errors.New("the provider is down")
		}
		return nil
	}}
	workers, st := testdb.Open(t, source), testdb.Open(t, source)
	_, stop := work(t, workers, b, runtime.WithDrain(0), runtime.WithObserver(runtime.ObserverFunc(func(context.Context, runtime.HistoryEvent) { signal() })))
	transfers, admin := flow.NewTransferClient(runtime.NewClient(st)), runtime.NewAdmin(st)
	await := func(id string, last ...runtime.EventKind) {
		for {
			events, err := transfers.Get(id).History(ctx)
			for _, kind := range last {
				if err == nil && slices.ContainsFunc(events, func(e runtime.HistoryEvent) bool { return e.Kind == kind }) {
					return
				}
			}
			select {
			case <-changed:
			case <-ctx.Done():
				t.Fatalf("%s has none of %q", id, last)
			}
		}
	}
	for _, instance := range instancesV1 {
		id := instance.id
		if id == "queued" {
			must(t, workers.Close())
			stop()
			transfers = flow.NewTransferClient(runtime.NewClient(st, withCodecs(t)))
			must(t, transfers.Get("inbox").SendApproval(ctx, flow.Approval{By: "then"}, runtime.WithID("once")))
		}
		_, err := transfers.Start(ctx, flow.Order{Cents: 500, Plan: instance.plan}, runtime.WithID(id), runtime.WithMetadata(map[string]string{"fixture": id}))
		switch must(t, err); id {
		case "queued":
		case "running":
			await(id, runtime.Checkpointed)
		case "rolling-back":
			await(id, runtime.RollbackStepCompleted)
		case "parent", "to-cancel":
			await(id+"/child", runtime.WaitStarted)
		default:
			await(id, runtime.WorkflowCompleted, runtime.WorkflowErrored, runtime.WorkflowStuck, runtime.WaitStarted, runtime.TimerStarted)
		}
		switch id {
		case "cancelled":
			must(t, transfers.Get(id).Cancel(ctx))
			await(id, runtime.WorkflowCancelled)
		case "terminated":
			must(t, admin.Terminate(ctx, id))
			await(id, runtime.WorkflowTerminated)
		case "paused":
			must(t, admin.Pause(ctx, id))
			await(id, runtime.WorkflowPaused)
		}
		if got, err := transfers.Get(id).Describe(ctx); err != nil || got.Status != instance.left {
			t.Errorf("%s was left %s, want %s (%v)", id, got.Status, instance.left, err)
		}
	}
}
