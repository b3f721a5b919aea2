package main

import (
	"context"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5"

	"github.com/sagagen/saga/bench/internal/scenario"
	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
)

var engine = scenario.Engine{Name: "dbos", Work: work, Connect: connect, CountStatements: countStatements}

func work(ctx context.Context, spec trial.Spec, body scenario.Step) (scenario.Client, error) {
	taskBody = body
	app, err := newApp(ctx, spec)
	if err != nil {
		return nil, err
	}
	for name, workflow := range workflows {
		dbos.RegisterWorkflow(app, workflow, dbos.WithWorkflowName(string(name)))
	}
	return directClient{sender{app}, app}, launchWithQueue(app)
}

func connect(ctx context.Context, url string) (scenario.Client, error) {
	client, err := newClient(ctx, url)
	return queueClient{sender{client}}, err
}

// countStatements turns pg_stat_statements on for the sessions that connect to this database from now on.
func countStatements(ctx context.Context, url string) (scenario.Counter, error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	alter := "ALTER DATABASE " + pgx.Identifier{conn.Config().Database}.Sanitize()
	_, err = conn.Exec(ctx, "CREATE EXTENSION pg_stat_statements;"+
		alter+" SET compute_query_id = on;"+alter+" SET pg_stat_statements.track = top")
	return func() (n int, err error) {
		err = conn.QueryRow(ctx, `SELECT COALESCE(SUM(calls), 0)::bigint
			FROM pg_stat_statements(false) JOIN pg_database d ON d.oid = dbid WHERE datname = current_database()`).Scan(&n)
		return n, err
	}, err
}

type sender struct{ client dbos.Client }

func (s sender) Send(_ context.Context, _ workload.Workflow, job string, number int) error {
	return dbos.Send(s.client, job, number, topic)
}

// directClient runs workflows in the worker's own process.
type directClient struct {
	sender
	app dbos.Context
}

func (c directClient) Start(_ context.Context, w workload.Workflow, t workload.Task) (scenario.Await, error) {
	handle, err := dbos.RunWorkflow(c.app, workflows[w], t, dbos.WithWorkflowID(t.Job))
	return func(context.Context) (workload.Task, error) { return handle.GetResult() }, err
}

// queueClient starts workflows from a process that has no worker.
type queueClient struct{ sender }

func (c queueClient) Start(_ context.Context, w workload.Workflow, t workload.Task) (scenario.Await, error) {
	handle, err := dbos.Enqueue[workload.Task](c.client, queueName, string(w), t, dbos.WithEnqueueWorkflowID(t.Job))
	return func(context.Context) (workload.Task, error) {
		return handle.GetResult(dbos.WithHandlePollingInterval(resultPoll))
	}, err
}
