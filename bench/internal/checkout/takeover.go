package checkout

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
)

// DefaultLease is the documented default of runtime.WithLease.
const DefaultLease = 15 * time.Second

// Takeover holds times since a worker was killed. An instance moves again when its interrupted step's body is running
// on another worker.
type Takeover struct{ FirstMoved, AllMoved, AllEnded time.Duration }

// hold answers with the ids of spec.Clients instances that are inside a step, and then waits to be killed.
func hold(ctx context.Context, spec trial.Spec, parent trial.Peer) error {
	g := newGate(spec.Clients)
	client, err := startWorker(ctx, spec.Address, g)
	if err != nil {
		return err
	}
	ids, err := g.fill(ctx, client)
	if err != nil {
		return err
	}
	if err := parent.Send(ids); err != nil {
		return err
	}
	return parent.Receive(new(struct{}))
}

// takeOver kills a worker's process, runs its instances to their ends, and answers with a Takeover.
func takeOver(ctx context.Context, spec trial.Spec, parent trial.Peer) error {
	victim, err := trial.Start(ctx, trial.Self, "hold", spec)
	if err != nil {
		return err
	}
	defer victim.Kill()
	var ids []string
	if err := victim.Receive(&ids); err != nil {
		return err
	}
	g := newGate(len(ids))
	close(g.open)
	for i := range ids {
		_, _ = g.Reserve(ctx, workload.NewOrder(i, 0)) // it ran in the victim, and must not run again
	}
	// The worst moment to die is just after a renewal: the whole lease must then run out.
	if err := awaitRenewal(ctx, spec.Address); err != nil {
		return err
	}
	killed := time.Now()
	victim.Kill()

	client, err := startWorker(ctx, spec.Address, g)
	if err != nil {
		return err
	}
	var t Takeover
	if err := g.await(ctx, 1); err != nil {
		return err
	}
	t.FirstMoved = time.Since(killed)
	if err := g.await(ctx, len(ids)-1); err != nil {
		return err
	}
	t.AllMoved = time.Since(killed)
	if err := g.finish(ctx, client, ids); err != nil {
		return err
	}
	t.AllEnded = time.Since(killed)
	return parent.Send(t)
}

// awaitRenewal returns when the table of leases changes.
func awaitRenewal(ctx context.Context, dsn string) error {
	db, err := sql.Open("mysql", dsn)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	ctx, cancel := context.WithTimeout(ctx, DefaultLease)
	defer cancel()
	for last := ""; ; time.Sleep(10 * time.Millisecond) {
		var sum string
		if err := db.QueryRowContext(ctx, "CHECKSUM TABLE saga_workers").Scan(new(string), &sum); err != nil {
			return fmt.Errorf("waiting for the worker to renew its lease: %w", err)
		}
		if last != "" && sum != last {
			return nil
		}
		last = sum
	}
}
