package breaking

import (
	"fmt"
	"go/types"
	"slices"
	"strings"

	"github.com/sagagen/saga/codegen/internal/jsonform"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/shape"
)

// A record is a struct's stored fields, with what its saga tags declare.
type record struct {
	fields  []jsonform.Field
	was     map[string]string // the present JSON name for each former one
	dropped []string
}

// recordOf takes a tag that does not parse to declare nothing. The generator reports it.
func recordOf(t types.Type) record {
	object := jsonform.ObjectOf(t)
	r := record{fields: object.Stored, was: map[string]string{}}
	for i, f := range object.Declaring() {
		declared, _ := shape.ParseTag(f.Tag.Get("saga"))
		r.dropped = append(r.dropped, declared.Dropped...)
		for _, former := range declared.Was {
			if i < len(object.Stored) {
				r.was[former] = f.Name
			}
		}
	}
	return r
}

// fieldFor returns the field that takes a stored key, or nil and whether the key was dropped. As at run time, a name that is
// spelt exactly alike comes first, and then case is ignored.
func (r record) fieldFor(key string) (field *jsonform.Field, dropped bool) {
	exactly := func(name string) bool { return name == key }
	loosely := func(name string) bool { return strings.EqualFold(name, key) }
	for _, isKey := range []func(string) bool{exactly, loosely} {
		if f, ok := lists.Find(r.fields, func(f jsonform.Field) bool { return isKey(f.Name) }); ok {
			return &f, false
		}
		for _, f := range r.fields {
			for former, present := range r.was {
				if present == f.Name && isKey(former) {
					return &f, false
				}
			}
		}
		if slices.ContainsFunc(r.dropped, isKey) {
			return nil, true
		}
	}
	return nil, false
}

// selected returns the stored field that Go code reaches by a selector, or nil.
func (r record) selected(selector string) *jsonform.Field {
	if f, ok := lists.Find(r.fields, func(f jsonform.Field) bool { return f.Selector() == selector }); ok {
		return &f
	}
	return nil
}

// member returns the site of an old struct's field.
func (at site) member(owner types.Type, name string, field *types.Var) site {
	if named, ok := types.Unalias(owner).(*types.Named); ok {
		at.subject = named.Obj().Name()
	}
	at.subject += "." + field.Name()
	at.path = strings.TrimPrefix(at.path+"."+name, ".")
	at.oldPos = field.Pos()
	return at
}

// declaredBy moves a site to one of today's declarations, unless that is in a dependency.
func (c *comparison) declaredBy(at site, obj types.Object) site {
	if at.typePos = obj.Pos(); c.today.isEditable(obj) {
		at.pos = obj.Pos()
	}
	return at
}

// enter moves a site to the declaration of today's type, and reports whether the user can change that.
func (c *comparison) enter(at site, today types.Type) (_ site, editable bool) {
	if named, ok := types.Unalias(today).(*types.Named); ok {
		return c.declaredBy(at, named.Obj()), c.today.isEditable(named.Obj())
	}
	return at, true
}

func fieldForm(owner jsonform.Form, f jsonform.Field) jsonform.Form {
	return jsonform.FormOf(f.Var.Type(), owner.Addressable || f.BehindPointer())
}

func (c *comparison) fitStructs(at site, old, today jsonform.Form) {
	if !c.isFirstVisit(old, today, "") {
		return
	}
	at, editable := c.enter(at, today.Type)
	before, after := recordOf(old.Type), recordOf(today.Type)
	for _, stored := range before.fields {
		at := at.member(old.Type, stored.Name, stored.Var)
		field, dropped := after.fieldFor(stored.Name)
		if dropped {
			c.hasDroppedField = true
			continue
		}
		if field == nil {
			c.reportLostField(at, stored, after, editable)
			continue
		}
		at = c.declaredBy(at, field.Var)
		if problem, remedy := misplaced(stored, *field, before, after); problem != "" {
			c.misfit(at, problem, remedy)
			continue
		}
		c.fit(at, fieldForm(old, stored), fieldForm(today, *field))
	}

	// Merely removing was= harms nothing that the old code wrote, and stops an instance with an older value. Giving the name
	// to another field hands that value to the wrong one.
	for former, present := range before.was {
		usurper, _ := after.fieldFor(former)
		heir, _ := after.fieldFor(present)
		if usurper != nil && (heir == nil || heir.Var != usurper.Var) {
			c.misfit(c.declaredBy(at.member(old.Type, former, usurper.Var), usurper.Var),
				fmt.Sprintf("was the former name of %s, so older values would now fill the wrong field", present), "choose another JSON name")
		}
	}
}

