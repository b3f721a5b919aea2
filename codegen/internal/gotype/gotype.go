// Package gotype answers the small questions about a type that every stage of the generator asks. It knows only go/types,
// and nothing of JSON or of workflows.
package gotype

import "go/types"

// Error is the type error.
var Error = types.Universe.Lookup("error").Type()

// Pointee returns T for *T, and any other type as it is, even a pointer type that has a name.
func Pointee(t types.Type) types.Type {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		return pointer.Elem()
	}
	return t
}

// IsPointer reports whether t is a pointer type, with a name or without.
func IsPointer(t types.Type) bool {
	_, ok := t.Underlying().(*types.Pointer)
	return ok
}

// IsNamed reports whether t is the type that the package with the given path declares under that name.
func IsNamed(t types.Type, path, name string) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && named.Obj().Name() == name && named.Obj().Pkg() != nil && named.Obj().Pkg().Path() == path
}

// HasKind reports whether t is a basic type of one of the kinds, or is defined as one.
func HasKind(t types.Type, kinds types.BasicInfo) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&kinds != 0
}

// Spell writes a type as the source of a package would.
func Spell(t types.Type, in *types.Package) string {
	return types.TypeString(t, func(p *types.Package) string {
		if p == in {
			return ""
		}
		return p.Name()
	})
}
