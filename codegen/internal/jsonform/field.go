package jsonform

import (
	"go/types"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// A Field is a field of a struct, or of a struct that it embeds at any depth.
type Field struct {
	Var   *types.Var
	Path  []*types.Var      // the embedded fields that lead to Var, and then Var
	Index []int             // the place of each element of Path in its struct
	Tag   reflect.StructTag // the whole tag, with every key

	Name      string // the key in the JSON object
	Tagged    bool   // the name comes from the tag
	Quoted    bool   // it has the option "string", and a type to which that applies
	OmitEmpty bool
	OmitZero  bool
}

// Selector spells the field's path in full, as in Audit.ID.
func (f Field) Selector() string {
	names := make([]string, len(f.Path))
	for i, v := range f.Path {
		names[i] = v.Name()
	}
	return strings.Join(names, ".")
}

// BehindPointer reports whether the way to the field leads through an embedded pointer. Such a field is addressable
// even if its struct is not, and it is not written when that pointer is nil.
func (f Field) BehindPointer() bool {
	return slices.ContainsFunc(f.Path[:len(f.Path)-1], func(v *types.Var) bool { return isPointer(v.Type()) })
}

// Unsettable returns the embedded pointer to an unexported type that keeps decoding from setting the field, or nil.
func (f Field) Unsettable() *types.Var {
	for _, v := range f.Path {
		if !v.Exported() && isPointer(v.Type()) {
			return v
		}
	}
	return nil
}

// child returns field i of s, which is the struct that f embeds.
func (f Field) child(s *types.Struct, i int) Field {
	v, tag := s.Field(i), reflect.StructTag(s.Tag(i))
	name, rest, _ := strings.Cut(tag.Get("json"), ",")
	options := strings.Split(rest, ",")
	tagged := isValidName(name)
	if !tagged {
		name = v.Name()
	}
	return Field{
		Var:       v,
		Path:      append(slices.Clone(f.Path), v),
		Index:     append(slices.Clone(f.Index), i),
		Tag:       tag,
		Name:      name,
		Tagged:    tagged,
		Quoted:    slices.Contains(options, "string") && isQuotable(v.Type()),
		OmitEmpty: slices.Contains(options, "omitempty"),
		OmitZero:  slices.Contains(options, "omitzero"),
	}
}

// embeddedStruct returns the type that the field embeds, by value or by pointer, if that is a struct. Otherwise it
// returns nil.
func (f Field) embeddedStruct() types.Type {
	t := pointee(f.Var.Type())
	if _, isStruct := t.Underlying().(*types.Struct); isStruct && f.Var.Embedded() {
		return t
	}
	return nil
}

// isValidName reports whether encoding/json takes a name from a tag. It silently uses the Go name in place of any other.
func isValidName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		if r < ' ' || r > '~' {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r)
		}
		return strings.ContainsRune("\"'`\\", r)
	})
}

func isQuotable(t types.Type) bool {
	basic, ok := pointee(t).Underlying().(*types.Basic)
	return ok && basic.Info()&(types.IsBoolean|types.IsInteger|types.IsFloat|types.IsString) != 0
}

// pointee returns T for *T, and any other type as it is.
func pointee(t types.Type) types.Type {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		return pointer.Elem()
	}
	return t
}

func isPointer(t types.Type) bool {
	_, ok := t.Underlying().(*types.Pointer)
	return ok
}
