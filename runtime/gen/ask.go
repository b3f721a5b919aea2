package gen

import (
	"context"
	"slices"

	"github.com/sagagen/saga/runtime"
)

// Ask makes a call to the instance, and waits for its reply.
func Ask[R, Out any](ctx context.Context, i Instance[Out], e *Event, ev any, opts []runtime.SendOption) (R, error) {
	var reply, zero R
	if err := i.Send(ctx, e, ev, append(slices.Clip(opts), runtime.WithReply(target(&reply)))); err != nil {
		return zero, err
	}
	return reply, nil
}
