package checkout

import (
	"context"
	"fmt"
	"time"

	"github.com/sagagen/saga/bench/internal/workload"
)

// gate is a Shop that tells when instances reach their second step, and holds them inside it until it is opened.
type gate struct {
	Shop
	arrived, open chan struct{}
}

func newGate(instances int) gate {
	return gate{Shop{workload.NewLedger(instances)}, make(chan struct{}, instances), make(chan struct{})}
}

func (g gate) Charge(ctx context.Context, o workload.Order) (workload.Order, error) {
	g.arrived <- struct{}{}
	select {
	case <-g.open:
		return g.Shop.Charge(ctx, o)
	case <-ctx.Done():
		return o, ctx.Err()
	}
}

// await returns when n more instances have reached the gate.
func (g gate) await(ctx context.Context, n int) error {
	for i := range n {
		select {
		case <-g.arrived:
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Minute):
			return fmt.Errorf("for a minute no instance has reached its second step, and %d have yet to", n-i)
		}
	}
	return nil
}

// fill starts one saga for each of the gate's clients, and returns their ids when all are inside their second step.
func (g gate) fill(ctx context.Context, client CheckoutClient) ([]string, error) {
	ids := make([]string, cap(g.arrived))
	err := workload.ForEach(len(ids), workload.Starters, func(i int) error {
		instance, err := client.Start(ctx, workload.NewOrder(i, 0))
		if err == nil {
			ids[i] = instance.ID()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return ids, g.await(ctx, len(ids))
}

// finish waits for the sagas that fill started, and checks their results and steps.
func (g gate) finish(ctx context.Context, client CheckoutClient, ids []string) error {
	results := make([]int, len(ids))
	err := workload.ForEach(len(ids), workload.Starters, func(i int) error {
		results[i] = 1
		return workload.NewOrder(i, 0).CheckResult(client.Get(ids[i]).Result(ctx))
	})
	if err != nil {
		return err
	}
	return g.ledger.Verify(results)
}
