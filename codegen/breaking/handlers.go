package breaking

import (
	"cmp"
	"fmt"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/shape"
)

// sharesAName reports whether another service answers to the durable name of one of this one's handlers.
func (s *service) sharesAName(other *service) bool {
	return slices.ContainsFunc(s.handlers, func(h *handler) bool { return len(answering(h.Name, h.isRollback(), []*service{other})) > 0 })
}

// answering returns the steps, or the rollbacks, that answer to a durable name.
func answering(name string, rollbacks bool, services []*service) []*handler {
	all := lists.FlatMap(services, func(s *service) []*handler { return s.handlers })
	return lists.Filter(all, func(h *handler) bool { return h.isRollback() == rollbacks && h.answersTo(name) })
}

// compareService finds each old handler among today's services as a worker would. pos is for a handler that has left no
// trace in today's source.
func (c *comparison) compareService(old *service, todays []*service, pos token.Pos) {
	for _, h := range old.handlers {
		candidates := answering(h.Name, h.isRollback(), todays)
		if len(candidates) == 0 {
			c.reportRemovedHandler(h, todays, pos)
			continue
		}
		// A method that undoes several steps is a handler for each. A worker that finds none for the step takes the first.
		today := prefer(candidates, func(other *handler) bool { return other.undoes(h.undone()) })[0]
		if h.isRollback() {
			c.compareRollbacks(h, today)
		} else {
			c.compareSteps(h.String(), h, today)
		}
		c.compareHandlerBodies(h, today)
		c.compareQueues(old, today.service)

		for _, alias := range h.Aliases {
			if usurpers := answering(alias, h.isRollback(), todays); len(usurpers) > 0 && usurpers[0].fn != today.fn {
				c.reportReusedAlias(usurpers[0].Pos, alias, h.String())
			}
		}
	}
}

func (c *comparison) reportRemovedHandler(old *handler, todays []*service, pos token.Pos) {
	sameType := lists.Filter(c.today.services, func(s *service) bool { return s.typ.String() == old.service.typ.String() })
	for _, s := range slices.Concat(sameType, todays) {
		if renamed, ok := lists.Find(s.handlers, func(h *handler) bool { return h.Method == old.Method && h.isRollback() == old.isRollback() }); ok {
			pos = renamed.Pos
			break
		}
		if slices.Contains(sameType, s) && s.home.isEditable() {
			pos = s.Spec.Pos()
		}
	}
	need := "may have called it"
	if old.isRollback() {
		need = "may need it to undo " + old.undone()
	}
	c.report(pos, old.Name, "%s is gone, and unfinished instances %s; restore it, or give its successor aliases=%s", old, need, old.Name)
}

// compareSteps fits what an old step stored to the parameters and the result of today's. reader is the handler that is
// given them.
func (c *comparison) compareSteps(reader string, old, today *handler) {
	oldParams, params := parameters(old.fn), parameters(today.fn)
	present := today.params
	present.DroppedByWriter = old.params.Dropped
	present.SameType = func(i, j int) bool { return types.Identical(params[i].Type(), params[j].Type()) }
	places, err := present.Place(old.params.Names, func(int) bool { return false })
	if err != nil {
		c.report(today.fn.Pos(), old.Name+".parameters", "the parameters of %s: %v", reader, err)
	}
	for i, place := range places {
		if place != shape.Discarded {
			name := cmp.Or(old.params.Names[i], fmt.Sprint(i+1))
			c.fitVariable(site{what: "the parameter " + name + " of " + old.Name, subject: old.Name + "." + name}, oldParams[i], params[place])
		}
	}
	c.fitResults("the result of "+old.Name, old.Name, result(old.fn), result(today.fn))
}

// fitResults compares two results, of which either may be nil. A result that was not stored reads as zero, and one that is
// no longer wanted is not read.
func (c *comparison) fitResults(what, owner string, old, today *types.Var) {
	if old != nil && today != nil {
		c.fitVariable(site{what: what, subject: owner + ".result"}, old, today)
	}
}

// compareRollbacks looks at a rollback that has changed its step. A rollback is given what its step stored, so one that has
// kept its step fits if the step does.
func (c *comparison) compareRollbacks(old, today *handler) {
	switch {
	case today.undoes(old.undone()):
	case old.event != nil && today.event != nil && old.event.obj.Name() == today.event.obj.Name():
		// The event has lost its durable name, which is reported for the event.
	case old.step != nil && today.step != nil && hasSameParameters(old.step, today.step):
		c.compareSteps(old.String(), old.step, today.step)
	default:
		c.report(today.Pos, old.Name, "%s now undoes %s%s, but unfinished instances would give it what %s%s stored; keep it as the rollback of %[4]s, and give the new one another name",
			old, today.undone(), spellParameters(today), old.undone(), spellParameters(old))
	}
}

// hasSameParameters reports whether one step's parameters stand for another's. Between two versions of one step, a new name
// at an old position is a renaming. Between two steps, it is another value.
func hasSameParameters(old, today *handler) bool {
	return !slices.ContainsFunc(old.params.Names, func(name string) bool {
		return !slices.Contains(today.params.Names, name) && !slices.Contains(today.params.Dropped, name)
	})
}

func spellParameters(rollback *handler) string {
	if rollback.step == nil {
		return ""
	}
	return "(" + strings.Join(rollback.step.params.Names, ", ") + ")"
}

// compareHandlerBodies fits the values that a handler's body has stored to those that today's reads. A service may have
// several implementations, such as a fake. Each is compared with itself or, if it is gone, with those that are new.
func (c *comparison) compareHandlerBodies(old, today *handler) {
	oldOwners, owners := c.old.bodies.implementers(old.service), c.today.bodies.implementers(today.service)
	for _, oldName := range slices.Sorted(maps.Keys(oldOwners)) {
		for _, name := range slices.Sorted(maps.Keys(owners)) {
			isReplacement := owners[oldName] == nil && oldOwners[name] == nil
			if name == oldName || isReplacement {
				c.compareImplementations(old, oldOwners[oldName], c.today.bodies.ofHandler(owners[name], today))
			}
		}
	}
}

func (c *comparison) compareImplementations(old *handler, oldOwner *types.Named, after []use) {
	before := c.old.bodies.ofHandler(oldOwner, old)
	c.fitBodies(old.String(), old.Name, checkpoint, before, after)
	c.fitBodies(old.String(), old.Name, onceResult, before, after)
	if old.isRollback() && old.step != nil {
		// Undo in a rollback reads what Once has stored in its step.
		c.fitUses(old.step.String(), old.step.Name, onceResult, c.old.bodies.ofHandler(oldOwner, old.step), undoCalls(before), undoCalls(after))
	}
}

func undoCalls(uses []use) []use {
	return lists.Filter(uses, func(u use) bool { return u.kind == undoneResult })
}
