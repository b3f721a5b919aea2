package breaking

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/sagagen/saga/codegen/internal/dataloss"
	"github.com/sagagen/saga/codegen/internal/jsonform"
)

const restoreType = "restore its type, and add a field or a parameter for the new one"

// A site is a place in a stored value.
type site struct {
	what    string    // the whole value, as in "the input of Pay"
	path    string    // the way from there, as in "Lines[i].Cents"
	subject string    // what a waiver calls it
	pos     token.Pos // the nearest declaration in today's source that the user can change
	oldPos  token.Pos // the declaration of the old type
	typePos token.Pos // the declaration of today's type
}

func (at site) element() site {
	at.path += "[i]"
	return at
}

// A typePair is an old type and today's, by their numbers.
type typePair struct {
	old, today  int
	addressable bool
	subject     string // empty for the fields of a struct, whose findings are the same wherever the struct is stored
}

// numberOf numbers types, so that identical ones are the same key of a map.
func (c *comparison) numberOf(t types.Type) int {
	if c.numbers.At(t) == nil {
		c.numbers.Set(t, c.numbers.Len())
	}
	return c.numbers.At(t).(int)
}

// isFirstVisit keeps a recursive type from being followed for ever, and a shared one from being reported at every use.
func (c *comparison) isFirstVisit(old, today jsonform.Form, subject string) bool {
	pair := typePair{c.numberOf(old.Type), c.numberOf(today.Type), old.Addressable, subject}
	first := !c.fitted[pair]
	c.fitted[pair] = true
	return first
}

func (c *comparison) misfit(at site, problem, remedy string) {
	what := at.what
	if at.path != "" {
		what = at.path + " in " + what
	}
	// A field's problem is the same on every way that leads to it.
	isRepeat := slices.ContainsFunc(c.findings, func(f finding) bool {
		return f.pos == at.pos && f.subject == at.subject && strings.HasSuffix(f.message, problem+"; "+remedy)
	})
	if !isRepeat {
		c.report(at.pos, at.subject, "%s %s; %s", what, problem, remedy)
	}
}

func (c *comparison) changedType(at site, old, today types.Type, consequence string) {
	before, after := spell(old), spell(today)
	if before == after {
		before, after = before+" ("+spell(old.Underlying())+")", after+" ("+spell(today.Underlying())+")"
	}
	c.misfit(at, fmt.Sprintf("was %s and is now %s, %s", before, after, consequence), restoreType)
}

// spell writes a type with the names of its packages, and not their paths.
func spell(t types.Type) string { return types.TypeString(t, (*types.Package).Name) }

// fitVariable compares two versions of a parameter or a result.
func (c *comparison) fitVariable(at site, old, today *types.Var) {
	at.pos, at.oldPos = today.Pos(), old.Pos()
	c.fitWhole(at, old.Type(), today.Type())
}

// fitWhole reports each way in which today's type could misread a value that was stored as the old one.
func (c *comparison) fitWhole(at site, old, today types.Type) {
	at.typePos = at.pos
	written, read := jsonform.FormOfWhole(old), jsonform.FormOfWhole(today)
	if dataloss.UsesProtoJSON(written.Type) || dataloss.UsesProtoJSON(read.Type) {
		c.fitMessages(at, written, read)
		return
	}
	c.fit(at, written, read)
}

// isKnown reports whether both types compile. If one does not, the comparison ends in an error.
func (c *comparison) isKnown(at site, old, today types.Type) bool {
	switch {
	case isInvalid(old):
		c.unknown = append(c.unknown, fmt.Sprintf("at %s: %s", c.ref, c.old.whyInvalid(at.oldPos)))
	case isInvalid(today):
		c.unknown = append(c.unknown, c.today.whyInvalid(at.typePos))
	default:
		return true
	}
	return false
}

func (c *comparison) fit(at site, old, today jsonform.Form) {
	if !c.isKnown(at, old.Type, today.Type) || takesAnything(today.Type) {
		return
	}
	if _, isParameter := old.Type.(*types.TypeParam); isParameter {
		return // a generic function's body does not show what it stores
	}
	written, read := kindWritten(old), kindRead(today)
	switch {
	case written == custom || read == custom || read == text:
		c.fitCustom(at, old, today)
	case written == anything:
		c.changedType(at, old.Type, today.Type, "which cannot take every value that was stored")
	case written == object && read == object:
		c.fitStructs(at, old, today)
	case written == object && read == dictionary:
		c.fitStructToMap(at, old, today)
	case written == dictionary && read == object:
		c.changedType(at, old.Type, today.Type, "which would lose the keys that are not its fields")
	case written == text && read == str:
	case written != read:
		c.changedType(at, old.Type, today.Type, fmt.Sprintf("and %s cannot be read as %s", written, read))
	case written == number && !holds(today.Type, old.Type):
		c.changedType(at, old.Type, today.Type, "which cannot hold every stored number exactly")
	case written == list || written == dictionary:
		c.fitCollections(at, old, today)
	}
}

func isEmptyStruct(t types.Type) bool {
	s, ok := t.Underlying().(*types.Struct)
	return ok && s.NumFields() == 0
}

// fitCollections compares two maps, or two types of which each is a slice or an array.
func (c *comparison) fitCollections(at site, old, today jsonform.Form) {
	if !c.isFirstVisit(old, today, at.subject) {
		return
	}
	switch read := today.Type.Underlying().(type) {
	case *types.Array:
		if written, wasArray := old.Type.Underlying().(*types.Array); !wasArray || written.Len() > read.Len() {
			c.changedType(at, old.Type, today.Type, fmt.Sprintf("which holds only %d elements", read.Len()))
		}
	case *types.Map:
		keys := at
		keys.path += "[key]"
		c.fitKeys(keys, old.Type.Underlying().(*types.Map).Key(), read.Key())
	}
	c.fit(at.element(), elementOf(old), elementOf(today))
}

func elementOf(collection jsonform.Form) jsonform.Form {
	switch t := collection.Type.Underlying().(type) {
	case *types.Array:
		return jsonform.FormOf(t.Elem(), collection.Addressable)
	case *types.Map:
		return jsonform.FormOf(t.Elem(), false)
	}
	return jsonform.FormOf(collection.Type.Underlying().(*types.Slice).Elem(), true)
}

// fitKeys compares the keys of two maps. Every key is stored as a string, so a plain string takes any of them.
func (c *comparison) fitKeys(at site, old, today types.Type) {
	written, _ := jsonform.FormOfKey(old)
	read, _ := jsonform.FormOfKey(today)
	if kindRead(read) != str && (structureOf(old) != str || !c.isSameType(old, today)) {
		c.fit(at, written, read)
	}
}
