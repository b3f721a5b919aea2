package inspect

import (
	"context"
	"errors"
	"slices"

	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

// maxPlanned is how many instances a preview plans for. Each costs a reading of its history, and of its children's.
const maxPlanned = 500

// Preview adds up the handlers that an undo would call for the newest instances of a selection. It returns nil for another action.
func Preview(ctx context.Context, admin *runtime.Admin, s *bulk.Selection) (*wire.UndoPreview, error) {
	if s.Action.Name != bulk.Undo.Name {
		return nil, nil
	}
	v := &wire.UndoPreview{Planned: min(len(s.Targets), maxPlanned)}
	for _, t := range s.Targets[:v.Planned] {
		plan, err := s.Action.Plan(ctx, admin, t)
		if errors.Is(err, runtime.ErrRefused) || errors.Is(err, runtime.ErrNotFound) {
			v.Refusals = append(v.Refusals, wire.BulkFailure{Ref: wire.NewRef(t.ID), Error: wire.NewError(err)})
		} else if err != nil {
			return nil, err
		}
		for _, r := range plan {
			i := slices.IndexFunc(v.Handlers, func(h wire.HandlerCalls) bool { return h.Handler == r.Rollback && h.Step == r.Step })
			if i < 0 {
				i, v.Handlers = len(v.Handlers), append(v.Handlers, wire.HandlerCalls{Handler: r.Rollback, Step: r.Step})
			}
			v.Handlers[i].Calls++
		}
	}
	return v, nil
}
