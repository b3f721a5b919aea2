package model

import (
	"fmt"
	"go/token"
	"go/types"
	"reflect"
	"slices"
)

// An encoding is a type as encoding/json meets it. Only an addressable value has its pointer's methods.
type encoding struct {
	typ         string
	addressable bool
}

// A place is where in a payload the walk has got to.
type place struct {
	path        string // such as .Lines[i].Price
	addressable bool
	depth       int
}

func (p place) enter(step string, addressable bool) place {
	return place{p.path + step, addressable, p.depth + 1}
}

// checkPayload reports a type whose values would not come back from encoding/json as they went in.
func (b *builder) checkPayload(pos token.Pos, subject string, t types.Type) {
	if flaw := b.payloadFlaw(t, place{}); flaw != "" {
		b.errs.Addf(pos, "%s cannot be stored as JSON: %s", subject, flaw)
		clear(b.encodable) // some were only assumed to be, on the way to the flaw
	}
}

func (b *builder) flawAt(at place, t types.Type, what string) string {
	if at.path == "" {
		return b.show(t) + " " + what
	}
	return fmt.Sprintf("at %s, %s %s", at.path, b.show(t), what)
}

func (b *builder) payloadFlaw(t types.Type, at place) string {
	if flaw := b.declarationFlaw(t); flaw != "" {
		return flaw
	}
	if named, ok := types.Unalias(t).(*types.Named); ok {
		if obj := named.Obj(); obj.Pkg() != nil && obj.Pkg() != types.Unsafe && !obj.Pos().IsValid() {
			return b.flawAt(at, t, "is a generated interface; pass data, such as an instance's id")
		}
		key := encoding{types.TypeString(named, nil), at.addressable}
		if at.depth > maxDepth || len(key.typ) > maxTypeSpelled {
			return endless
		}
		if b.encodable[key] {
			return ""
		}
		b.encodable[key] = true
	}
	if custom, flaw := b.marshalerFlaw(t, at); custom {
		return flaw
	}

	switch u := t.Underlying().(type) {
	case *types.Basic:
		switch {
		case u.Kind() == types.Invalid:
			return b.flawAt(at, t, "does not compile; correct its declaration")
		case u.Kind() == types.UnsafePointer, u.Info()&types.IsComplex != 0:
			return b.flawAt(at, t, "has no JSON form; use another type")
		}
	case *types.Pointer:
		return b.payloadFlaw(u.Elem(), at.enter("", true))
	case *types.Slice:
		return b.payloadFlaw(u.Elem(), at.enter("[i]", true))
	case *types.Array:
		return b.payloadFlaw(u.Elem(), at.enter("[i]", at.addressable))
	case *types.Map:
		if flaw := b.declarationFlaw(u.Key()); flaw != "" {
			return flaw
		}
		if !isMapKey(u.Key()) {
			return b.flawAt(at, t, "has keys that JSON cannot hold; use strings, integers, or a type with MarshalText and UnmarshalText")
		}
		return b.payloadFlaw(u.Elem(), at.enter("[k]", false))
	case *types.Struct:
		return b.structFlaw(t, u, at)
	case *types.Interface:
		if !u.Empty() {
			return b.flawAt(at, t, "is an interface, so there is no type to decode into; use a concrete type")
		}
	case *types.Signature:
		return b.flawAt(at, t, "is a function; "+removal(at))
	case *types.Chan:
		return b.flawAt(at, t, "is a channel; "+removal(at))
	}
	return ""
}

func removal(at place) string {
	if at.path != "" && at.path[len(at.path)-1] != ']' {
		return "tag the field `json:\"-\"` or remove it"
	}
	return "pass data instead"
}

// declarationFlaw returns what keeps the declaration of a type, or of the aliases that lead to it, from compiling.
func (b *builder) declarationFlaw(t types.Type) string {
	if t != nil && embedsWithoutEnd(t) {
		return endless
	}
	for {
		declared, ok := t.(interface{ Obj() *types.TypeName })
		if !ok {
			return ""
		}
		if spec := b.prog.Syntax(declared.Obj()); spec != nil {
			if found := b.prog.TypeErrors(spec); len(found) > 0 {
				return fmt.Sprintf("%s does not compile (%s: %s)", declared.Obj().Name(), b.errs.Position(found[0].Pos), found[0].Message)
			}
		}
		alias, ok := t.(*types.Alias)
		if !ok {
			return ""
		}
		t = alias.Rhs()
	}
}

func (b *builder) structFlaw(t types.Type, s *types.Struct, at place) string {
	fields, hidden := encodedFields(s, at, nil)
	if len(fields) == 0 && hidden {
		return b.flawAt(at, t, "has only unexported fields; export them, or add MarshalJSON and UnmarshalJSON")
	}
	for _, f := range fields {
		if f.unsettable {
			return b.flawAt(f.at, f.typ, "is an embedded pointer to an unexported type, which decoding cannot set; embed it by value, or export it")
		}
		if flaw := b.declarationFlaw(f.owner); flaw != "" {
			return flaw
		}
		if flaw := b.payloadFlaw(f.typ, f.at); flaw != "" {
			return flaw
		}
	}
	return ""
}

type encodedField struct {
	typ        types.Type
	owner      types.Type // the embedded type that it is promoted from, or nil
	at         place
	unsettable bool
}

// encodedFields returns the fields that encoding/json writes, those of embedded structs included, and whether any is
// left out for being unexported.
func encodedFields(s *types.Struct, at place, enclosing []*types.Struct) (fields []encodedField, hidden bool) {
	if slices.Contains(enclosing, s) {
		return nil, false
	}
	enclosing = append(enclosing, s)
	for i := range s.NumFields() {
		f, tag := s.Field(i), reflect.StructTag(s.Tag(i)).Get("json")
		if tag == "-" || f.Name() == "_" {
			continue
		}
		target, byPointer := f.Type(), false
		if pointer, ok := types.Unalias(target).(*types.Pointer); ok {
			target, byPointer = pointer.Elem(), true
		}
		inner, isStruct := target.Underlying().(*types.Struct)
		embeddedStruct := f.Embedded() && isStruct
		field := encodedField{typ: f.Type(), at: at.enter("."+f.Name(), at.addressable), unsettable: embeddedStruct && byPointer && !f.Exported()}

		switch {
		case embeddedStruct && (tag == "" || tag[0] == ','):
			promoted, innerHidden := encodedFields(inner, at.enter("", at.addressable || byPointer), enclosing)
			for i := range promoted {
				if promoted[i].owner == nil {
					promoted[i].owner = target
				}
			}
			if field.unsettable && len(promoted) > 0 {
				promoted = []encodedField{field}
			}
			fields, hidden = append(fields, promoted...), hidden || innerHidden
		case f.Exported() || embeddedStruct:
			fields = append(fields, field)
		default:
			hidden = true
		}
	}
	return fields, hidden
}

func isMapKey(t types.Type) bool {
	if basic, ok := t.Underlying().(*types.Basic); ok && basic.Info()&(types.IsString|types.IsInteger) != 0 {
		return true
	}
	return findMethod(t, "MarshalText") != nil && findMethod(types.NewPointer(t), "UnmarshalText") != nil
}
