package history

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/sagagen/saga/internal/linked"
)

// Error is an error as the history keeps it: a tree with one node, called a link, for the error and for each error that
// it wraps. A link has the name of its error's type, its message and its exported fields. errors.Is and errors.As work on
// a link as on the error that it was made from, and the type need not be registered.
type Error struct {
	Type    string `json:"type,omitempty"`
	Message string `json:"message"`
	// Fields holds a struct's exported fields by name. Value holds the value of an error that is not a struct.
	Fields map[string]json.RawMessage `json:"fields,omitempty"`
	Value  json.RawMessage            `json:"value,omitempty"`
	// Stamps has the stamp of each of the Fields that is not a number, a string or a boolean. The Value's is under "".
	Stamps map[string]string `json:"stamps,omitempty"`
	// A field that holds an error is in Wrapped, as an index into Causes, if Unwrap returns that error. If not, it is in Held.
	Wrapped map[string]int    `json:"wrapped,omitempty"`
	Held    map[string]*Error `json:"held,omitempty"`
	Causes  []*Error          `json:"causes,omitempty"`

	// The rest is only for an error that has an Is method. Matches has the digests of the sentinels for which the method
	// said yes when the error was captured. For another target the error is rebuilt and its method is called: Ask says
	// for which targets that can be trusted, and Hidden has the unexported fields that the rebuilt error gets.
	Matches []string                   `json:"matches,omitempty"`
	Ask     askable                    `json:"ask,omitempty"`
	Hidden  map[string]json.RawMessage `json:"hidden,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the links that this one wrapped.
func (e *Error) Unwrap() []error {
	causes := make([]error, 0, len(e.Causes))
	for _, c := range e.Causes {
		if c != nil {
			causes = append(causes, c)
		}
	}
	return causes
}

// AsError returns e as an error that is nil if e is.
func (e *Error) AsError() error {
	if e == nil {
		return nil
	}
	return e
}

// Is reports whether target is the error that this link was made from, or one that the error's own Is method matches.
func (e *Error) Is(target error) bool {
	if other, stored := target.(*Error); stored {
		return e.equals(other)
	}
	if linked.NameOf(reflect.TypeOf(target)) == e.Type && e.equals(describe(target)) {
		return true
	}
	if len(e.Matches) > 0 && slices.Contains(e.Matches, digest(target)) {
		return true
	}
	return e.copyIs(target)
}

// equals compares the type, the message, and the fields that both links have.
func (e *Error) equals(other *Error) bool {
	if other == nil || other.Type != e.Type || other.Message != e.Message {
		return false
	}
	return bytes.Equal(other.Value, e.Value) && agree(e.Fields, other.Fields) && agree(e.Hidden, other.Hidden)
}

func agree(ours, theirs map[string]json.RawMessage) bool {
	for name, value := range ours {
		if other, ok := theirs[name]; ok && !bytes.Equal(other, value) {
			return false
		}
	}
	return true
}

// As sets target to a copy of this link if target points to its type. Unexported fields are zero.
func (e *Error) As(target any) bool {
	v := reflect.ValueOf(target).Elem()
	if linked.NameOf(v.Type()) != e.Type {
		return false
	}
	rebuilt, _ := e.rebuild(v.Type(), exportedOnly) // the type matches even if a field no longer does
	v.Set(rebuilt)
	return true
}
