package jsonform

import (
	"cmp"
	"go/types"
	"slices"

	"github.com/sagagen/saga/codegen/internal/gotype"
)

// The names of the methods that encoding/json looks for.
const (
	MarshalJSON   = "MarshalJSON"
	MarshalText   = "MarshalText"
	UnmarshalJSON = "UnmarshalJSON"
	UnmarshalText = "UnmarshalText"
)

// A Method is one of the four methods that encoding/json looks for.
type Method struct {
	Func *types.Func
	Via  []*types.Var // the embedded fields that it is promoted through; empty for a type's own method
}

// Is reports whether there is a method, and it has the given name.
func (m *Method) Is(name string) bool { return m != nil && m.Func.Name() == name }

// A Form says how a value is written and read. Where it has no method, the structure of Type decides.
type Form struct {
	Type        types.Type // the type that is left when all pointers have been followed
	Pointers    int        // how many there were
	Addressable bool       // whether a value of Type is addressable when it is written
	Encoder     *Method    // MarshalJSON, MarshalText or nil
	Decoder     *Method    // UnmarshalJSON, UnmarshalText or nil
}

// FormOf returns the form of a field or an element of type t. Only an addressable value is written with the methods of
// its pointer. The elements of a slice and whatever a pointer leads to are addressable, and the elements of a map are
// not. Fields and the elements of an array are addressable if what holds them is.
func FormOf(t types.Type, addressable bool) Form {
	// Decoding takes the address of a value only if its type has a name. After that it sees only the methods of the
	// pointers that it follows, and a pointer type with a name has none.
	var decoded types.Type
	if _, named := types.Unalias(t).(*types.Named); named {
		decoded = types.NewPointer(t)
	}
	var followed []types.Type
	for gotype.IsPointer(t) && !slices.Contains(followed, t) { // type P *P leads back to itself
		followed = append(followed, t)
		decoded, t, addressable = t, t.Underlying().(*types.Pointer).Elem(), true
	}

	form := Form{Type: t, Pointers: len(followed), Addressable: addressable}
	encoded := t
	if addressable && !types.IsInterface(t) {
		encoded = types.NewPointer(t)
	}
	form.Encoder = firstMethod(encoded, MarshalJSON, MarshalText)
	if decoded != nil {
		form.Decoder = firstMethod(decoded, UnmarshalJSON, UnmarshalText)
	}
	return form
}

// FormOfWhole returns the form of a value v of type t that is written by json.Marshal(v) and read by
// json.Unmarshal(data, &v).
func FormOfWhole(t types.Type) Form {
	form := FormOf(t, false)
	if form.Pointers == 0 {
		form.Decoder = firstMethod(types.NewPointer(t), UnmarshalJSON, UnmarshalText)
	}
	return form
}

// FormOfKey returns the form of a map's keys, and whether JSON can both write and read them. A key of a string type is
// written as it is, whatever its methods. A key that has UnmarshalText is read by UnmarshalJSON if it has that too.
func FormOfKey(t types.Type) (form Form, ok bool) {
	form.Type = t
	if !gotype.HasKind(t, types.IsString) {
		form.Encoder = FindMethod(t, MarshalText)
	}
	if pointer := types.NewPointer(t); FindMethod(pointer, UnmarshalText) != nil {
		form.Decoder = firstMethod(pointer, UnmarshalJSON, UnmarshalText)
	}
	return form, gotype.HasKind(t, types.IsString|types.IsInteger) || form.Encoder != nil && form.Decoder != nil
}

// IsBytes reports whether t is a slice that is written as one base64 string, if no method of its own takes over.
func IsBytes(t types.Type) bool {
	slice, ok := t.Underlying().(*types.Slice)
	if !ok {
		return false
	}
	basic, ok := slice.Elem().Underlying().(*types.Basic)
	return ok && basic.Kind() == types.Uint8 && FormOf(slice.Elem(), true).Encoder == nil
}

// FindMethod returns one of the four methods if the method set of t has it with the right signature, and otherwise nil.
func FindMethod(t types.Type, name string) *Method {
	if _, named := types.Unalias(t).(*types.Named); named && gotype.IsPointer(t) {
		return nil
	}
	obj, index, _ := types.LookupFieldOrMethod(t, false, nil, name)
	fn, ok := obj.(*types.Func)
	if !ok || !types.Identical(fn.Signature(), signatureOf(name)) {
		return nil
	}
	method := &Method{Func: fn}
	for _, i := range index[:len(index)-1] {
		field := gotype.Pointee(t).Underlying().(*types.Struct).Field(i)
		method.Via, t = append(method.Via, field), field.Type()
	}
	return method
}

func firstMethod(t types.Type, preferred, other string) *Method {
	return cmp.Or(FindMethod(t, preferred), FindMethod(t, other))
}

func signatureOf(name string) *types.Signature {
	data := types.NewParam(0, nil, "", types.NewSlice(types.Typ[types.Byte]))
	err := types.NewParam(0, nil, "", gotype.Error)
	if name == MarshalJSON || name == MarshalText {
		return types.NewSignatureType(nil, nil, nil, nil, types.NewTuple(data, err), false)
	}
	return types.NewSignatureType(nil, nil, nil, types.NewTuple(data), types.NewTuple(err), false)
}
