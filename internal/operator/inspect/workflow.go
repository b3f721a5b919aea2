package inspect

import (
	"context"

	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

// WithExamples returns a workflow as programs get it, with an example of its input and of each of its events.
func WithExamples(ctx context.Context, admin *runtime.Admin, w runtime.WorkflowInfo) (wire.WorkflowInfo, error) {
	out := wire.NewWorkflowInfo(w)
	input, events, err := admin.Examples(ctx, w.Name)
	out.ExampleInput = input
	for i, e := range out.Events {
		out.Events[i].Example = events[e.Name]
	}
	return out, err
}
