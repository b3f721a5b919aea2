package linked

import (
	"io/fs"
	"reflect"
	"slices"
	"syscall"
	"testing"
)

const here = "github.com/sagagen/saga/internal/linked."

type (
	plain      struct{ N int }
	box[T any] struct{ V T }
	list       []string
)

func TestATypeIsFoundByItsName(t *testing.T) {
	for name, v := range map[string]any{
		here + "plain": plain{}, "*" + here + "plain": &plain{}, here + "list": list{}, here + "box[int]": box[int]{},
		"*io/fs.PathError": &fs.PathError{}, "syscall.Errno": syscall.Errno(0),
	} {
		want := reflect.TypeOf(v)
		if got := NameOf(want); got != name {
			t.Errorf("the name of %v is %q, want %q", want, got, name)
		}
		if got := Named(name); len(got) != 1 || got[0] != want {
			t.Errorf("Named(%q) = %v", name, got)
		}
	}
	for _, name := range []string{"", "plain", here + "absent"} {
		if got := Named(name); got != nil {
			t.Errorf("Named(%q) = %v", name, got)
		}
	}
}

func TestTypesOfTwoFunctionsCanShareAName(t *testing.T) {
	first := func() any { type local struct{ A int }; return local{} }()
	second := func() any { type local struct{ B int }; return local{} }()
	got := Named(here + "local")
	if len(got) != 2 || !slices.Contains(got, reflect.TypeOf(first)) || !slices.Contains(got, reflect.TypeOf(second)) {
		t.Errorf("got %v", got)
	}
}

type (
	used   struct{ text string }
	unused struct{ text string }
)

func (u *used) Error() string   { return u.text }
func (u *unused) Error() string { return u.text }

var (
	inAnInterface error
	onlyAllocated *unused
)

func TestAMethodThatTheLinkerDroppedIsNotCallable(t *testing.T) {
	inAnInterface, onlyAllocated = &used{}, &unused{}
	for name, want := range map[string]bool{"*" + here + "used": true, here + "used": false, "*" + here + "unused": false} {
		found := Named(name)
		if len(found) != 1 {
			t.Fatalf("Named(%q) = %v", name, found)
		}
		if got := Callable(found[0], reflect.TypeFor[error]()); got != want {
			t.Errorf("Callable(%s) = %v", name, got)
		}
	}
}
