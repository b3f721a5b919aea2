package telemetry_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/telemetry"
)

func TestAnUndoIsNeitherCountedNorTracedAsAnotherRun(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		m, b := newMeters(r), newBackend(r)
		var isUp atomic.Bool
		charge := r.Step("Charge")
		charge.Undo = func(context.Context, string, *string, error) error {
			if !isUp.Load() {
				return errors.New("down")
			}
			return nil
		}
		r.Sequence(charge, r.Step("Pack"))
		ends := 0
		// Each worker is stopped, so that its spans are out before the next order.
		then := func(act func() error) {
			w := r.Worker(telemetry.Instrument(r.Store(), m.option, telemetry.WithTracerProvider(b.provider())))
			r.Must(act())
			ends++
			awaitEnds(r, "a", ends)
			w.Stop()
		}
		then(func() error { b.request("a"); return nil })
		then(func() error { return r.Admin().UndoStep(r.Ctx, "a", "Pack", 0) })
		then(func() error { return r.Admin().Undo(r.Ctx, "a") })
		isUp.Store(true)
		then(func() error { return r.Admin().RetryRollback(r.Ctx, "a") })

		m.want("runs{", "runs{rollback=none,status=complete,workflow=W} 1")
		m.want("run.duration{rollback=complete")
		m.want("undos{",
			"undos{rollback=complete,status=cancelled,workflow=W} 1",
			"undos{rollback=complete,status=complete,workflow=W} 1",
			"undos{rollback=failed,status=cancelled,workflow=W} 1",
		)
		names := map[string]int{}
		var run, undo string
		for _, s := range b.exporter.GetSpans() {
			switch names[s.Name]++; s.Name {
			case "workflow W":
				run = s.SpanContext.SpanID().String()
			case "undo W":
				if undo = s.Parent.SpanID().String(); undo != run {
					r.T.Errorf("an undo is under %s, and the run is %s", undo, run)
				}
			}
		}
		if names["workflow W"] != 1 || names["undo W"] != 3 {
			r.T.Errorf("the spans are %v", names)
		}
	})
}

func TestTheGaugeOfUnsettledEffectsFindsAHandledErrorUntilItIsSettled(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		m := newMeters(r)
		charge := r.Step("Charge").Fails(errors.New("the connection was reset"))
		charge.Undo = func(context.Context, string, *string, error) error { return errors.New("down") }
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, _ = charge.Run(ctx)
			return "on credit", nil
		})
		_, err := telemetry.ObserveStore(r.Store(), m.option)
		r.Must(err)
		r.Worker()
		awaitEnds(r, wf.Start(runtime.WithID("a")), 1)
		m.want("unsettled", "instances.unsettled{workflow=W} 1")
		m.want("rollbacks.failed", "rollbacks.failed{workflow=W} 0")

		r.Must(r.Admin().UndoStep(r.Ctx, "a", "Charge", 0))
		awaitEnds(r, "a", 2)
		m.want("unsettled", "instances.unsettled{workflow=W} 1")
		m.want("rollbacks.failed", "rollbacks.failed{workflow=W} 1") // though the instance is complete

		r.Must(r.Admin().SkipStep(r.Ctx, "a", "Charge", 0, "refunded by hand"))
		awaitEnds(r, "a", 3)
		m.want("unsettled", "instances.unsettled{workflow=W} 0")
	})
}
