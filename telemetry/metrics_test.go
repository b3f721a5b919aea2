package telemetry_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/telemetry"
)

type meters struct {
	*rig.Rig
	reader *sdkmetric.ManualReader
	option telemetry.Option
}

func newMeters(r *rig.Rig) meters {
	reader := sdkmetric.NewManualReader()
	return meters{r, reader, telemetry.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))}
}

// want checks all series whose lines have a part. The lines leave out "saga.".
func (m meters) want(part string, lines ...string) {
	m.T.Helper()
	var collected metricdata.ResourceMetrics
	m.Must(m.reader.Collect(m.Ctx, &collected))
	var got []string
	for _, line := range series(collected) {
		if line = strings.ReplaceAll(line, "saga.", ""); strings.Contains(line, part) {
			got = append(got, line)
		}
	}
	if !slices.Equal(got, lines) {
		m.T.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(lines, "\n"))
	}
}

func TestMetricsCountEachThingOnceWhateverIsReplayed(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		m := newMeters(r)
		debit, credit := r.Step("Debit"), r.Plain("Credit")
		debit.Undo = func(context.Context, string, *string, error) error { return errors.New("down") }
		credit.Policy.Timeout = 5 * time.Second
		credit.Do = func(ctx context.Context, _ string) (string, error) {
			switch runtime.Step(ctx).InstanceID {
			case "slow":
				time.Sleep(7 * time.Second)
			case "panics":
				panic("boom")
			case "cancelled":
				<-ctx.Done()
				return "", ctx.Err()
			}
			time.Sleep(2 * time.Second)
			return "", nil
		}
		wf := r.Sequence(debit, credit)
		w := r.Worker(telemetry.Instrument(r.Store(), m.option))
		wf.Start(runtime.WithID("cancelled"))
		r.AwaitCall("Credit", 1)
		r.Must(r.Client().Cancel(r.Ctx, "cancelled"))
		awaitEnds(r, "cancelled", 1)
		for _, id := range []string{"fine", "panics", "slow"} {
			awaitEnds(r, wf.Start(runtime.WithID(id)), 1)
		}
		time.Sleep(time.Minute) // for the body that has timed out, which is measured when it returns
		w.Stop()
		m.want("",
			"attempt.duration{kind=rollback,outcome=error,step=Debit,workflow=W} 3 in 0s",
			"attempt.duration{kind=step,outcome=error,step=Credit,workflow=W} 1 in 0s",
			"attempt.duration{kind=step,outcome=interrupted,step=Credit,workflow=W} 1 in 0s",
			"attempt.duration{kind=step,outcome=ok,step=Credit,workflow=W} 1 in 2s",
			"attempt.duration{kind=step,outcome=ok,step=Debit,workflow=W} 4 in 0s",
			"attempt.duration{kind=step,outcome=timeout,step=Credit,workflow=W} 1 in 9s",
			"queue.lag{workflow=W} 4 in 0s",
			"rollback.failures{step=Debit,workflow=W} 3",
			"run.duration{rollback=failed,status=cancelled,workflow=W} 1 in 0s",
			"run.duration{rollback=failed,status=errored,workflow=W} 2 in 5s",
			"run.duration{rollback=none,status=complete,workflow=W} 1 in 2s",
			"runs{rollback=failed,status=cancelled,workflow=W} 1",
			"runs{rollback=failed,status=errored,workflow=W} 2",
			"runs{rollback=none,status=complete,workflow=W} 1",
		)
	})
}

func TestQueueLagCountsTheWaitForAWorkerOrASlotAndNotForStartAt(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		m := newMeters(r)
		nap := func(ctx runtime.Context, _ string) (string, error) { return "", runtime.Sleep(ctx, 40*time.Second) }
		late, planned, limited := r.Workflow("Late", nap), r.Workflow("Planned", nap), r.Workflow("Limited", nap)
		limited.Concurrency = 1
		ids := []string{late.Start(), planned.Start(runtime.StartAt(time.Now().Add(10 * time.Minute)))}
		time.Sleep(90 * time.Second)
		w := r.Worker(telemetry.Instrument(r.Store(), m.option))
		for _, id := range append(ids, limited.Start(), limited.Start()) {
			awaitEnds(r, id, 1)
		}
		w.Stop()
		m.want("queue.lag", "queue.lag{workflow=Late} 1 in 90s", "queue.lag{workflow=Limited} 2 in 40s", "queue.lag{workflow=Planned} 1 in 0s")
	})
}

func TestGaugesShowWhatNeedsAPersonAndFallToZero(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		m := newMeters(r)
		var mended atomic.Bool
		a := r.Step("A").Fails(errors.New("declined"))
		a.Undo = func(context.Context, string, *string, error) error {
			if !mended.Load() {
				return errors.New("down")
			}
			return nil
		}
		wf := r.Workflow("Old", func(ctx runtime.Context, _ string) (string, error) {
			if ctx.InstanceID() == "stuck" && !mended.Load() {
				panic("boom")
			}
			return a.Run(ctx)
		})
		stop, err := telemetry.ObserveStore(r.Store(), m.option)
		r.Must(err)
		m.want("")

		w := r.Worker()
		r.AwaitFailure(wf.Start(runtime.WithID("failed")))
		r.AwaitStatus(wf.Start(runtime.WithID("stuck")), runtime.StatusStuck)
		m.want("} 1", "instances.unsettled{workflow=Old} 1", "instances{status=stuck,workflow=Old} 1", "rollbacks.failed{workflow=Old} 1", "workers{workflow=Old} 1")

		w.Stop()
		wf.Name, wf.Aliases = "W", []string{"Old"}
		w = r.Worker()
		r.AwaitFailure(wf.Start())
		m.want("rollbacks.failed", "rollbacks.failed{workflow=W} 2")

		mended.Store(true)
		r.Must(errors.Join(r.Admin().RetryRollback(r.Ctx, "failed"), r.Admin().Terminate(r.Ctx, "stuck")))
		awaitEnds(r, "failed", 2)
		awaitEnds(r, "stuck", 1)
		w.Stop()
		m.want("rollbacks.failed", "rollbacks.failed{workflow=W} 1")
		m.want("status=stuck", "instances{status=stuck,workflow=W} 0")
		m.want("workers", "workers{workflow=W} 0")
		r.Must(stop())
		m.want("")
	})
}

func TestAWorkerWithVeryManyWorkflowsCountsForEach(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		m := newMeters(r)
		var want []string
		for letter := 'A'; letter <= 'Z'; letter++ {
			name := strings.Repeat(string(letter), 200)
			r.Workflow(name, func(runtime.Context, string) (string, error) { return "", nil })
			want = append(want, "workers{workflow="+name+"} 1")
		}
		r.Worker()
		_, err := telemetry.ObserveStore(r.Store(), m.option)
		r.Must(err)
		m.want("workers", want...)
	})
}

func TestAStoreThatCannotBeReadIsAnErrorAndNotAnAllClear(t *testing.T) {
	m := newMeters(rig.Bare(t))
	st := testdb.Open(t, testdb.SQLitePath(t))
	_, err := telemetry.ObserveStore(st, m.option)
	m.Must(errors.Join(err, st.Close()))
	var collected metricdata.ResourceMetrics
	m.WantError(m.reader.Collect(t.Context(), &collected), nil, "saga: observe the store")
	if lines := series(collected); lines != nil {
		t.Errorf("it reported %q", lines)
	}
}
