// Package dataloss finds where the values of a type would not come back from encoding/json as they went in. It tells a
// loss that is certain, which the generator refuses, from one that is only possible, which vet reports.
//
// It reads types and never the bodies of methods. Whether a loss is certain does not depend on the types of unexported
// fields, because the generator's loader leaves those out.
package dataloss

import (
	"go/types"
	"iter"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/jsonform"
)

// A Finding is one way in which a type loses data.
type Finding struct {
	Certain bool
	Message string         // the path, what is lost, and the remedy
	Trail   []types.Object // the types and fields that lead to the cause, the outermost first
}

// A Finder examines types. It remembers the named types that it has been through, and does not examine them again.
type Finder struct {
	// Package is the package whose types are spelled without a qualifier.
	Package *types.Package
	// Screen, if it is set, sees each type before anything is looked up in it. A message that it returns is a certain
	// finding, and the type is examined no further. The depth counts the steps from the outermost type.
	Screen func(t types.Type, path string, depth int) string

	visited map[circumstances]*typeutil.Map
}

// Find yields the findings for a value of type t that is stored as a whole.
func (f *Finder) Find(t types.Type) iter.Seq[Finding] {
	return func(yield func(Finding) bool) {
		w := &walk{Finder: f, yield: yield}
		w.value(t, place{})
	}
}

// At puts a path such as .Lines[i].Price, if there is one, in front of a message.
func At(path, message string) string {
	if path == "" {
		return message
	}
	return "at " + path + ", " + message
}

// circumstances are all that decides, beside the type itself, what happens to a value.
type circumstances struct {
	addressable bool
	quoted      bool // its field has the option "string"
	unexported  bool // its field is an embedded struct of an unexported type, which a tag gives a name
	ownEncoder  bool // something that holds it has MarshalJSON, and may write it in another way
	ownDecoder  bool // something that holds it has UnmarshalJSON, and may read it in another way
}

// A place is where in a value the walk has got to.
type place struct {
	circumstances
	path  string
	depth int
	trail []types.Object
}

func (p place) enter(step string, addressable bool) place {
	p.path += step
	p.depth++
	p.addressable, p.quoted, p.unexported = addressable, false, false
	return p
}

// through returns the place with fields added to its trail.
func (p place) through(fields ...*types.Var) place {
	p.trail = slices.Clone(p.trail)
	for _, field := range fields {
		p.trail = append(p.trail, field)
	}
	return p
}

// isPlain reports whether no method of an enclosing value can make up for a mismatch between writing and reading.
func (p place) isPlain() bool { return !p.ownEncoder && !p.ownDecoder }

// A walk is one call of Find.
type walk struct {
	*Finder
	yield   func(Finding) bool
	stopped bool
}

func (w *walk) emit(finding Finding) {
	if !w.stopped {
		w.stopped = !w.yield(finding)
	}
}

// report yields a finding whose message goes on from the name of a type.
func (w *walk) report(certain bool, at place, t types.Type, predicate string) {
	w.emit(Finding{certain, At(at.path, w.show(t)+" "+predicate), at.trail})
}

func (w *walk) refuse(at place, t types.Type, predicate string) { w.report(true, at, t, predicate) }

func (w *walk) warn(at place, t types.Type, predicate string) { w.report(false, at, t, predicate) }

func (w *walk) show(t types.Type) string { return gotype.Spell(t, w.Package) }

// admits reports whether the walk may look into a type.
func (w *walk) admits(t types.Type, at place) bool {
	if w.Screen != nil && !w.stopped {
		if message := w.Screen(t, at.path, at.depth); message != "" {
			w.emit(Finding{true, message, at.trail})
			return false
		}
	}
	return !w.stopped
}

// isFirstVisit reports whether a named type has not been met in these circumstances before.
func (w *walk) isFirstVisit(t *types.Named, c circumstances) bool {
	if w.visited == nil {
		w.visited = map[circumstances]*typeutil.Map{}
	}
	if w.visited[c] == nil {
		w.visited[c] = new(typeutil.Map)
	}
	return w.visited[c].Set(t, true) == nil
}

// value examines a whole value, a field or an element.
func (w *walk) value(t types.Type, at place) {
	isWhole, addressable := at.depth == 0, at.addressable
	behindNamedPointer := false
	for inner, pointers := t, 0; ; pointers++ {
		if !w.admits(inner, at) {
			return
		}
		pointer, isPointer := inner.Underlying().(*types.Pointer)
		if isPointer && pointers == 1 {
			w.warn(at, t, "is a pointer to a pointer, which comes back nil if the inner one is nil; use one pointer")
		}
		if named, ok := types.Unalias(inner).(*types.Named); ok {
			// Behind a named pointer a type has no decoder, so meeting it there is no visit to the type itself.
			isVisit := isPointer || !behindNamedPointer
			if isVisit && !w.isFirstVisit(named, at.circumstances) {
				return
			}
			behindNamedPointer = true
			at.trail = append(slices.Clone(at.trail), named.Obj())
		}
		if !isPointer {
			break
		}
		inner, at.addressable = pointer.Elem(), true
		at.depth++
	}

	form := jsonform.FormOf(t, addressable)
	if isWhole {
		form = jsonform.FormOfWhole(t)
	}
	if at, byStructure := w.methods(form, at); byStructure {
		w.structure(form.Type, at)
	}
}

// structure examines a type that is written or read without a method of its own.
func (w *walk) structure(t types.Type, at place) {
	if _, unknown := types.Unalias(t).(*types.TypeParam); unknown {
		return
	}
	switch u := t.Underlying().(type) {
	case *types.Basic:
		switch {
		case u.Kind() == types.Invalid:
			w.refuse(at, t, "does not compile; correct its declaration")
		case u.Kind() == types.UnsafePointer, u.Info()&types.IsComplex != 0:
			w.refuse(at, t, "has no JSON form; use another type")
		}
	case *types.Slice:
		if element := at.enter("[i]", true); w.admits(u.Elem(), element) && !jsonform.IsBytes(t) {
			w.value(u.Elem(), element)
		}
	case *types.Array:
		w.value(u.Elem(), at.enter("[i]", at.addressable))
	case *types.Map:
		w.mapKey(t, u.Key(), at)
		w.value(u.Elem(), at.enter("[k]", false))
	case *types.Struct:
		w.fields(t, at)
	case *types.Interface:
		if !u.Empty() {
			w.refuse(at, t, "is an interface, so there is no type to decode into; use a concrete type")
		}
	case *types.Signature:
		w.refuse(at, t, "is a function; "+removal(at))
	case *types.Chan:
		w.refuse(at, t, "is a channel; "+removal(at))
	}
}

func removal(at place) string {
	if at.path != "" && at.path[len(at.path)-1] != ']' {
		return "tag the field `json:\"-\"` or remove it"
	}
	return "pass data instead"
}
