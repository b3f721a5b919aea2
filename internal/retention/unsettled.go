package retention

import (
	"context"
	"fmt"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// Leftovers says whether an ended instance has effects that need a person.
type Leftovers struct {
	// Objection is empty if it has none.
	Objection Objection
	// HasFailedUndo says that the rollback of one of them has failed.
	HasFailedUndo bool
}

// LeftoversOf reads the history unless the row says that nothing is unsettled. The rows of format 1 do not say.
func LeftoversOf(ctx context.Context, st instance.RunReader, row *storage.Instance) (l Leftovers, err error) {
	if instance.IsKnownToBeSettled(row) {
		return l, nil
	}
	run, err := instance.Read(ctx, st, row, nil)
	switch {
	case err != nil:
		return l, err
	case run.State == nil && (row.Status == storage.Terminated || row.Rollback.IsUnsettled()):
		return Leftovers{Objection: "its history cannot be read, so nothing says which of its effects still stand"}, nil
	case run.State == nil:
		return l, nil
	}
	for _, e := range run.Effects() {
		if e.Fate.IsUnsettled() {
			l.Objection = Objection(fmt.Sprintf("the effect of %s may still stand; undo it, or skip it with a reason", e.Name))
			l.HasFailedUndo = l.HasFailedUndo || e.Fate == engine.UndoFailed
		}
	}
	return l, nil
}
