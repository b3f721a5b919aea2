package telemetry_test

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/sagagen/saga/examples/shop"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
	"github.com/sagagen/saga/telemetry"
)

func Example() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		exporter := tracetest.NewInMemoryExporter()

		traces := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithIDGenerator(telemetry.IDGenerator()))
		w := runtime.NewWorker(st, telemetry.Instrument(st, telemetry.WithTracerProvider(traces)))
		shop.RegisterBuy(w, shop.Shop{})
		buy := shop.NewBuyClient(telemetry.Client(w.Client()))

		working, stop := context.WithCancel(ctx)
		stopped := make(chan error)
		go func() { stopped <- w.Run(working) }()

		request, span := traces.Tracer("shop").Start(ctx, "POST /orders")
		_, err := buy.Execute(request, shop.Order{Item: "piano", Dollars: 9000}, runtime.WithID("order-7"))
		fmt.Println(err)
		span.End()

		stop()
		if err := <-stopped; err != nil {
			return err
		}
		if err := traces.ForceFlush(ctx); err != nil {
			return err
		}
		fmt.Println(strings.Join(tree(exporter.GetSpans(), trace.SpanID{}), "\n"))
		return traces.Shutdown(ctx)
	})
	// Output:
	// reserve piano
	// release piano
	// instance "order-7" errored: the card was declined (rolled back)
	// POST /orders
	//   workflow Buy: the card was declined
	//     step Shop.Reserve
	//     step Shop.Charge: the card was declined
	//     rollback Shop.Refund
	//     rollback Shop.Release
}

// tree draws the spans under a parent, in the order of their ends.
func tree(spans tracetest.SpanStubs, parent trace.SpanID) (lines []string) {
	for _, s := range spans {
		if s.Parent.SpanID() == parent {
			lines = append(lines, strings.TrimSuffix(s.Name+": "+s.Status.Description, ": "))
			for _, line := range tree(spans, s.SpanContext.SpanID()) {
				lines = append(lines, "  "+line)
			}
		}
	}
	return lines
}

func ExampleObserveStore() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		reader := sdkmetric.NewManualReader()
		meters := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))

		stop, err := telemetry.ObserveStore(st, telemetry.WithMeterProvider(meters))
		if err != nil {
			return err
		}

		if _, err := shop.NewBuyClient(runtime.NewClient(st)).Start(ctx, shop.Order{Item: "lamp", Dollars: 40}); err != nil {
			return err
		}
		var collected metricdata.ResourceMetrics
		if err := reader.Collect(ctx, &collected); err != nil {
			return err
		}
		fmt.Println(strings.Join(series(collected), "\n"))
		return stop()
	})
	// Output:
	// saga.instances.unsettled{saga.workflow=Buy} 0
	// saga.instances{saga.status=paused,saga.workflow=Buy} 0
	// saga.instances{saga.status=queued,saga.workflow=Buy} 1
	// saga.instances{saga.status=rolling_back,saga.workflow=Buy} 0
	// saga.instances{saga.status=running,saga.workflow=Buy} 0
	// saga.instances{saga.status=stuck,saga.workflow=Buy} 0
	// saga.instances{saga.status=waiting,saga.workflow=Buy} 0
	// saga.rollbacks.failed{saga.workflow=Buy} 0
	// saga.workers{saga.workflow=Buy} 0
}

// series writes a line for each point, in order.
func series(collected metricdata.ResourceMetrics) (lines []string) {
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			add := func(labels attribute.Set, value string) {
				lines = append(lines, m.Name+"{"+labels.Encoded(attribute.DefaultEncoder())+"} "+value)
			}
			var points []metricdata.DataPoint[int64]
			switch data := m.Data.(type) {
			case metricdata.Gauge[int64]:
				points = data.DataPoints
			case metricdata.Sum[int64]:
				points = data.DataPoints
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					add(p.Attributes, fmt.Sprintf("%d in %.0fs", p.Count, p.Sum))
				}
			}
			for _, p := range points {
				add(p.Attributes, fmt.Sprint(p.Value))
			}
		}
	}
	slices.Sort(lines)
	return lines
}
