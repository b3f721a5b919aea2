package suite

import (
	"fmt"
	"slices"
)

// This file is the model: the rules of rollback, stated over a program's tree and what its code saw. It reads no history.

// enclosing returns the nearest node above n that is of one of the kinds, or nil.
func (n *node) enclosing(kinds ...construct) *node {
	for n = n.parent; n != nil && !slices.Contains(kinds, n.kind); {
		n = n.parent
	}
	return n
}

func (n *node) contains(inner *node) bool {
	for inner != nil && inner != n {
		inner = inner.parent
	}
	return inner == n
}

// eligible reports whether n is a started step with a rollback, or a started child.
func (n *node) eligible() bool {
	return n.began > 0 && (n.undoable || n.kind == aWorkflow && n.parent != nil)
}

// commits reports whether the commit c forgets the rollback of n: n has ended, is inside c's scope, and was started by
// c's coroutine or by descendants of it that have finished.
func commits(c, n *node) bool {
	before := func(moment int) bool { return moment > 0 && moment < c.began }
	if c.kind != aCommit || !before(n.returned) || c.enclosing(aWorkflow) != n.enclosing(aWorkflow) || !c.enclosing(aScope, aWorkflow).contains(n) {
		return false
	}
	for co := n.enclosing(aBranch, aWorkflow); co != c.enclosing(aBranch, aWorkflow); co = co.enclosing(aBranch, aWorkflow) {
		if co.kind == aWorkflow || !before(co.returned) {
			return false
		}
	}
	return true
}

// undoer returns the scope or the workflow whose rollback has n, or nil if n must not be undone.
func (p *program) undoer(n *node) *node {
	if !n.eligible() {
		return nil
	}
	owner := n.enclosing(aScope, aWorkflow)
	for owner.kind == aScope && owner.bodyErr == 0 {
		owner = owner.enclosing(aScope, aWorkflow)
	}
	// A commit outside a scope that failed comes too late for what is inside.
	if slices.ContainsFunc(p.nodes, func(c *node) bool { return owner.contains(c) && commits(c, n) }) {
		return nil
	}
	if owner.bodyErr > 0 || owner == p.root && p.cancelled > 0 || p.undoer(owner) != nil {
		return owner
	}
	return nil
}

// failedAt returns the first moment at which a scope or a workflow had a reason to roll back.
func (p *program) failedAt(owner *node) int {
	switch {
	case owner.bodyErr > 0:
		return owner.bodyErr
	case owner == p.root:
		return p.cancelled
	}
	return p.failedAt(p.undoer(owner))
}

// undos returns the runs of rollbacks at or under n. Unless all is set, it leaves out those that a child began by itself.
func (p *program) undos(n *node, all bool) []span {
	spans := slices.Clone(n.undone)
	for _, inner := range p.nodes {
		if inner.enclosing(aWorkflow) == n && (all || n.bodyErr == 0 && p.undoer(inner) == n) {
			spans = append(spans, p.undos(inner, all)...)
		}
	}
	return spans
}

// follows reports whether later must be undone before n, when one rollback has both.
func follows(later, n *node) bool {
	if n.enclosing(aWorkflow).parallel {
		return n.returned > 0 && later.began > n.returned
	}
	return later.began > n.began
}

// violations returns every way in which what happened departs from the rules.
func (p *program) violations() (found []string) {
	complain := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	rollbacks := map[*node][]*node{}
	for _, n := range p.nodes {
		owner := p.undoer(n)
		if owner != nil {
			rollbacks[owner] = append(rollbacks[owner], n)
		}
		switch {
		case n.kind != aStep:
		case len(n.ran) > 1 || len(n.ran) == 1 && n.began == 0:
			complain("%s ran %d times", n.id, len(n.ran))
		case owner == nil && len(n.undone) > 0:
			complain("%s was undone and should stand", n.id)
		case owner == nil:
		case len(n.undone) == 0:
			complain("%s was never undone", n.id)
		case len(n.undone) > 1:
			complain("%s was undone more than once", n.id)
		case n.undone[0].from < p.failedAt(owner):
			complain("%s was undone before anything had failed", n.id)
		case n.undone[0].to > p.root.returned:
			complain("%s was undone after the instance had ended", n.id)
		case len(n.ran) == 1 && n.undone[0].from < n.ran[0].to:
			complain("%s was overtaken by its rollback", n.id)
		case n.gotOutput != n.hasOutput:
			complain("the rollback of %s did not get the step's output", n.id)
		}
	}
	for owner, members := range rollbacks {
		p.checkOrder(owner, members, complain)
	}
	slices.Sort(found)
	return found
}

func (p *program) checkOrder(owner *node, members []*node, complain func(string, ...any)) {
	endsAfter := func(n *node, moment int) bool {
		return slices.ContainsFunc(p.undos(n, true), func(s span) bool { return s.to > moment })
	}
	// A workflow's rollback also takes over from the scopes that it cut short, so its members are then not all known.
	whole := !slices.ContainsFunc(p.nodes, func(s *node) bool {
		return s.kind == aScope && s.bodyErr > 0 && s.returned == 0 && s.enclosing(aWorkflow) == owner
	})
	for _, n := range members {
		if owner.kind == aScope && owner.returned > 0 && endsAfter(n, owner.returned) {
			complain("the scope %s returned before %s was undone", owner.id, n.id)
		}
		for _, other := range members {
			if follows(other, n) && slices.ContainsFunc(p.undos(n, false), func(s span) bool { return endsAfter(other, s.from) }) {
				complain("%s was undone out of order, before %s", n.id, other.id)
			}
			sameWait := !slices.ContainsFunc(members, func(m *node) bool { return follows(m, n) != follows(m, other) })
			if whole && (owner.kind == aWorkflow || owner.returned > 0) && n.enclosing(aWorkflow).parallel && sameWait &&
				len(n.undone) == 1 && len(other.undone) == 1 && n.undone[0].at.After(other.undone[0].at) {
				complain("%s was not undone side by side with %s", n.id, other.id)
			}
		}
	}
}
