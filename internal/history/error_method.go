package history

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/sagagen/saga/internal/linked"
)

// An error's Is method is code, which cannot be stored. A link stands in for it in two ways. When the error is captured,
// the method is asked about every sentinel that is known, and the link keeps the matches. For any other target, the link
// rebuilds the error and asks the copy, if the copy can be trusted.

// A matcher is an error with an Is method.
type matcher interface {
	error
	Is(target error) bool
}

// ask calls an Is method, and treats a panic as false. The method may not expect this target, or may rely on a field that a copy lacks.
func ask(m matcher, target error) (is bool) {
	defer func() { _ = recover() }()
	return m.Is(target)
}

// askable says about which targets the Is method of a link's copy may be asked.
type askable string

const (
	// askOwnType allows targets of the error's own type, whose fields such a method compares with its own. It is for a
	// copy that lacks some state, and is also how links behave that were stored before Error.Ask existed.
	askOwnType askable = ""
	// askAny is for a copy that has all the state of the original.
	askAny askable = "any"
	// askNothing is for a copy that was seen to match a sentinel which the original did not.
	askNothing askable = "nothing"
)

// answers stores what the original's Is method matches, and how far a copy that is rebuilt from e can be trusted.
func (c *capture) answers(e *Error, original matcher) {
	var refused []error
	for _, candidate := range candidates(original) {
		if !ask(original, candidate) {
			refused = append(refused, candidate)
		} else if d := digest(candidate); !slices.Contains(e.Matches, d) {
			e.Matches = append(e.Matches, d)
		}
	}
	e.Matches = c.fitting(e.Matches)

	t := reflect.TypeOf(original)
	rebuilt, _ := e.rebuild(t, withHidden)
	if sameState(reflect.ValueOf(original), rebuilt) {
		e.Ask = askAny
	}
	for _, candidate := range refused {
		if e.mayAsk(candidate) && ask(rebuilt.Interface().(matcher), candidate) {
			e.Ask = askNothing
		}
	}
}

// fitting returns as many of the digests as fit in the pass's limit for one text.
func (c *capture) fitting(digests []string) []string {
	return digests[:min(len(digests), c.text/digestLength)]
}

func (e *Error) mayAsk(target error) bool {
	return e.Ask == askAny || e.Ask == askOwnType && linked.NameOf(reflect.TypeOf(target)) == e.Type
}

// copyIs asks a copy of the error about target. It says no if the copy cannot be trusted or made.
func (e *Error) copyIs(target error) bool {
	if !e.mayAsk(target) {
		return false
	}
	t := reflect.TypeOf(target)
	if linked.NameOf(t) != e.Type {
		t = linkedMatcher(e.Type)
	}
	if t == nil || !t.Implements(matcherType) {
		return false
	}
	rebuilt, fits := e.rebuild(t, withHidden)
	if e.Ask == askAny && !fits {
		return false
	}
	return ask(rebuilt.Interface().(matcher), target)
}

var matcherType = reflect.TypeFor[matcher]()

// linkedMatcher returns this program's error type of the given name, or nil if there is not exactly one that can be
// rebuilt and asked.
func linkedMatcher(name string) reflect.Type {
	found := slices.DeleteFunc(linked.Named(name), func(t reflect.Type) bool { return !t.Implements(matcherType) })
	if len(found) != 1 || !linked.Callable(found[0], matcherType) || !canDecode(found[0], map[reflect.Type]bool{}) {
		return nil
	}
	return found[0]
}

var codingInterfaces = []reflect.Type{
	reflect.TypeFor[json.Unmarshaler](), reflect.TypeFor[encoding.TextUnmarshaler](), reflect.TypeFor[json.Marshaler](), textMarshaler,
}

// canDecode reports whether the program has the code of every method that decoding into t may call.
func canDecode(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return true
	}
	seen[t] = true
	for _, iface := range codingInterfaces {
		if pointer := reflect.PointerTo(t); pointer.Implements(iface) && !linked.Callable(pointer, iface) {
			return false
		}
	}
	switch t.Kind() {
	case reflect.Map:
		return canDecode(t.Key(), seen) && canDecode(t.Elem(), seen)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return canDecode(t.Elem(), seen)
	case reflect.Struct:
		for f := range t.Fields() {
			if (f.IsExported() || f.Anonymous) && !canDecode(f.Type, seen) {
				return false
			}
		}
	}
	return true
}
