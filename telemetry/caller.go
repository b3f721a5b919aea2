package telemetry

import (
	"context"
	"slices"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/runtime"
)

// Client returns a client that stores the caller's trace context with each instance that it starts, by Start or by a send
// with OrStart…, so that its spans and its children's join that trace on whichever worker runs them, however much later.
// Baggage is not stored.
func Client(c runtime.Client) runtime.Client { return tracingClient{c} }

type tracingClient struct{ runtime.Client }

func (c tracingClient) Start(ctx context.Context, workflow string, input any, opts ...runtime.StartOption) (string, error) {
	if stored := traceContext(ctx); len(stored) > 0 {
		opts = append(slices.Clip(opts), runtime.WithMetadata(stored))
	}
	return c.Client.Start(ctx, workflow, input, opts...)
}

func (c tracingClient) Send(ctx context.Context, id, event string, payload any, opts ...runtime.SendOption) error {
	mayStart := option.Apply(option.Call{}, opts).OrStart != nil
	if stored := traceContext(ctx); mayStart && len(stored) > 0 {
		opts = append(slices.Clip(opts), option.OrStartMetadata(stored))
	}
	return c.Client.Send(ctx, id, event, payload, opts...)
}

// traceContext returns the metadata that names the span in ctx. It is empty if there is none.
func traceContext(ctx context.Context) carrier {
	stored := carrier{}
	propagation.TraceContext{}.Inject(ctx, stored)
	return stored
}

// caller returns the span that started an instance. It is not valid if there was none.
func caller(metadata map[string]string) trace.SpanContext {
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier(metadata)))
}

// carrier is an instance's metadata. The prefix keeps a trace's keys out of the store's index.
type carrier map[string]string

func (c carrier) Get(key string) string { return c[storage.UnlistedPrefix+key] }
func (c carrier) Set(key, value string) { c[storage.UnlistedPrefix+key] = value }
func (carrier) Keys() []string          { return propagation.TraceContext{}.Fields() }
