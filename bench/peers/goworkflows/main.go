// Command goworkflows runs the workload on go-workflows, with the best settings that leave it durable. The bench
// command builds and starts it.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/cschleiden/go-workflows/backend"
	"github.com/cschleiden/go-workflows/backend/history"
	"github.com/cschleiden/go-workflows/backend/monoprocess"
	wfmysql "github.com/cschleiden/go-workflows/backend/mysql"
	"github.com/cschleiden/go-workflows/client"
	"github.com/cschleiden/go-workflows/core"
	"github.com/cschleiden/go-workflows/worker"
	"github.com/cschleiden/go-workflows/workflow"
	"github.com/go-sql-driver/mysql"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
)

// ledger is global because the engine knows an activity by its function's name. A process makes one measurement.
var ledger *workload.Ledger

func main() { trial.Main(map[string]trial.Role{"go-workflows": trial.Measure(openGoWorkflows)}) }

// perform is every activity.
func perform(_ context.Context, a workload.Action, o workload.Order) (workload.Order, error) {
	return ledger.Do(a, o)
}

func openGoWorkflows(ctx context.Context, spec trial.Spec) (trial.System, error) {
	ledger = workload.NewLedger(spec.Clients)
	store, err := goWorkflowsStore(spec.Address)
	if err != nil {
		return trial.System{}, err
	}
	// The monoprocess wrapper wakes a poller as soon as there is a task. Two of each kind, the default, are enough.
	b := &announcing{Backend: monoprocess.NewMonoprocessBackend(store)}
	options := worker.DefaultOptions
	options.WorkflowPollingInterval, options.ActivityPollingInterval = time.Millisecond, time.Millisecond
	// An instance that leaves the cache must be replayed.
	options.WorkflowExecutorCacheSize, options.WorkflowExecutorCacheTTL = 4*spec.Clients+128, time.Minute
	w := worker.New(b, &options)
	if err := errors.Join(w.RegisterWorkflow(goWorkflowsCheckout), w.RegisterActivity(perform)); err != nil {
		return trial.System{}, err
	}
	c := client.New(b)
	execute := func(ctx context.Context, o workload.Order) (workload.Order, error) {
		id, finished := workload.NewID(time.Now()), make(chan struct{})
		b.waiting.Store(id, finished)
		instance, err := c.CreateWorkflowInstance(ctx, client.WorkflowInstanceOptions{InstanceID: id}, goWorkflowsCheckout, o)
		if err != nil {
			return workload.Order{}, err
		}
		select {
		case <-finished:
			return client.GetWorkflowResult[workload.Order](ctx, c, instance, time.Minute)
		case <-ctx.Done():
			return workload.Order{}, ctx.Err()
		}
	}
	return trial.System{Execute: execute, Verify: ledger.Verify}, w.Start(ctx)
}

func goWorkflowsStore(dsn string) (backend.Backend, error) {
	cfg, err := mysql.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	address, err := netip.ParseAddrPort(cfg.Addr)
	if err != nil {
		return nil, fmt.Errorf("go-workflows needs MySQL at an IP address and a port, not %q", cfg.Addr)
	}
	pool := wfmysql.WithMySQLOptions(func(db *sql.DB) {
		db.SetMaxOpenConns(32)
		db.SetMaxIdleConns(32)
	})
	return wfmysql.NewMysqlBackend(address.Addr().String(), int(address.Port()), cfg.User, cfg.Passwd, cfg.DBName,
		pool, wfmysql.WithBackendOptions(backend.WithLogger(trial.ErrorLogger))), nil
}

// announcing tells a client that its instance has finished. go-workflows' own wait polls the database with a growing
// delay, which would cost it both time and throughput that its engine does not need.
type announcing struct {
	backend.Backend
	waiting sync.Map // an instance's id to a channel to close
}

func (b *announcing) CompleteWorkflowTask(ctx context.Context, task *backend.WorkflowTask, state core.WorkflowInstanceState,
	executed, activities, timers []*history.Event, events []*history.WorkflowEvent,
) error {
	err := b.Backend.CompleteWorkflowTask(ctx, task, state, executed, activities, timers, events)
	if err == nil && state == core.WorkflowInstanceStateFinished {
		if finished, ok := b.waiting.LoadAndDelete(task.WorkflowInstance.InstanceID); ok {
			close(finished.(chan struct{}))
		}
	}
	return err
}

func goWorkflowsCheckout(ctx workflow.Context, o workload.Order) (workload.Order, error) {
	once := workflow.ActivityOptions{RetryOptions: workflow.RetryOptions{MaxAttempts: 1}}
	return workload.Checkout(o, func(a workload.Action, in workload.Order) (workload.Order, error) {
		return workflow.ExecuteActivity[workload.Order](ctx, once, perform, a, in).Get(ctx)
	})
}
