package telemetry_test

import (
	"slices"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/cafe"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/telemetry"
)

func TestAConversationIsOneTraceWithFewLabels(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		b, m := newBackend(r), newMeters(r)
		register := func(w *runtime.Worker) { cafe.RegisterTable(w, cafe.NewKitchen()) }
		w := r.WorkerWith(register, telemetry.Instrument(r.Store(), m.option, telemetry.WithTracerProvider(b.provider())))

		ctx, request := b.provider().Tracer("app").Start(r.Ctx, "request")
		table := cafe.NewTableClient(telemetry.Client(r.Client())).Get("table")
		_, err := table.CallOrder(ctx, cafe.Order{Dish: "soup"}, cafe.OrStartTable(cafe.Party{Name: "Ada", Friends: "friends"}))
		r.Must(err)
		request.End()
		time.Sleep(time.Minute)
		if _, err := table.CallOrder(r.Ctx, cafe.Order{Dish: cafe.SoldOut}); err == nil {
			t.Fatal("the second call has succeeded")
		}
		_, err = r.Client().Start(r.Ctx, "Table", cafe.Party{Name: "Grace"}, runtime.WithID("friends"), runtime.StartAt(time.Now().Add(24*time.Hour)))
		r.Must(err)
		r.Must(table.SendPay(r.Ctx, cafe.Pay{}))
		r.Must(table.SendSettled(r.Ctx, cafe.Settled{Till: "quick"}))
		awaitEnds(r, "table", 1)
		w.Stop()

		m.want("runs", "runs{rollback=none,status=complete,workflow=Table} 1")
		m.want("rollback.failures")
		m.want("select.", "select.duration{event=Order,outcome=ok,workflow=Table} 2 in 60s", "select.duration{event=Pay,outcome=ok,workflow=Table} 1 in 0s")
		m.want("call.", "call.duration{event=Order,outcome=error,workflow=Table} 1 in 0s", "call.duration{event=Order,outcome=ok,workflow=Table} 1 in 0s")
		m.want("send.", "send.duration{event=Pay,outcome=ok,workflow=Table} 1 in 0s")

		got := tree(b.exporter.GetSpans(), request.SpanContext().SpanID())
		for _, line := range []string{"workflow Table", "  select Order", "  call Order", "  call Order: sold out: instance not found", "  select Pay", "  send Pay"} {
			if !slices.Contains(got, line) {
				t.Errorf("the request's trace lacks %q: %q", line, got)
			}
		}
	})
}

func TestTheSpanOfASelectCoversItsWaitAcrossACrash(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		b, approval := newBackend(r), r.Event("Approval")
		approved := gen.On(&approval.Event, func(runtime.Context, string) error { return nil })
		r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			if err := runtime.Select(ctx, approved, runtime.After(2*time.Minute, func(runtime.Context) error { return nil })); err != nil {
				return "", err
			}
			return "", runtime.Select(ctx, approved)
		})
		first := b.worker()
		b.request("a")
		r.AwaitEvent("a", "select_started Approval")
		first.Crash()
		second := b.worker()
		time.Sleep(3 * time.Minute)
		r.Must(r.Client().Cancel(r.Ctx, "a"))
		awaitEnds(r, "a", 1)
		second.Stop()
		var got []string
		for _, s := range b.want("request", "  workflow W", "    select", "    select") {
			if s.Name == "select" {
				got = append(got, s.EndTime.Sub(s.StartTime).Round(time.Minute).String()+" "+attributes(s))
			}
		}
		want := []string{"2m0s saga.instance=a,saga.outcome=timeout,saga.workflow=W", "1m0s saga.instance=a,saga.outcome=interrupted,saga.workflow=W"}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
