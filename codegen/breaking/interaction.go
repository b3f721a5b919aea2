package breaking

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/sagagen/saga/annotations"
	"github.com/sagagen/saga/codegen/internal/jsonform"
	"github.com/sagagen/saga/codegen/internal/load"
	"github.com/sagagen/saga/codegen/internal/model"
	"github.com/sagagen/saga/codegen/internal/typed"
	"github.com/sagagen/saga/internal/lists"
)

// optionType returns the type that reply= or state= names in a file of home. It returns nil if the option was not given,
// or, with a failure, if there is no such type.
func (p *program) optionType(home *source, file *ast.File, pos token.Pos, spelled annotations.Type) types.Type {
	if spelled == "" {
		return nil
	}
	t, err := load.ResolveType(spelled, func(qualifier, name string) (*types.TypeName, error) {
		scopes := lists.Map(p.homes(home, file, qualifier), func(s *source) *types.Scope { return p.check(s).Scope() })
		for _, scope := range append(scopes, types.Universe) {
			if obj, ok := scope.Lookup(name).(*types.TypeName); ok {
				return obj, nil
			}
		}
		return nil, fmt.Errorf("there is no type %s", name)
	})
	if err != nil {
		p.failAt(pos, "the type %s cannot be found: %v", spelled, err)
	}
	return t
}

// compareReplies compares what two versions of an event answer with. A call is recorded otherwise than a plain event, so
// neither can become the other.
func (c *comparison) compareReplies(old, today *event) {
	subject := old.Name + ".reply"
	switch {
	case old.reply != nil && today.reply != nil:
		c.fitWhole(site{what: "the reply to " + old.Name, subject: subject, pos: today.Pos, oldPos: old.Pos}, old.reply, today.reply)
	case old.reply != nil:
		c.report(today.Pos, subject, "the event %s has lost reply=, so its unread calls would be rejected, and instances that have answered one would be stuck; "+
			"restore reply=%s, and declare another event", old.Name, old.Directive.Reply)
	case today.reply != nil:
		c.report(today.Pos, subject, "the event %s has gained reply=, so instances that have taken it as a plain event would be stuck; "+
			"remove that, and declare another event for the call", old.Name)
	}
}

func (c *comparison) compareStates(old, today *workflow) {
	if old.state != nil && today.state != nil {
		c.fitWhole(site{what: "the state of " + old.Name, subject: old.Name + ".state", pos: today.Pos, oldPos: old.Pos}, old.state, today.state)
	}
}

// A key is what key= names in a payload.
type key struct {
	name    string     // empty if there is none
	payload types.Type // nil for a workflow with no input
}

// holder returns the struct that has the key as a field, or nil if the payload is itself the key.
func (k key) holder() types.Type {
	if k.payload == nil {
		return nil
	}
	if t := jsonform.FormOfWhole(k.payload).Type; structureOf(t) == object {
		return t
	}
	return nil
}

// field returns the key's field, or nil if JSON does not store it as a field.
func (k key) field() *jsonform.Field {
	holder := k.holder()
	if holder == nil {
		return nil
	}
	_, index, _ := types.LookupFieldOrMethod(holder, true, nil, k.name)
	if f, ok := lists.Find(recordOf(holder).fields, func(f jsonform.Field) bool { return slices.Equal(f.Index, index) }); ok {
		return &f
	}
	return nil
}

// keyChange says how today's key differs from the old one. It returns "" if a stored payload has the same key under both,
// as it does when the field was only renamed.
func keyChange(old, today key) string {
	switch {
	case old.name == "" && today.name == "":
		return ""
	case old.name == "":
		return "has gained key=" + today.name
	case today.name == "":
		return "has lost key=" + old.name
	case old.holder() == nil && today.holder() == nil:
		return ""
	}
	isSame := old.name == today.name
	if stored, read := old.field(), today.field(); stored != nil && read != nil {
		// A field that nothing takes any more is reported as lost, which says enough.
		if heir, dropped := recordOf(today.holder()).fieldFor(stored.Name); heir != nil || dropped {
			isSame = !dropped && heir.Name == read.Name
		}
	}
	if isSame {
		return ""
	}
	return "has key=" + today.name + ", which does not read the stored values of key=" + old.name
}

func (c *comparison) compareEventKeys(old, today *event) {
	if change := keyChange(old.key(), today.key()); change != "" {
		c.report(today.Pos, old.Name+".key", "the event %s %s, so the waits of unfinished instances could take the wrong event or none; "+
			"undo that, and declare another event", old.Name, change)
	}
}

func (c *comparison) compareConcurrencyKeys(old, today *workflow) {
	if change := keyChange(old.key(), today.key()); change != "" {
		c.report(today.Pos, old.Name+".key", "the workflow %s %s, and its unfinished instances keep the keys that they began with, so new ones could run beside them; "+
			"undo that, or let them end first", old.Name, change)
	}
}

func (e *event) key() key { return key{e.Directive.Key, e.obj.Type()} }

func (w *workflow) key() key {
	if w.input == nil {
		return key{name: w.Directive.Key}
	}
	return key{w.Directive.Key, w.input.Type()}
}

// compareCases reports a kind of case that none of a workflow's selects has any more. A Select is one call in a history
// whatever its cases are, so only the case that a run has taken must stay.
func (c *comparison) compareCases(old, today *workflow) {
	const remedy = "keep the case for them, behind runtime.Patched"
	before, after := c.old.bodies.reached(old.fn), c.today.bodies.reached(today.fn)
	for _, e := range old.events {
		// An event that is no longer listed is reported as that.
		successor, isListed := lists.Find(today.events, func(other *event) bool { return other.Name == e.Name })
		if isListed && c.old.bodies.hasCase(before, e) && !c.today.bodies.hasCase(after, successor) {
			c.report(today.fn.Pos(), old.Name+"."+e.Prefix.On(), "the workflow %s no longer has a case for %s, so instances in which a Select has taken that event would be stuck; %s",
				old.Name, e.Name, remedy)
		}
	}
	isAfter := func(fn *types.Func) bool { return typed.Qualified(fn) == model.RuntimePath+".After" }
	if slices.ContainsFunc(before, isAfter) && !slices.ContainsFunc(after, isAfter) {
		c.report(today.fn.Pos(), old.Name+".After", "the workflow %s no longer has a runtime.After case, so instances in which a Select has timed out would be stuck; %s", old.Name, remedy)
	}
}

// hasCase reports whether one of the functions makes a case for an event.
func (b *bodies) hasCase(functions []*types.Func, e *event) bool {
	return slices.ContainsFunc(functions, func(fn *types.Func) bool { return slices.Contains(b.undeclared[fn], e.Prefix.On()) })
}
