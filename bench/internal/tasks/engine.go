package tasks

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"time"

	"github.com/sagagen/saga/bench/internal/scenario"
	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store/mysql"
)

// Engine is saga on MySQL with its defaults. WithWakeUps is the same with wake-ups over UDP, and a longer poll.
var (
	Engine      = options{}.engine("saga")
	WithWakeUps = options{
		worker: []runtime.WorkerOption{runtime.WithWakeUpAddress("127.0.0.1:0"), runtime.WithPollInterval(200 * time.Millisecond)},
		client: []runtime.ClientOption{runtime.WithWakeUps()},
	}.engine("saga-woken")
)

type options struct {
	worker []runtime.WorkerOption
	client []runtime.ClientOption
}

func (o options) engine(name string) scenario.Engine {
	return scenario.Engine{Name: name, Work: o.work, Connect: o.connect, CountStatements: countStatements}
}

func (o options) work(ctx context.Context, spec trial.Spec, step scenario.Step) (scenario.Client, error) {
	st, err := mysql.Open(ctx, spec.Address)
	if err != nil {
		return nil, err
	}
	w, desk := runtime.NewWorker(st, o.worker...), Desk{step}
	RegisterErrand(w, desk)
	RegisterFan(w)
	RegisterListen(w, desk)
	RegisterFulfil(w, desk)
	go func() {
		if err := w.Run(ctx); err != nil {
			log.Fatal(err)
		}
	}()
	return client{w.Client()}, nil
}

func (o options) connect(ctx context.Context, dsn string) (scenario.Client, error) {
	st, err := mysql.Open(ctx, dsn)
	if err != nil {
		return nil, err
	}
	return client{runtime.NewClient(st, o.client...)}, nil
}

// countStatements reads a counter of the whole server, which takes each statement of a packet by itself.
func countStatements(ctx context.Context, dsn string) (scenario.Counter, error) {
	db, err := sql.Open("mysql", dsn)
	return func() (n int, err error) {
		err = db.QueryRowContext(ctx, "SHOW GLOBAL STATUS LIKE 'Questions'").Scan(new(string), &n)
		return n, err
	}, err
}

type client struct{ saga runtime.Client }

func (c client) Start(ctx context.Context, w workload.Workflow, t workload.Task) (scenario.Await, error) {
	id := runtime.WithID(t.Job)
	switch w {
	case workload.Errand:
		return awaiting(NewErrandClient(c.saga).Start(ctx, t, id))
	case workload.Fan:
		return awaiting(NewFanClient(c.saga).Start(ctx, t, id))
	case workload.Listen:
		return awaiting(NewListenClient(c.saga).Start(ctx, t, id))
	case workload.Fulfil:
		return awaiting(NewFulfilClient(c.saga).Start(ctx, t, id))
	}
	return nil, fmt.Errorf("there is no workflow %s", w)
}

// instance is what the generated instances have in common.
type instance interface {
	Result(context.Context) (workload.Task, error)
}

func awaiting(started instance, err error) (scenario.Await, error) {
	if err != nil {
		return nil, err
	}
	return started.Result, nil
}

func (c client) Send(ctx context.Context, w workload.Workflow, job string, number int) error {
	if w == workload.Fulfil {
		return NewFulfilClient(c.saga).Get(job).SendNotice(ctx, Notice{number})
	}
	return NewListenClient(c.saga).Get(job).SendNotice(ctx, Notice{number})
}
