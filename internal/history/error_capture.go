package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"strings"
)

// Marker is an error that only tells the engine how to treat the one that it wraps. It is not stored, so that an old
// error which a handler passes on does not steer that handler's retries.
type Marker interface {
	error
	Marked() error
}

// wellKnown are sentinels that other types claim to be through an Is method, which a stored link does not have.
var wellKnown = []error{
	context.Canceled, context.DeadlineExceeded, os.ErrDeadlineExceeded, errors.ErrUnsupported,
	fs.ErrNotExist, fs.ErrExist, fs.ErrPermission,
}

// Capture turns err into what the history keeps, cut to MaxError bytes. It returns nil for nil.
func Capture(err error) *Error {
	if err == nil {
		return nil
	}
	// Long texts and fields go first and links last, since errors.Is needs the short links at the chain's end.
	for c := (capture{text: MaxError, links: 256}); ; c.text /= 2 {
		if c.text < 128 {
			c.text, c.links = 128, c.links/2
		}
		left := c
		if e := left.link(err); len(e.encode()) <= MaxError || c.links <= 1 {
			return e
		}
	}
}

// Errorf is Capture of fmt.Errorf.
func Errorf(format string, args ...any) *Error { return Capture(fmt.Errorf(format, args...)) }

func (e *Error) encode() []byte {
	data, _ := json.Marshal(e) // cannot fail: the raw parts came from the encoder or through the decoder
	return data
}

// capture is what one pass may still use: bytes for each text, and links in all, which also ends a cycle.
type capture struct{ text, links int }

func (c *capture) link(err error) (e *Error) {
	for m, ok := err.(Marker); ok; m, ok = err.(Marker) { //nolint:errorlint // looks at this link alone
		err = m.Marked()
	}
	c.links--
	if stored, ok := err.(*Error); ok && stored != nil { //nolint:errorlint // looks at this link alone
		return c.relink(stored)
	}
	e = &Error{Type: typeName(reflect.TypeOf(err))}
	defer func() {
		if r := recover(); r != nil && e.Message == "" {
			e.Message = c.cut(fmt.Sprintf("%T, whose Error method panicked: %v", err, r))
		}
	}()
	e.Message = c.cut(err.Error())

	var causes []error
	switch err := err.(type) { //nolint:errorlint // looks at this link alone
	case interface{ Unwrap() error }:
		causes = append(causes, err.Unwrap())
	case interface{ Unwrap() []error }:
		causes = append(causes, err.Unwrap()...)
	}
	if is, ok := err.(interface{ Is(error) bool }); ok {
		for _, known := range wellKnown {
			if is.Is(known) {
				causes = append(causes, known)
			}
		}
	}
	var kept []error
	for _, cause := range causes {
		if cause != nil && c.links > 0 {
			kept, e.Causes = append(kept, cause), append(e.Causes, c.link(cause))
		}
	}
	c.fields(e, reflect.Indirect(reflect.ValueOf(err)), kept)
	return e
}

func (c *capture) fields(e *Error, v reflect.Value, causes []error) {
	if v.Kind() != reflect.Struct {
		e.Value = c.value(v)
		return
	}
	for name, field := range storedFields(v) {
		if field.Type() != errorType {
			if data := c.value(field); data != nil {
				put(&e.Fields, name, data)
			}
			continue
		}
		if field.IsNil() {
			continue
		}
		if i := indexOf(causes, field.Elem()); i >= 0 {
			put(&e.Wrapped, name, i)
		} else if c.links > 0 {
			put(&e.Held, name, c.link(field.Interface().(error)))
		}
	}
}

func indexOf(causes []error, v reflect.Value) int {
	for i, cause := range causes {
		if v.Comparable() && v.Equal(reflect.ValueOf(cause)) {
			return i
		}
	}
	return -1
}

// value returns nil for what cannot be encoded or does not fit.
func (c *capture) value(v reflect.Value) json.RawMessage {
	data, err := Marshal("", v.Interface())
	if err != nil || len(data) > c.text {
		return nil
	}
	return data
}

// relink copies a link that was stored before, within what is left.
func (c *capture) relink(old *Error) *Error {
	e := &Error{Type: old.Type, Message: c.cut(old.Message), Wrapped: old.Wrapped}
	if len(old.Value) <= c.text {
		e.Value = old.Value
	}
	for name, data := range old.Fields {
		if len(data) <= c.text {
			put(&e.Fields, name, data)
		}
	}
	for _, cause := range old.Causes {
		if cause != nil && c.links > 0 {
			e.Causes = append(e.Causes, c.link(cause))
		}
	}
	for name, held := range old.Held {
		if held != nil && c.links > 0 {
			put(&e.Held, name, c.link(held))
		}
	}
	return e
}

// cut also makes the text valid UTF-8, so that it is the same before and after it is stored.
func (c *capture) cut(text string) string {
	if len(text) > c.text {
		text = text[:c.text] + "… (cut)"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}
