package definition

import (
	"reflect"
	"strings"
	"sync"
)

// A generated client must tell Client.Start which package's workflow it means, and what that workflow's StartRules are. It has
// nowhere to put that: the interface never changes; users' mocks of it compare every argument; and users' wrappers of it pass
// on only the arguments. So each package gets a copy of the workflow's name that is its alone. The copy equals the name, and is
// known by its address.
var (
	copies  sync.Map // origin → the copy
	origins sync.Map // the address of a copy → origin
)

type origin struct {
	name, pkg string
	rules     StartRules
	hasRules  bool
}

// NameIn returns a workflow's name in the form from which PackageOf can tell its package.
func NameIn(pkg, name string) string {
	if pkg == "" {
		return name
	}
	return origin{name: name, pkg: pkg}.copyOfName()
}

// NameWithRules is NameIn for a caller that knows the workflow's rules, which RulesOf can then tell too.
func NameWithRules(pkg, name string, rules StartRules) string {
	return origin{name, pkg, rules, true}.copyOfName()
}

func (o origin) copyOfName() string {
	known, ok := copies.Load(o)
	if !ok {
		own := strings.Clone(o.name)
		o.name = own
		origins.Store(addressOf(own), o) // which keeps the address from being used again
		known, _ = copies.LoadOrStore(o, own)
	}
	return known.(string)
}

// PackageOf returns the import path that NameIn has given a name, or "" for a name that came from elsewhere.
func PackageOf(name string) string { return originOf(name).pkg }

// RulesOf returns the rules that NameWithRules has given a name, and reports false for a name that came from elsewhere.
func RulesOf(name string) (StartRules, bool) {
	o := originOf(name)
	return o.rules, o.hasRules
}

func originOf(name string) origin {
	if known, ok := origins.Load(addressOf(name)); ok && known.(origin).name == name {
		return known.(origin)
	}
	return origin{}
}

func addressOf(s string) uintptr { return uintptr(reflect.ValueOf(s).UnsafePointer()) }
