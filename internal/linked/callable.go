package linked

import (
	"reflect"
	"runtime"
	"unsafe"
)

// Callable reports whether t implements the interface iface, and the program has the code of those methods.
//
// The linker drops the methods of a type that the program never puts in an interface. Such a type still passes a type
// assertion, and a call of the method then ends the process with a fatal error that cannot be recovered. Only a type from
// [Named], or the type of one of its parts, can be in that state.
func Callable(t, iface reflect.Type) bool {
	if t.Kind() == reflect.Interface || !t.Implements(iface) {
		return false
	}
	if iface.NumMethod() == 0 {
		return true
	}
	holder := reflect.New(iface)
	holder.Elem().Set(reflect.Zero(t))
	table := *(**methodTable)(holder.UnsafePointer())
	for _, code := range unsafe.Slice(&table.code[0], iface.NumMethod()) {
		if f := runtime.FuncForPC(code); f == nil || f.Name() == "runtime.unreachableMethod" {
			return false
		}
	}
	return true
}

// A methodTable is what the first word of an interface with methods points to. The runtime calls it an itab.
type methodTable struct {
	_, _ unsafe.Pointer // the interface's type and the value's
	_    uint32         // a hash
	code [1]uintptr     // continues, with one entry for each method
}
