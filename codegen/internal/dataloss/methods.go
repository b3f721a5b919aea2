package dataloss

import (
	"fmt"
	"go/types"
	"reflect"
	"slices"

	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/jsonform"
)

// methods examines the methods that write and read a value. If one of the two is left to the type's structure, it says
// so, and returns the place at which to examine that.
func (w *walk) methods(form jsonform.Form, at place) (_ place, byStructure bool) {
	t := form.Type
	if types.IsInterface(t) {
		return at, true
	}
	if at.unexported {
		if form.Encoder != nil {
			w.report(!at.ownEncoder, at, t, "is embedded under an unexported name, where encoding/json cannot call its "+form.Encoder.Func.Name()+"; give the field an exported name")
			return at, false
		}
		form.Decoder = nil
	}
	if w.promotions(form, at) {
		return at, false
	}

	declared := jsonform.FormOf(types.NewPointer(t), true) // with every method that the type has
	switch {
	case form.Decoder != nil && missesPointerEncoder(form, declared):
		w.refuse(at, t, "has "+declared.Encoder.Func.Name()+" only on its pointer, so a value is encoded without it; use *"+w.show(t))
	case form.Encoder != nil && form.Decoder != nil:
		w.pair(form, at)
	case form.Encoder != nil && declared.Decoder != nil:
		w.unreachableDecoder(form, declared.Decoder, at)
	case form.Encoder != nil:
		return w.encoderAlone(form, at)
	case form.Decoder != nil:
		return w.decoderAlone(form, at)
	default:
		return at, true
	}
	return at, false
}

// missesPointerEncoder reports whether a value is written without the encoder that its decoder was made for.
func missesPointerEncoder(form, declared jsonform.Form) bool {
	if declared.Encoder == nil || form.Encoder.Is(declared.Encoder.Func.Name()) {
		return false
	}
	return !form.Encoder.Is(jsonform.MarshalText) || !form.Decoder.Is(jsonform.UnmarshalText)
}

const quotedRemedy = `; remove the option "string" from the field's tag`

// pair examines a type that has a method for each direction.
func (w *walk) pair(form jsonform.Form, at place) {
	t := form.Type
	switch {
	case at.quoted && form.Encoder.Is(jsonform.MarshalText) && form.Decoder.Is(jsonform.UnmarshalText):
		w.report(at.isPlain(), at, t, "is written as text, which cannot be read back as a quoted value"+quotedRemedy)
	case at.quoted:
		w.warn(at, t, "is written by "+form.Encoder.Func.Name()+" as it is, but loses a pair of quotes before it is read"+quotedRemedy)
	case !slices.Equal(form.Encoder.Via, form.Decoder.Via):
		w.warn(at, t, fmt.Sprintf("is written by %s but read by %s, which may expect another form; declare both methods on the one type",
			w.showMethod(form.Encoder), w.showMethod(form.Decoder)))
	case form.Encoder.Is(jsonform.MarshalJSON) && form.Decoder.Is(jsonform.UnmarshalText):
		w.warn(at, t, "is written by MarshalJSON but read by UnmarshalText, which takes only a string; add UnmarshalJSON")
	case form.Encoder.Is(jsonform.MarshalText) && jsonform.FindMethod(types.NewPointer(t), jsonform.UnmarshalText) == nil:
		w.warn(at, t, "is written by MarshalText but read by UnmarshalJSON, which may expect another form; add MarshalJSON")
	}
}

func (w *walk) showMethod(method *jsonform.Method) string {
	return w.show(gotype.Pointee(method.Func.Signature().Recv().Type())) + "." + method.Func.Name()
}

// unreachableDecoder examines a type whose decoder encoding/json does not find, because the type is a struct with no
// name or is reached through a pointer type with one.
func (w *walk) unreachableDecoder(form jsonform.Form, decoder *jsonform.Method, at place) {
	t := form.Type
	remedy := "use *" + w.show(t) + " in place of the named pointer type"
	if form.Pointers == 0 {
		remedy = "declare the struct as a type"
	}
	_, isStruct := t.Underlying().(*types.Struct)
	hasNothingToFill := isStruct && hasOnlyUnexportedFields(jsonform.ObjectOf(t))
	isMisplacedText := form.Encoder.Is(jsonform.MarshalText) && !isStoredAsString(t) && !at.quoted
	w.report(at.isPlain() && (hasNothingToFill || isMisplacedText), at, t,
		fmt.Sprintf("is written by %s, but encoding/json does not find its %s here; %s", form.Encoder.Func.Name(), decoder.Func.Name(), remedy))
}

