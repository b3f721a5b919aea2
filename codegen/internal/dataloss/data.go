package dataloss

import (
	"go/types"
	"slices"

	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/jsonform"
)

// hasValue reports whether leaving a field out can lose anything.
func hasValue(field *types.Var) bool {
	if field.Name() == "_" || isLock(field) {
		return false
	}
	// The first test alone decides for a certain loss, since the generator cannot see into unexported fields.
	return hasVisibleValue(field) || canHoldData(field.Type(), true)
}

// hasVisibleValue reports whether a field has a value that the source expects to be stored: the field is exported, or
// it embeds a struct that has such a field or a marshaler.
func hasVisibleValue(field *types.Var) bool {
	inner := gotype.Pointee(field.Type())
	if _, isStruct := inner.Underlying().(*types.Struct); !isStruct || !field.Embedded() {
		return field.Exported() && !isLock(field) && canHoldData(field.Type(), false)
	}
	if jsonform.FormOf(inner, true).Encoder != nil {
		return canHoldData(inner, false)
	}
	return slices.ContainsFunc(jsonform.ObjectOf(inner).Stored, func(f jsonform.Field) bool { return canHoldData(f.Var.Type(), false) })
}

// canHoldData reports whether a type has more than one value. Unless it may look at the types of unexported fields, it
// supposes that they have.
func canHoldData(t types.Type, seeUnexported bool) bool {
	switch u := t.Underlying().(type) {
	case *types.Array:
		return u.Len() > 0 && canHoldData(u.Elem(), seeUnexported)
	case *types.Struct:
		for field := range u.Fields() {
			if field.Name() == "_" || isLock(field) {
				continue
			}
			if isUnseen := !seeUnexported && !field.Exported() && !field.Embedded(); isUnseen || canHoldData(field.Type(), seeUnexported) {
				return true
			}
		}
		return false
	}
	return true
}

// isLock reports whether a field only coordinates goroutines, so that a copy is right to start with a fresh one.
func isLock(field *types.Var) bool {
	named, ok := types.Unalias(gotype.Pointee(field.Type())).(*types.Named)
	if !ok || named.Obj().Pkg() == nil || named.Obj().Pkg().Path() != "sync" {
		return false
	}
	return named.Obj().Name() != "Map"
}
