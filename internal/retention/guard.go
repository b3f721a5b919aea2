// Package retention decides which instances may be discarded, and deletes those whose time is up. It must not know of
// workflow code or of codecs.
package retention

import (
	"context"
	"errors"
	"fmt"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// Objection is why an instance must be kept as it is.
type Objection string

// Unsettled passes by itself while a worker that has the workflow is running.
const Unsettled Objection = "no worker has finished with it yet"

// Guard judges instances. It remembers the ancestors that it has read, so it should be short-lived.
type Guard struct {
	Store     storage.Direct
	ancestors map[string]*ancestor
}

type ancestor struct {
	row   storage.Instance
	state *engine.State // nil if its history is damaged
}

// Settled reports whether an ended instance owes nothing to others, and has nothing left to record.
func Settled(row *storage.Instance) bool {
	return row.Owner == 0 && !row.Dirty && row.Gate == "" && row.InboxSeen == row.InboxSent
}

// Check returns no objection if discarding the instance's history cannot discard a rollback.
func (g *Guard) Check(ctx context.Context, row *storage.Instance) (Objection, error) {
	neverRan := row.Epoch == 0 && row.Owner == 0 && row.Seq == 1 && row.Parent == "" && row.InboxSent > row.InboxSeen
	switch {
	case !row.Status.Ended():
		return Objection(fmt.Sprintf("it is %s, and has not ended", row.Status)), nil
	case row.Rollback == storage.RollbackFailed:
		return "its rollback has failed, and has been neither retried nor skipped", nil
	case !Settled(row) && !neverRan:
		return Unsettled, nil
	case row.Parent == "":
		return "", nil
	}
	appends, err := g.Store.History(ctx, row.ID, 0, 1)
	if err != nil {
		return "", err
	}
	first, _ := history.Decode(nil, appends[0], nil) // its payloads do not matter
	if len(first) == 0 {
		return "its history is damaged, so nothing says whether its parent may still undo it", nil
	}
	return g.checkAncestors(ctx, &first[0])
}

// checkAncestors goes up for as long as each has completed, since only its own parent could then make it roll back.
func (g *Guard) checkAncestors(ctx context.Context, start *history.Event) (Objection, error) {
	for start.Instance != "" && !start.Flags.Has(history.Detached) {
		parent, err := g.ancestor(ctx, start.Instance)
		switch {
		case err != nil || parent == nil || parent.row.Status == storage.Terminated:
			return "", err
		case parent.state != nil && !parent.state.MayUndo(start):
			return "", nil
		case parent.state == nil || parent.row.Status != storage.Complete:
			return Objection(fmt.Sprintf("its ancestor %q may still roll it back", parent.row.ID)), nil
		}
		start = parent.state.Start
	}
	return "", nil
}

func (g *Guard) ancestor(ctx context.Context, id string) (*ancestor, error) {
	if a, ok := g.ancestors[id]; ok {
		return a, nil
	}
	rows, err := g.Store.Get(ctx, []string{id})
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	a := &ancestor{row: rows[0]}
	if a.state, err = Inspect(ctx, g.Store, &a.row); err != nil && !errors.Is(err, errUnreadable) {
		return nil, err
	}
	if g.ancestors == nil {
		g.ancestors = map[string]*ancestor{}
	}
	g.ancestors[id] = a
	return a, nil
}

var errUnreadable = errors.New("the history cannot be read")

// Inspect returns the state of an instance's run, without the payloads that a codec covers.
func Inspect(ctx context.Context, st storage.Direct, row *storage.Instance) (state *engine.State, err error) {
	appends, err := st.History(ctx, row.ID, row.RunStart, row.Seq)
	if err != nil {
		return nil, err
	}
	events, err := history.DecodeRun(appends, row.RunStart, nil)
	if err == nil || errors.Is(err, history.ErrSealed) {
		state, err = engine.Fold(events)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return state, nil
}
