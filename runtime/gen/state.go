package gen

import (
	"context"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/runtime"
)

// PublishState sets the workflow's state, from workflow code.
func PublishState(ctx runtime.Context, v any) {
	engine.Publish(engine.Context(ctx), engine.StateKey, v)
}

// State returns the state that an instance has last published, or the zero value if it has published none yet.
func State[T, Out any](ctx context.Context, i Instance[Out]) (T, error) {
	var state T
	described, err := i.Describe(ctx)
	if err == nil {
		err = described.ReadState(&state)
	}
	return state, err
}
