package model

import (
	"go/types"
	"strings"
)

// marshalerFlaw reports whether a type's own methods decide its encoding and, if so, what is wrong with them.
func (b *builder) marshalerFlaw(t types.Type, at place) (custom bool, flaw string) {
	if IsPointer(t) || types.IsInterface(t) {
		return false, ""
	}
	pointer := types.NewPointer(t)
	name := "MarshalJSON"
	if findMethod(pointer, name) == nil {
		name = "MarshalText"
	}
	promotion := findMethod(pointer, name)
	if promotion == nil {
		return false, ""
	}

	if s, ok := t.Underlying().(*types.Struct); ok && len(promotion) > 1 {
		for i := range s.NumFields() {
			if f := s.Field(i); i != promotion[0] && f.Exported() && !f.Embedded() && !strings.Contains(s.Tag(i), `json:"-"`) {
				embedded := s.Field(promotion[0]).Name()
				return true, b.flawAt(at, t, "takes "+name+" from the embedded "+embedded+", which leaves out "+f.Name()+"; give that field a name")
			}
		}
	}

	used := at.addressable || findMethod(t, name) != nil
	if findMethod(pointer, "UnmarshalJSON") != nil || findMethod(pointer, "UnmarshalText") != nil {
		if !used {
			return true, b.flawAt(at, t, "has "+name+" only on its pointer, so a value is encoded without it; use *"+b.show(t))
		}
		return true, ""
	}
	// With no method to decode it, the type's structure must do. That can work for MarshalJSON, which may only add to the
	// default form, but text fits nothing except a string.
	if basic, ok := t.Underlying().(*types.Basic); used && name == "MarshalText" && (!ok || basic.Info()&types.IsString == 0) {
		return true, b.flawAt(at, t, "has MarshalText but no UnmarshalText; add it")
	}
	return false, ""
}

// findMethod returns the path through embedded fields to one of the four methods that encoding/json looks for, or nil if
// t does not have it with the right signature.
func findMethod(t types.Type, name string) []int {
	obj, path, _ := types.LookupFieldOrMethod(t, false, nil, name)
	fn, ok := obj.(*types.Func)
	if !ok {
		return nil
	}
	bytes := types.NewParam(0, nil, "", types.NewSlice(types.Typ[types.Byte]))
	err := types.NewParam(0, nil, "", errorType)
	want := types.NewSignatureType(nil, nil, nil, nil, types.NewTuple(bytes, err), false)
	if strings.HasPrefix(name, "Unmarshal") {
		want = types.NewSignatureType(nil, nil, nil, types.NewTuple(bytes), types.NewTuple(err), false)
	}
	if !types.Identical(fn.Signature(), want) {
		return nil
	}
	return path
}
