// Package retention decides which instances may be discarded, and deletes those whose time is up. It does the same for
// the earlier runs and the message keys of instances that stay. It must not know of workflow code or of codecs.
package retention

import (
	"context"
	"errors"
	"fmt"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// Objection is why an instance must be kept as it is.
type Objection string

// NotAtRest passes by itself while a worker that has the workflow is running.
const NotAtRest Objection = "no worker has finished with it yet"

// Guard judges instances. It remembers the ancestors that it has read, so it should be short-lived.
type Guard struct {
	Store storage.Direct
	// AllowsReleased lets go of a child that its parent has released, in the sense of engine.State.HasReleased.
	AllowsReleased bool

	ancestors map[string]*instance.Run
}

// Check returns no objection if discarding the instance's history cannot discard a rollback.
func (g *Guard) Check(ctx context.Context, row *storage.Instance) (Objection, error) {
	neverRan := row.Epoch == 0 && row.Owner == 0 && row.Seq == 1 && row.Parent == "" && row.InboxSent > row.InboxSeen
	switch {
	case !row.Status.Ended():
		return Objection(fmt.Sprintf("it is %s, and has not ended", row.Status)), nil
	case row.Rollback == storage.RollbackFailed:
		return "its rollback has failed, and has been neither retried nor skipped", nil
	case !row.IsAtRest() && !neverRan:
		return NotAtRest, nil
	case row.Parent == "":
		return "", nil
	}
	run, err := instance.ReadStart(ctx, g.Store, row, nil) // its payloads do not matter
	switch {
	case err != nil:
		return "", err
	case errors.Is(run.Flaw, instance.ErrExpired):
		return NotAtRest, nil
	case len(run.Events) == 0:
		return "its history is damaged, so nothing says whether its parent may still undo it", nil
	}
	return g.checkAncestors(ctx, &run.Events[0])
}

// checkAncestors goes up for as long as each has completed, since only its own parent could then make it roll back.
func (g *Guard) checkAncestors(ctx context.Context, start *history.Event) (Objection, error) {
	for start.Instance != "" && !start.Flags.Has(history.Detached) {
		parent, err := g.ancestor(ctx, start.Instance)
		switch {
		case err != nil || parent == nil || parent.Status == storage.Terminated:
			return "", err
		case parent.State != nil && !parent.State.MayUndo(start):
			return "", nil
		case parent.State != nil && g.AllowsReleased && parent.State.HasReleased(start):
			return "", nil
		case parent.State == nil || parent.Status != storage.Complete:
			return Objection(fmt.Sprintf("its ancestor %q may still roll it back", parent.ID)), nil
		}
		start = parent.State.Start
	}
	return "", nil
}

// ancestor returns nil if there is no such instance.
func (g *Guard) ancestor(ctx context.Context, id string) (*instance.Run, error) {
	if run, ok := g.ancestors[id]; ok {
		return run, nil
	}
	run, err := instance.ReadCurrent(ctx, g.Store, id, nil)
	if run == nil {
		return nil, err
	}
	if g.ancestors == nil {
		g.ancestors = map[string]*instance.Run{}
	}
	g.ancestors[id] = run
	return run, nil
}
