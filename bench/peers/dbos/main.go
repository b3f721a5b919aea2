// Command dbos runs the workloads on DBOS, with the best settings that leave it durable. The bench command builds and
// starts it. With no Conductor key, DBOS connects only to its database.
//
// In the worker's own process a workflow is run directly, with no queue, so it starts and gives its result without
// polling. Another process has to use a queue, and to poll for the result. Events come by LISTEN and NOTIFY. On 2 cores
// the default pool of 20 connections does better than one of 8 or 64.
package main

import (
	"context"
	"maps"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/sagagen/saga/bench/internal/trial"
)

const (
	appName, queueName = "bench", "bench"

	// DBOS looks at a queue, and asks for a result, once a second by default. Here it looks at the queue as often as an
	// idle worker of saga does.
	queuePoll  = 25 * time.Millisecond
	resultPoll = 10 * time.Millisecond
	// Each wait for a result makes its own query, so many clients must each ask less often or they swamp the server.
	resultPollForEachClient = time.Millisecond

	// Far from the server a connection mostly waits, so the default pool would be the limit long before the CPU is.
	distantPool = "&pool_max_conns=64"
)

func main() {
	roles := map[string]trial.Role{
		"dbos":        trial.Measure(openDirect),
		"dbos-remote": trial.Measure(trial.Remote("worker", connectToQueue)),
		"worker":      trial.RemoteWorker(openWithQueue),
		"dbos-weigh":  trial.Answer(weigh),
	}
	maps.Copy(roles, engine.Roles())
	trial.Main(roles)
}

func newApp(ctx context.Context, spec trial.Spec) (dbos.Context, error) {
	url := spec.Address
	if spec.Delay > 0 {
		url += distantPool
	}
	return dbos.NewContext(ctx, dbos.Config{AppName: appName, DatabaseURL: url, Logger: trial.ErrorLogger})
}

func newClient(ctx context.Context, url string) (dbos.Client, error) {
	return dbos.NewClient(ctx, dbos.ClientConfig{AppName: appName, DatabaseURL: url, Logger: trial.ErrorLogger})
}

// launchWithQueue starts a worker that also takes what other processes enqueue.
func launchWithQueue(app dbos.Context) error {
	if _, err := dbos.RegisterQueue(app, queueName, dbos.WithQueueBasePollingInterval(queuePoll)); err != nil {
		return err
	}
	return dbos.Launch(app)
}
