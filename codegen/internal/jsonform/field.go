package jsonform

import (
	"go/types"
	"reflect"
	"slices"
	"strings"

	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/shape"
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
	return strings.Join(lists.Map(f.Path, (*types.Var).Name), ".")
}

// BehindPointer reports whether the way to the field leads through an embedded pointer. Such a field is addressable
// even if its struct is not, and it is not written when that pointer is nil.
func (f Field) BehindPointer() bool {
	return slices.ContainsFunc(f.Path[:len(f.Path)-1], func(v *types.Var) bool { return gotype.IsPointer(v.Type()) })
}

// Unsettable returns the embedded pointer to an unexported type that keeps decoding from setting the field, or nil.
func (f Field) Unsettable() *types.Var {
	pointer, _ := lists.Find(f.Path, func(v *types.Var) bool { return !v.Exported() && gotype.IsPointer(v.Type()) })
	return pointer
}

// child returns field i of s, which is the struct that f embeds.
func (f Field) child(s *types.Struct, i int) Field {
	v, tag := s.Field(i), reflect.StructTag(s.Tag(i))
	name, rest, _ := strings.Cut(tag.Get("json"), ",")
	options := strings.Split(rest, ",")
	tagged := shape.IsJSONName(name)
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
	t := gotype.Pointee(f.Var.Type())
	if _, isStruct := t.Underlying().(*types.Struct); isStruct && f.Var.Embedded() {
		return t
	}
	return nil
}

func isQuotable(t types.Type) bool {
	return gotype.HasKind(gotype.Pointee(t), types.IsBoolean|types.IsInteger|types.IsFloat|types.IsString)
}
