// Package linked finds the types that are linked into the running program by their names, so that a name which was
// stored can be turned back into a type with no registration. The answers depend on the binary alone, and never on what
// the process has done.
//
// It knows nothing of saga, and holds all that saga assumes about the Go runtime's own data.
package linked

import (
	"reflect"
	"slices"
	"sync"
	"unsafe"
)

// NameOf returns the name under which [Named] finds t: the import path and the name of a defined type, as in
// "net/url.Error", after a star for each pointer to it. Other types are spelled as by [reflect.Type.String], and nil is "".
func NameOf(t reflect.Type) string {
	switch {
	case t == nil:
		return ""
	case t.Name() != "":
		return t.PkgPath() + "." + t.Name()
	case t.Kind() == reflect.Pointer:
		return "*" + NameOf(t.Elem())
	}
	return t.String()
}

// Named returns the program's types that have the name, which must be that of a defined type or of a pointer to one.
// There are none if the linker found no use for the type, and several if functions of one package each declare their own.
//
// The linker may have kept a type and dropped its methods. Ask [Callable] before calling one.
func Named(name string) []reflect.Type { return slices.Clone(index()[name]) }

// index is built from the runtime's list of unnamed types. That list leads to the defined ones, because the compiler
// gives each of them a pointer type.
var index = sync.OnceValue(func() map[string][]reflect.Type {
	byName := map[string][]reflect.Type{}
	add := func(t reflect.Type) {
		if name := NameOf(t); !slices.Contains(byName[name], t) {
			byName[name] = append(byName[name], t)
		}
	}
	sections, offsets := typelinks()
	for i, section := range sections {
		for _, offset := range offsets[i] {
			t := typeAt(unsafe.Add(section, offset))
			if t.Kind() == reflect.Pointer && t.Elem().Name() != "" {
				add(t)
				add(t.Elem())
			}
		}
	}
	return byName
})

// typelinks returns where each module's type descriptors begin, and the offsets of those of its unnamed types. The Go
// project has undertaken to keep this function and its signature: see go.dev/issue/67401.
//
//go:linkname typelinks reflect.typelinks
func typelinks() (sections []unsafe.Pointer, offsets [][]int32)

// typeAt returns the type that has the given descriptor, which is the first word of an empty interface.
func typeAt(descriptor unsafe.Pointer) reflect.Type {
	var v any
	*(*unsafe.Pointer)(unsafe.Pointer(&v)) = descriptor
	return reflect.TypeOf(v)
}