// encoderAlone examines a type whose structure must take what its method writes. That can work for MarshalJSON, which
// may only add to the default form, but text fits nothing except a string.
func (w *walk) encoderAlone(form jsonform.Form, at place) (_ place, byStructure bool) {
	t := form.Type
	if form.Encoder.Is(jsonform.MarshalText) {
		w.report(!gotype.HasKind(t, types.IsString), at, t, "has MarshalText but no UnmarshalText; add it")
		return at, false
	}
	w.warn(at, t, "has MarshalJSON but no UnmarshalJSON, so what it writes may not be read back; add it")
	at.ownEncoder = true
	return at, true
}

// decoderAlone examines a type whose method must take the default form.
func (w *walk) decoderAlone(form jsonform.Form, at place) (_ place, byStructure bool) {
	t := form.Type
	switch {
	case form.Decoder.Is(jsonform.UnmarshalJSON):
		w.warn(at, t, "has UnmarshalJSON but no MarshalJSON, so it may be given a form that it misreads; add it")
	case isStoredAsString(t):
		w.warn(at, t, "has UnmarshalText but no MarshalText, so it may be given text that it misreads; add it")
	default:
		w.report(at.isPlain(), at, t, "has UnmarshalText but no MarshalText, so it is not written as the text that it reads; add it")
	}
	at.ownDecoder = true
	return at, true
}

func isStoredAsString(t types.Type) bool {
	return gotype.HasKind(t, types.IsString) || jsonform.IsBytes(t)
}

// promotions examines the methods that a struct inherits from an embedded field. Such a method takes over the whole
// struct, and knows only its own field. It returns whether it found a certain loss.
func (w *walk) promotions(form jsonform.Form, at place) bool {
	t := form.Type
	hasOwnDecoder := form.Decoder != nil && len(form.Decoder.Via) == 0
	for _, method := range []*jsonform.Method{form.Encoder, form.Decoder} {
		if method == nil || len(method.Via) == 0 {
			continue
		}
		isDecoder := method == form.Decoder
		inherits := "takes " + method.Func.Name() + " from the embedded " + method.Via[0].Name()
		for _, left := range leftOut(t, method) {
			// The struct's own decoder may fill in a second embedded value from the first.
			mayBeRestored := at.ownDecoder || !isDecoder && (at.ownEncoder || hasOwnDecoder && left.Embedded())
			certain := hasVisibleValue(left) && !mayBeRestored
			if w.report(certain, at.through(left), t, inherits+", which leaves out "+left.Name()+"; give "+method.Via[0].Name()+" a field name"); certain {
				return true
			}
		}
		for _, field := range method.Via {
			if _, isPointer := types.Unalias(field.Type()).(*types.Pointer); isDecoder && (isPointer || types.IsInterface(field.Type())) {
				w.report(!at.ownDecoder, at.through(field), t, inherits+", and decoding calls it while "+field.Name()+" is nil; give that field a name")
				return !at.ownDecoder
			}
		}
	}
	return false
}

// leftOut returns the fields that have a value and lie beside the way to a promoted method.
func leftOut(t types.Type, method *jsonform.Method) []*types.Var {
	var fields []*types.Var
	for _, via := range method.Via {
		s := gotype.Pointee(t).Underlying().(*types.Struct)
		for i := range s.NumFields() {
			isSkipped := reflect.StructTag(s.Tag(i)).Get("json") == "-"
			if field := s.Field(i); field != via && !isSkipped && hasValue(field) {
				fields = append(fields, field)
			}
		}
		t = via.Type()
	}
	return fields
}

// mapKey examines the keys of the map type t.
func (w *walk) mapKey(t, key types.Type, at place) {
	if _, unknown := types.Unalias(key).(*types.TypeParam); unknown || !w.admits(key, at) {
		return
	}
	form, ok := jsonform.FormOfKey(key)
	switch {
	case !ok:
		w.refuse(at, t, "has keys that JSON cannot hold; use strings, integers, or a type with MarshalText and UnmarshalText")
	case form.Encoder != nil && form.Decoder != nil:
		// A key is always written as text, so its decoder can differ only by belonging to another type.
		if at := at.enter("[key]", false); !w.promotions(form, at) && !slices.Equal(form.Encoder.Via, form.Decoder.Via) {
			w.pair(form, at)
		}
	case form.Encoder != nil:
		w.report(at.isPlain(), at, t, "has keys with MarshalText but no UnmarshalText; add it")
	case form.Decoder == nil:
	case gotype.HasKind(key, types.IsString):
		w.warn(at, t, "has keys that are written as they are, being strings, but read by "+form.Decoder.Func.Name()+"; use plain strings as keys")
	case jsonform.FindMethod(types.NewPointer(key), jsonform.MarshalText) != nil:
		w.report(at.isPlain(), at, t, "has keys with MarshalText only on their pointer, so they are encoded without it; give it a value receiver")
	default:
		w.warn(at, t, "has keys with UnmarshalText but no MarshalText, so it is given digits; add it")
	}
}