func (c *comparison) reportLostField(at site, stored jsonform.Field, after record, editable bool) {
	if !c.isKnown(at, stored.Var.Type(), stored.Var.Type()) {
		return // if it is embedded, its own fields were stored in its place
	}
	retagged := after.selected(stored.Selector())
	switch {
	case !editable:
		c.misfit(at, "is gone from a dependency's type", "keep the version that has it, or store a type of your own with the same JSON names")
	case retagged != nil:
		c.misfit(c.declaredBy(at, retagged.Var), fmt.Sprintf("now has the JSON name %s, so its stored values would be lost", retagged.Name),
			fmt.Sprintf("add `saga:\"was=%s\"` to its tag", stored.Name))
	default:
		c.misfit(at, "is gone, so its stored values would be lost",
			fmt.Sprintf("tag the field that replaces it `saga:\"was=%s\"`, or give it up with the field _ struct{} `saga:\"dropped=%[1]s\"`", stored.Name))
	}
}

// misplaced says why the field that takes a stored field's key should not have it, apart from its type.
func misplaced(stored, field jsonform.Field, before, after record) (problem, remedy string) {
	// The key has gone to another Go field, while the field that wrote it or the one that reads it exists in both versions.
	_, isDeclared := after.was[stored.Name]
	hasChangedHands := field.Selector() != stored.Selector() && !isDeclared &&
		(after.selected(stored.Selector()) != nil || before.selected(field.Selector()) != nil)
	if hasChangedHands {
		return fmt.Sprintf("was stored from the field %s, and would now fill the field %s", stored.Selector(), field.Selector()),
			fmt.Sprintf("give %s its JSON name back, or a new one with `saga:\"was=%s\"`", stored.Selector(), stored.Name)
	}
	rival, isShared := lists.Find(before.fields, func(other jsonform.Field) bool {
		taker, _ := after.fieldFor(other.Name)
		return other.Name != stored.Name && taker != nil && taker.Var == field.Var
	})
	switch {
	case isShared && field.Name != stored.Name:
		return fmt.Sprintf("would fill the field %s, which also takes the stored %s", field.Selector(), rival.Name),
			fmt.Sprintf("keep a field for each, or give one up with `saga:\"dropped=%s\"`", stored.Name)
	case field.Quoted && !stored.Quoted:
		return "has gained the JSON option string", "remove it, and add a field for the new form"
	case stored.Quoted && !field.Quoted:
		return "has lost the JSON option string", "restore it, and add a field for the new form"
	}
	return "", ""
}

// fitStructToMap compares each field of a struct with the values of the map that has replaced it.
func (c *comparison) fitStructToMap(at site, old, today jsonform.Form) {
	if !c.isFirstVisit(old, today, "") {
		return
	}
	if key, _ := jsonform.FormOfKey(today.Type.Underlying().(*types.Map).Key()); kindRead(key) != str {
		c.changedType(at, old.Type, today.Type, "whose keys cannot be the names of fields")
		return
	}
	for _, stored := range jsonform.ObjectOf(old.Type).Stored {
		at, element := at.member(old.Type, stored.Name, stored.Var), elementOf(today)
		if stored.Quoted && !takesAnything(element.Type) {
			c.misfit(at, "was stored with the JSON option string, which a map does not have", restoreType)
			continue
		}
		c.fit(at, fieldForm(old, stored), element)
	}
}
