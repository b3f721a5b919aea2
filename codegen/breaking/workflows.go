package breaking

import (
	"go/token"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/sagagen/saga/internal/lists"
)

// A comparison holds the two versions of a program, and what has been found between them.
type comparison struct {
	old, today *program
	ref        string

	findings []finding
	fitted   map[typePair]bool // the pairs of types that have been compared, or are being compared
	numbers  typeutil.Map      // of the types that have been met
	unknown  []string          // why stored types cannot be compared

	hasDroppedField bool // a type has given up a field, and declares that
}

// compareAll looks for a successor of everything that the old program could leave in a history.
func (c *comparison) compareAll() {
	for _, old := range c.old.workflows {
		successors := c.workflowSuccessors(old)
		if len(successors) == 0 && c.old.matches(old.home) {
			c.reportRemovedWorkflow(old)
		}
		for _, today := range successors {
			if c.old.matchesPartOf(old) || c.today.matchesPartOf(today) {
				c.compareWorkflows(old, today)
			}
		}
	}

	// Steps and events that no workflow here uses may serve the workflows of other modules.
	for _, old := range c.old.services {
		isUsed := slices.ContainsFunc(c.old.workflows, func(w *workflow) bool { return slices.Contains(w.services(), old) })
		if !isUsed && c.old.matches(old.home) {
			c.compareService(old, c.serviceSuccessors(old), old.Spec.Pos())
		}
	}
	for _, old := range c.old.events {
		isUsed := slices.ContainsFunc(c.old.workflows, func(w *workflow) bool { return slices.Contains(w.events, old) })
		if !isUsed && c.old.matches(old.home) {
			c.compareEvent(old, c.eventSuccessors(old), old.Pos)
		}
	}
}

func (p *program) matches(s *source) bool { return p.matched[s.PkgPath] != nil }

// matchesPartOf reports whether the patterns match a workflow's package, or one that has its steps, events or children.
func (p *program) matchesPartOf(w *workflow) bool {
	return p.matches(w.home) ||
		slices.ContainsFunc(w.services(), func(s *service) bool { return p.matches(s.home) }) ||
		slices.ContainsFunc(w.events, func(e *event) bool { return p.matches(e.home) }) ||
		slices.ContainsFunc(w.children, func(child *workflow) bool { return p.matches(child.home) })
}

// successors chooses, from today's declarations that answer to a durable name, those that follow an old one. Two packages may
// use one name for different things, so a declaration in the same package comes first. One in another package counts only
// if that package had no namesake before: the code was then moved or copied there.
func successors[T any](oldHome *source, namesakes, candidates []T, home func(T) *source) []T {
	if stayed := lists.Filter(candidates, func(d T) bool { return home(d).PkgPath == oldHome.PkgPath }); len(stayed) > 0 {
		return stayed
	}
	moved := lists.Filter(candidates, func(d T) bool {
		return !slices.ContainsFunc(namesakes, func(namesake T) bool {
			hasMovedToo := home(namesake).Name == home(d).Name && home(d).Name != oldHome.Name
			return home(namesake).PkgPath == home(d).PkgPath || hasMovedToo
		})
	})
	return prefer(moved, func(d T) bool { return home(d).Name == oldHome.Name })
}

func (c *comparison) workflowSuccessors(old *workflow) []*workflow {
	hasName := func(w *workflow) bool { return w.answersTo(old.Name) }
	return successors(old.home, lists.Filter(c.old.workflows, hasName), lists.Filter(c.today.workflows, hasName), func(w *workflow) *source { return w.home })
}

func (c *comparison) eventSuccessors(old *event) []*event {
	hasName := func(e *event) bool { return e.Name == old.Name }
	return successors(old.home, lists.Filter(c.old.events, hasName), lists.Filter(c.today.events, hasName), func(e *event) *source { return e.home })
}

func (c *comparison) serviceSuccessors(old *service) []*service {
	return successors(old.home, lists.Filter(c.old.services, old.sharesAName), lists.Filter(c.today.services, old.sharesAName), func(s *service) *source { return s.home })
}

func (c *comparison) reportRemovedWorkflow(old *workflow) {
	pos := old.Pos
	if renamed, ok := lists.Find(c.today.workflows, func(w *workflow) bool { return w.home.PkgPath == old.home.PkgPath && w.fn.Name() == old.fn.Name() }); ok {
		pos = renamed.Pos
	}
	c.report(pos, old.Name, "the workflow %s is gone, so its unfinished instances would never run again; restore it, or give its successor aliases=%[1]s", old.Name)
}

