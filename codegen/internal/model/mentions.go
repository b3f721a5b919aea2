package model

import "go/types"

// Mentions calls f for each name that is needed to spell t: its named types, its aliases, the predeclared types, and the
// unexported fields of its struct literals. It does not look inside a named type.
func Mentions(t types.Type, f func(types.Object)) {
	switch t := t.(type) {
	case *types.Basic:
		if obj := types.Universe.Lookup(t.Name()); obj != nil {
			f(obj)
		} else if t.Kind() == types.UnsafePointer {
			f(types.Unsafe.Scope().Lookup("Pointer"))
		}
	case interface { // a named type or an alias
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}:
		f(t.Obj())
		for arg := range t.TypeArgs().Types() {
			Mentions(arg, f)
		}
	case *types.Map:
		Mentions(t.Key(), f)
		Mentions(t.Elem(), f)
	case interface{ Elem() types.Type }:
		Mentions(t.Elem(), f)
	case *types.Struct:
		for field := range t.Fields() {
			if !field.Exported() {
				f(field)
			}
			Mentions(field.Type(), f)
		}
	case *types.Interface:
		for method := range t.ExplicitMethods() {
			Mentions(method.Type(), f)
		}
		for embedded := range t.EmbeddedTypes() {
			Mentions(embedded, f)
		}
	case *types.Signature:
		Mentions(t.Params(), f)
		Mentions(t.Results(), f)
	case *types.Tuple:
		for v := range t.Variables() {
			Mentions(v.Type(), f)
		}
	}
}
