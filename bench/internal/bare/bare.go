// Package bare is saga's store with no engine: the hub and the SQL store, given the very writes that a worker makes for
// the workload. It shows what saga would reach if its engine, its encoding and its worker cost nothing.
//
// The writes are recorded from a real worker, so they follow any change to the format. Each saga repeats them under an
// id and a token of its own.
package bare

import (
	"context"
	"fmt"
	"time"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
	"github.com/sagagen/saga/store/mysql"
)

// lease outlasts a measurement, so nothing has to renew it.
const lease = 24 * time.Hour

// writer plays a worker.
type writer struct {
	hub    *hub.Hub
	admin  *runtime.Admin
	owner  int64
	ledger *workload.Ledger
	recording
}

// Open returns the store with no engine.
func Open(ctx context.Context, spec trial.Spec) (trial.System, error) {
	w, err := newWriter(ctx, spec)
	if err != nil {
		return trial.System{}, err
	}
	execute := func(ctx context.Context, o workload.Order) (workload.Order, error) {
		return w.execute(ctx, o, newRow())
	}
	return trial.System{Execute: execute, Verify: func(results []int) error { return w.verify(ctx, results) }}, nil
}

func newWriter(ctx context.Context, spec trial.Spec) (*writer, error) {
	recorded, err := record(ctx, spec.Address)
	if err != nil {
		return nil, fmt.Errorf("recording a worker's writes: %w", err)
	}
	st, err := mysql.Open(ctx, spec.Address)
	if err != nil {
		return nil, err
	}
	w := &writer{hubOf(st), runtime.NewAdmin(st), instance.Token(), workload.NewLedger(spec.Clients), recorded}
	_, err = w.hub.Register(ctx, w.owner, lease)
	return w, err
}

func newRow() storage.Instance {
	return storage.Instance{ID: workload.NewID(time.Now()), Token: instance.Token()}
}

func (w *writer) verify(ctx context.Context, results []int) error {
	if err := w.ledger.Verify(results); err != nil {
		return err
	}
	return checkRows(ctx, w.admin, results)
}

func hubOf(st *store.Store) *hub.Hub { return hub.Open((*hub.Handle)(st)) }

// execute commits one write before each step or undo, and one after the last. The first creates the instance, unless the row
// has an append already.
func (w *writer) execute(ctx context.Context, o workload.Order, row storage.Instance) (workload.Order, error) {
	writes := w.completed
	if o.Fails() {
		writes = w.undone
	}
	commitNext := func() error {
		next := writes[0]
		next.ID, next.Token, next.Epoch, next.Owner, writes = row.ID, row.Token, row.Epoch, w.owner, writes[1:]
		next.Seq += row.Seq
		next.Create = next.Seq == 0
		return commit(ctx, w.hub, next)
	}
	out, failure := workload.Checkout(o, func(a workload.Action, in workload.Order) (workload.Order, error) {
		if err := commitNext(); err != nil {
			return in, err
		}
		return w.ledger.Do(a, in)
	})
	if err := commitNext(); err != nil {
		return out, err
	}
	return out, failure
}

func commit(ctx context.Context, to *hub.Hub, w storage.Write) error {
	result, err := to.Commit(ctx, w)
	if err == nil && result.Status != storage.Applied {
		err = fmt.Errorf("append %d was not applied: its status is %d", w.Seq, result.Status)
	}
	return err
}

// checkRows makes sure that the store holds each saga as one that has ended.
func checkRows(ctx context.Context, admin *runtime.Admin, results []int) error {
	want, got := recordedSagas, 0
	for _, n := range results {
		want += n
	}
	counts, err := admin.Counts(ctx, runtime.Filter{Statuses: []runtime.Status{runtime.StatusComplete, runtime.StatusErrored}}, 0)
	for _, c := range counts {
		got += c.N
	}
	if err == nil && got != want {
		err = fmt.Errorf("the store has %d instances that have ended, want %d", got, want)
	}
	return err
}