func (c *comparison) compareWorkflows(old, today *workflow) {
	input := site{what: "the input of " + old.Name, subject: old.Name + ".input", pos: today.fn.Pos()}
	switch {
	case old.input != nil && today.input != nil:
		c.fitVariable(input, old.input, today.input)
	case old.input != nil && !isEmptyStruct(old.input.Type()):
		c.misfit(input, "is no longer taken", "restore the parameter, if only as _")
	}
	c.fitResults("the output of "+old.Name, old.Name, old.output, today.output)
	c.compareStates(old, today)
	c.compareConcurrencyKeys(old, today)

	// A run that began unpinned stays so. And once the option is removed, no worker of the old version is likely to be kept, so
	// pinned runs will be moved to today's code.
	if old.Directive.Pinned && today.Directive.Pinned {
		c.comparePinnedServices(old)
	} else {
		c.compareCode(old, today)
	}
	if old.Directive.Pinned {
		c.compareNewsForPinnedRuns(old)
	}

	for _, e := range old.events {
		listed := lists.Filter(today.events, func(other *event) bool { return other.Name == e.Name })
		isAtHand := func(other *event) bool { return other.home.PkgPath == e.home.PkgPath || other.home == today.home }
		if len(listed) == 0 && slices.ContainsFunc(c.eventSuccessors(e), isAtHand) {
			c.report(today.Pos, old.Name+"."+e.Name,
				"the workflow %s no longer lists the event %s, which its unfinished instances may have been sent; keep it in events=", old.Name, e.Name)
			continue
		}
		c.compareEvent(e, listed, today.Pos)
	}

	for _, alias := range old.Directive.Aliases {
		usurper, ok := lists.Find(c.today.workflows, func(w *workflow) bool { return w.home == today.home && w.answersTo(alias) })
		if ok && usurper != today {
			c.reportReusedAlias(usurper.Pos, alias, "the workflow "+old.Name)
		}
	}
}

// compareCode compares what matters only if today's workflow takes over the old one's runs.
func (c *comparison) compareCode(old, today *workflow) {
	c.compareCases(old, today)

	for _, s := range old.services() {
		isRegistered := slices.ContainsFunc(today.services(), func(other *service) bool { return other.Prefix == s.Prefix || s.sharesAName(other) })
		isAtHand := func(other *service) bool { return other.home.PkgPath == s.home.PkgPath || other.home == today.home }
		if slices.Contains(old.takes, s) && !isRegistered && slices.ContainsFunc(c.serviceSuccessors(s), isAtHand) {
			c.report(today.fn.Pos(), old.Name+"."+s.Prefix.Steps(),
				"the workflow %s no longer takes %s, whose steps its unfinished instances may have to retry or undo; keep the parameter as _ %[2]s",
				old.Name, s.Prefix.Steps())
			continue
		}
		c.compareService(s, today.services(), today.fn.Pos())
	}
	c.fitBodies("the workflow "+old.Name, old.Name, sideEffect, c.old.bodies.of(old.fn), c.today.bodies.of(today.fn))
}

// compareEvent compares an event with those that have its name today. If there are none, it reports that at today's type of
// the same Go name, or else at pos.
func (c *comparison) compareEvent(old *event, todays []*event, pos token.Pos) {
	for _, today := range todays {
		at := site{what: "the event " + old.Name, subject: old.Name, pos: today.obj.Pos(), oldPos: old.obj.Pos()}
		c.fitWhole(at, old.obj.Type(), today.obj.Type())
		c.compareReplies(old, today)
		c.compareEventKeys(old, today)
	}
	if len(todays) > 0 {
		return
	}
	if renamed, ok := lists.Find(c.today.events, func(e *event) bool { return e.home.PkgPath == old.home.PkgPath && e.obj.Name() == old.obj.Name() }); ok {
		pos = renamed.Pos
	}
	c.report(pos, old.Name, "the event %s is gone, and unfinished instances may have been sent it or wait for it; restore it, or give its successor name=%[1]s", old.Name)
}

// reportReusedAlias is for a former name that now means something else. Merely removing an alias harms no instance that
// began at the ref, and stops an older one. This hands the older one to the wrong code.
func (c *comparison) reportReusedAlias(pos token.Pos, alias, former string) {
	c.report(pos, alias, "%s was an alias of %s, so older histories that have this name would now reach other code; choose another name", alias, former)
}
