package option

import "context"

// Execution ties a Client.Start to the Client.Result that follows it, for a workflow that reuses ids. Without it, the result
// might be that of a later start. The interface has no other place for it than the context.
type Execution struct {
	// Origin is that of the run which the start has begun or found. It is nil until the start has succeeded.
	Origin *int64
	// IsRepeat says that the start has found the instance there already, and has begun no run.
	IsRepeat bool
}

type executionKey struct{}

// WithExecution returns the context for both calls.
func WithExecution(ctx context.Context) context.Context {
	return context.WithValue(ctx, executionKey{}, new(Execution))
}

// ExecutionIn returns nil for a context that is not from WithExecution.
func ExecutionIn(ctx context.Context) *Execution {
	execution, _ := ctx.Value(executionKey{}).(*Execution)
	return execution
}
