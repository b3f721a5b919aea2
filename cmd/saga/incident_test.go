package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

// An engineer who knows only the word overview does what each answer suggests. Every command is a process of its own.
func TestFourThousandFailedRefundsAreFoundExplainedAndRetried(t *testing.T) {
	t.Parallel()
	const failed, bystanders = 4000, 100
	c := consoleOn(t, testdb.MySQLDSN(t))
	var (
		mu       sync.Mutex
		refused  = map[string]string{} // idempotency keys, by instance
		refunded = map[string][]string{}
	)
	provider := c.debit.Undo
	c.debit.Undo = func(ctx context.Context, in string, out *string, cause error) error {
		step, err := runtime.Step(ctx), provider(ctx, in, out, cause)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			refused[step.InstanceID] = step.IdempotencyKey
		} else {
			refunded[step.InstanceID] = append(refunded[step.InstanceID], step.IdempotencyKey)
		}
		return err
	}
	ends := make(chan runtime.HistoryEvent, 2*failed+2*bystanders)
	c.work(runtime.WithObserver(runtime.ObserverFunc(func(_ context.Context, e runtime.HistoryEvent) {
		if e.Kind == runtime.WorkflowCompleted || e.Kind == runtime.WorkflowErrored {
			ends <- e
		}
	})))
	awaitEnds := func(n int) {
		for range n {
			select {
			case <-ends:
			case <-c.ctx.Done():
				t.Fatal("gave up waiting for the transfers to end")
			}
		}
	}
	transfers := func(prefix, input string, n int) {
		requests := make([]runtime.StartRequest, n)
		for i := range requests {
			requests[i] = runtime.StartRequest{Input: input, Options: []runtime.StartOption{runtime.WithID(fmt.Sprint(prefix, i))}}
		}
		results, err := c.admin.StartBatch(c.ctx, "Transfer", requests)
		c.must(err)
		for _, r := range results {
			c.must(r.Err)
		}
		awaitEnds(n)
	}
	saga := func(args ...string) reply {
		t.Helper()
		var stdout, stderr strings.Builder
		cmd := c.process(args...)
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		if err := cmd.Run(); err != nil {
			t.Fatalf("saga %q: %v\n%s", args, err, &stderr)
		}
		t.Logf("saga %s\n%.1000s%s", strings.Join(args, " "), &stdout, &stderr)
		return reply{t, args, stdout.String(), stderr.String()}
	}

	transfers("refunded-", "declined", bystanders)
	c.down.Store(true)
	transfers("paid-", "fine", bystanders)
	transfers("night-", "declined", failed)

	overview := saga("overview").shows("Transfer 1 100 4,100", "Failed rollbacks in Transfer, at Bank.Debit: 4,000\n 4,000 provider: 503 Service Unavailable")
	suggested := func(purpose string) []string {
		_, rest, _ := strings.Cut(overview.stdout, purpose)
		line, _, _ := strings.Cut(rest, "\n")
		return strings.Fields(line)[1:]
	}
	saga(suggested("Look at one:")...).shows("rollback failed", "Workflow error the account is closed", "Rollback error undoing Bank.Debit: provider: 503")
	saga(suggested("List them:")...).shows("night-", "rollback: provider: 503").says("That is 20 of 4,000.")
	retry := suggested("Once it is fixed:")
	if dry := saga(append(retry, "--dry-run")...).says("Would retry the rollback of 4,000 instances"); strings.Count(dry.stdout, "night-") != failed {
		t.Errorf("the dry run lists %d instances", strings.Count(dry.stdout, "\n"))
	}

	c.down.Store(false)
	saga(append(retry, "--yes")...).shows("Retrying the rollback of 4,000 instances.").says("4,000/4,000")
	awaitEnds(failed)

	saga("overview").shows("No rollback is failing")
	if page := decode[wire.Page](saga("list", "--rollback", "complete", "--limit", "0", "--json")); len(page.Instances) != failed+bystanders {
		t.Errorf("%d instances are rolled back, want %d", len(page.Instances), failed+bystanders)
	}
	mu.Lock()
	defer mu.Unlock()
	if len(refused) != failed || len(refunded) != failed+bystanders {
		t.Errorf("the provider has refused %d refunds and made %d", len(refused), len(refunded))
	}
	for id, keys := range refunded {
		if first, ok := refused[id]; len(keys) != 1 || ok && keys[0] != first {
			t.Fatalf("%s was refunded with the keys %q, and first tried with %q", id, keys, first)
		}
	}
}
