package sagatest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/worker"
	"github.com/sagagen/saga/runtime"
)

// trial is one run of a scenario, with some faults.
type trial struct {
	host    *host
	client  runtime.Client // no fault strikes it
	faults  []Fault
	isReady bool            // the scenario expects every fault
	err     error           // why the case breaks
	running atomic.Int64    // bodies and sends
	over    context.Context // it ends once the case has been judged

	mu      sync.Mutex
	names   map[string]string // of the instances, by id
	calls   []*call           // in the order of their starts, as are waits and sends
	waits   []*point
	sends   []*send
	byOp    map[opKey]*call
	counts  map[site]int       // of the waits and the sends, under a site with no count
	waiting map[string]*waiter // by id
	struck  []Fault
	history []runtime.HistoryEvent
}

func runTrial(t *testing.T, scenario Scenario, faults []Fault, s *search) *trial {
	t.Helper()
	r := &trial{
		faults: faults, isReady: s.isReady,
		names: map[string]string{}, byOp: map[opKey]*call{}, counts: map[site]int{}, waiting: map[string]*waiter{},
	}
	own := []runtime.WorkerOption{
		runtime.WithLogger(slog.New(slog.DiscardHandler)),
		runtime.WithMiddleware(r.inject),
		runtime.WithObserver(runtime.ObserverFunc(r.record)),
		option.Setting(func(c *worker.Config) { c.Observers = append(c.Observers, r.track, r.trackWaits) }),
	}
	synctest.Test(t, func(t *testing.T) {
		r.host, r.over = newHost(), t.Context()
		finished := false
		t.Cleanup(func() {
			if t.Failed() || !finished {
				r.err = errors.New("the test failed in this case")
				t.Logf("sagatest: %s", r.counterexample())
			}
		})
		runOn(t, r.host, func(t *testing.T, env *Env) {
			r.client, env.client = env.client, faultyClient{env.client, r}
			invariant := scenario(t, env)
			if invariant == nil {
				t.Fatal("sagatest: the scenario returned no invariant")
			}
			r.err = r.judge(t.Context(), env, invariant)
			finished = true
		}, append(own, s.worker...))
	})
	return r
}

// judge lets everything end, and returns why the case breaks.
func (r *trial) judge(ctx context.Context, env *Env, invariant func() error) error {
	for retries := 0; ; retries++ {
		failed, err := r.settle(ctx, env.Client())
		if err != nil {
			return err
		}
		// A parent comes before its children, and retrying it retries them.
		i := slices.IndexFunc(failed, func(instance runtime.Instance) bool {
			return slices.ContainsFunc(instance.Rollback.Failures, func(f runtime.RollbackFailure) bool { return errors.Is(f.Err, ErrInjected) })
		})
		if i < 0 || retries == len(r.faults) {
			return errors.Join(invariant(), r.explainFailed(failed))
		}
		if err := env.Admin().RetryRollback(ctx, failed[i].ID); err != nil {
			return err
		}
	}
}

func (r *trial) explainFailed(failed []runtime.Instance) error {
	if len(failed) == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	first := failed[0]
	return fmt.Errorf("in %s, the rollback of %s failed: %w", r.name(first.ID), first.Rollback.Step, first.Rollback.Err)
}

// settle waits until every instance has ended and every body and send has returned. It returns those whose rollback failed.
func (r *trial) settle(ctx context.Context, client runtime.Client) (failed []runtime.Instance, err error) {
	for waited, patient := true, true; waited; {
		synctest.Wait()
		failed, waited = nil, false
		for _, c := range r.host.all() {
			if c.workflow == standInWorkflow {
				continue
			}
			instance, err := client.Describe(ctx, c.id)
			if err == nil && !instance.Status.Ended() {
				err, waited = client.Result(ctx, c.id, nil), true
			}
			if err != nil && !errors.Is(err, runtime.ErrNotFound) && !errors.As(err, new(*runtime.WorkflowError)) {
				return nil, err
			}
			if instance.Rollback != nil && instance.Rollback.Outcome == runtime.OutcomeFailed {
				failed = append(failed, instance)
			}
		}
		if !waited && patient && r.running.Load() > 0 {
			time.Sleep(timeToReturn)
			waited, patient = true, false
		}
	}
	return failed, nil
}

func (r *trial) record(_ context.Context, e runtime.HistoryEvent) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.name(e.InstanceID)
	r.history = append(r.history, e)
}

// name returns what an instance is called in every case. A child has been named by its parent. The lock must be held.
func (r *trial) name(id string) string {
	if _, named := r.names[id]; !named {
		counts := map[string]int{}
		for _, c := range r.host.all() {
			if c.parent == "" {
				counts[c.workflow]++
				r.names[c.id] = numbered(c.workflow, "#", counts[c.workflow])
			}
		}
	}
	return r.names[id]
}

// nextSite numbers a wait or a send. The lock must be held.
func (r *trial) nextSite(instance, name string) site {
	at := site{instance: instance, step: name}
	r.counts[at]++
	at.count = r.counts[at]
	return at
}

func (r *trial) hasSites() bool { return len(r.calls)+len(r.waits)+len(r.sends) > 0 }

func (r *trial) counterexample() *Counterexample {
	r.mu.Lock()
	defer r.mu.Unlock()
	return &Counterexample{Faults: r.struck, Err: r.err, History: r.history, names: r.names}
}
