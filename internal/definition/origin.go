package definition

import (
	"reflect"
	"strings"
	"sync"
)

// A generated client must tell Client.Start which package's workflow it means, and has nowhere to put that. The interface
// never changes; users' mocks of it compare every argument; and users' wrappers of it pass on only the arguments. So each
// package gets a copy of the workflow's name that is its alone. The copy equals the name, and is known by its address.
var (
	copies  sync.Map // a workflow's name and its package → the copy
	origins sync.Map // the address of a copy → origin
)

type origin struct{ name, pkg string }

// NameIn returns a workflow's name in the form from which PackageOf can tell its package.
func NameIn(pkg, name string) string {
	if pkg == "" {
		return name
	}
	key := origin{name, pkg}
	known, ok := copies.Load(key)
	if !ok {
		own := strings.Clone(name)
		origins.Store(addressOf(own), origin{own, pkg}) // which keeps the address from being used again
		known, _ = copies.LoadOrStore(key, own)
	}
	return known.(string)
}

// PackageOf returns the import path that NameIn has given a name, or "" for a name that came from elsewhere.
func PackageOf(name string) string {
	if known, ok := origins.Load(addressOf(name)); ok && known.(origin).name == name {
		return known.(origin).pkg
	}
	return ""
}

func addressOf(s string) uintptr { return uintptr(reflect.ValueOf(s).UnsafePointer()) }
