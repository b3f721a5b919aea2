package sim

import (
	"context"
	"slices"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// Rare situations around races and state.
const (
	loserUndone    = "a race that undoes a loser's completed step"
	winnerCommits  = "a race whose winner has committed a step"
	stateCarried   = "a state that goes on to the next run"
	labelsReplaced = "a filter that finds an instance by its latest metadata alone"
)

// stateKey is the key under which the state is published.
const stateKey = "saga.state"

// checkShown requires that the state and the metadata only go forward, and come from no call or branch that has failed.
func (g *ledger) checkShown(r *run, latest *state, value []byte) {
	s := decode[state](g, value)
	if s.before(latest.stage) {
		g.violate("state", "%s shows %+v after %+v", r.life.id, s, *latest)
	}
	if *latest = s; s.Run < len(r.life.runs)-1 {
		return // it is carried over, and its scopes are an earlier run's
	}
	for _, in := range s.Within {
		if slices.Contains(r.dropped, in) {
			g.violate("state", "%s shows what it has published in %s, which has failed", r.life.id, in)
		}
		r.shown = append(r.shown, in)
	}
}

// checkDropped requires that nothing was ever shown of a call that has failed, or of a branch that has lost.
func (g *ledger) checkDropped(r *run, s scope) {
	if r.dropped = append(r.dropped, s); slices.Contains(r.shown, s) {
		g.violate("state", "%s has shown what it published in %s, which has failed", r.life.id, s)
	}
}

// checkState judges the state, the metadata and the labels that a write has left.
func (g *ledger) checkState(l *life) {
	r := l.run()
	if r.state.stage != r.metadata.stage {
		g.violate("state", "%s has the state %+v, and the metadata %+v, which it has set together", l.id, r.state, r.metadata)
	}
	if n := len(l.runs); n > 1 && r.state.before(l.runs[n-2].state.stage) {
		g.violate("state", "%s has lost its state as it continued", l.id)
	} else if n > 1 {
		g.reachIf(r.state.Serial > 0 && r.state.Run < n-1, stateCarried)
	}
	for _, r := range l.runs {
		if r.state.before(r.promised) {
			g.violate("state", "%s has stored a reply without the state %+v that its call has published", l.id, r.promised)
		}
		for _, o := range r.ops {
			if o.owesAnswer() && slices.Contains(r.shown, callScope(o.took.letter.Number)) {
				g.violate("state", "%s has not been answered, and what it has published shows", o)
			}
		}
	}
}

// auditState compares the state that a user reads, and what a filter finds, with the history.
func (g *ledger) auditState(l *life, told *runtime.Instance) {
	var read state
	if g.must(told.ReadState(&read)); read.stage != l.run().state.stage {
		g.violate("state", "%s is described with the state %+v, and has %+v", l.id, read, l.run().state)
	}
	if len(l.labels) == 0 {
		return
	}
	admin, latest := runtime.NewAdmin((*store.Store)(hub.NewLocalHandle(g.store))), l.run().label
	for _, value := range l.labels[max(0, len(l.labels)-3):] {
		page, err := admin.List(context.Background(), runtime.Filter{Metadata: map[string]string{metadataKey: value}}, "", 100)
		g.must(err)
		isFound := slices.ContainsFunc(page.Instances, func(s runtime.Summary) bool { return s.ID == l.id })
		if g.reachIf(value != latest, labelsReplaced); isFound != (value == latest) || told.Metadata[metadataKey] != latest {
			g.violate("state", "%s has the metadata %s, and is described with %s; a filter for %s finds it: %t", l.id, latest, told.Metadata, value, isFound)
		}
	}
}

// checkFinish requires, as a race returns, that all but its winner are undone, whatever they have committed.
func (g *ledger) checkFinish(r *run, e *history.Event) {
	if e.Payload[0] != '{' {
		return // it is some other side effect
	}
	f := decode[finish](g, e.Payload)
	for _, branch := range f.Branches {
		if branch != f.Winner {
			g.checkDropped(r, branch)
		}
		for _, o := range r.ops {
			switch {
			case !o.undoable() || !slices.Contains(o.scopes, branch):
			case branch != f.Winner:
				if g.reachIf(o.result == history.StepCompleted && f.Winner != "", loserUndone); o.undo != undoDone && o.undo != undoSkipped {
					g.violate("kept or undone", "%s is in %s, which has not won, and is not undone as the race returns", o, branch)
				}
			case o.plan != nil && o.plan.undoes == branch:
				g.violate("kept or undone", "%s has won its race, and is undone", o)
			case f.Commits && slices.IndexFunc(o.scopes, scope.isBranch) == len(o.scopes)-1: // an outer race would put the commit off
				if g.reached[winnerCommits]++; !o.committed {
					g.violate("kept or undone", "%s has won its race, and its commit has had no effect", o)
				}
			}
		}
	}
}
