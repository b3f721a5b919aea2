package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/linked"
	"github.com/sagagen/saga/internal/payload"
)

// Marker is an error that only tells the engine how to treat the one that it wraps. It is not stored, so that an old
// error which a handler passes on does not steer that handler's retries.
type Marker interface {
	error
	Marked() error
}

// wellKnown are the standard sentinels that errors often match through an Is method. An error that matches one is stored
// as if it wrapped it, because releases that do not know Error.Matches understand that too.
var wellKnown = []error{
	context.Canceled, context.DeadlineExceeded, os.ErrDeadlineExceeded, errors.ErrUnsupported,
	fs.ErrNotExist, fs.ErrExist, fs.ErrPermission,
}

// Capture turns err into what the history keeps, cut to MaxError bytes. It returns nil for nil.
func Capture(err error) *Error {
	if err == nil {
		return nil
	}
	return captureWithinLimit(err, true)
}

// describe is Capture for an error that is only to be compared with a link. It stores no matches, since looking for
// them compares errors in turn.
func describe(err error) *Error { return captureWithinLimit(err, false) }

func captureWithinLimit(err error, findMatches bool) *Error {
	// Each pass that comes out too large halves the length of texts and fields. Links are dropped only when those are
	// short already, since errors.Is needs the sentinels at the end of the chain.
	for c := (capture{text: MaxError, links: 256, findMatches: findMatches}); ; c.text /= 2 {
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

// capture is one pass over an error, with its limits: text is the most bytes that a message or a field may have, and
// links is how many more links may be stored. The limit on links also ends a cycle of errors.
type capture struct {
	text, links int
	findMatches bool
}

func (c *capture) link(err error) (e *Error) {
	for m, ok := err.(Marker); ok; m, ok = err.(Marker) { //nolint:errorlint // looks at this link alone
		err = m.Marked()
	}
	c.links--
	if stored, ok := err.(*Error); ok && stored != nil { //nolint:errorlint // looks at this link alone
		return c.relink(stored)
	}
	e = &Error{Type: linked.NameOf(reflect.TypeOf(err))}
	defer func() {
		if r := recover(); r != nil && e.Message == "" {
			e.Message = c.cut(fmt.Sprintf("%T, whose Error method panicked: %v", err, r))
		}
	}()
	e.Message = c.cut(err.Error())

	causes := causesOf(err)
	method, hasIs := err.(matcher) //nolint:errorlint // looks at this link alone
	if hasIs {
		for _, known := range wellKnown {
			if ask(method, known) {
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
	v := reflect.Indirect(reflect.ValueOf(err))
	c.fields(e, v, kept)
	if hasIs {
		c.hiddenState(e, v, kept)
	}
	if hasIs && c.findMatches {
		c.answers(e, method)
	}
	return e
}

// causesOf returns, in a slice of its own, what err unwraps to.
func causesOf(err error) []error {
	switch err := err.(type) { //nolint:errorlint // looks at this link alone
	case interface{ Unwrap() error }:
		return []error{err.Unwrap()}
	case interface{ Unwrap() []error }:
		return slices.Clone(err.Unwrap())
	}
	return nil
}

func (c *capture) fields(e *Error, v reflect.Value, causes []error) {
	if v.Kind() != reflect.Struct {
		e.Value = c.stampedValue(e, "", v)
		return
	}
	for f := range exportedFields(v) {
		name, field := f.name, f.value
		if field.Type() != errorType {
			if data := c.stampedValue(e, name, field); data != nil {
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
	return slices.IndexFunc(causes, func(cause error) bool { return v.Comparable() && v.Equal(reflect.ValueOf(cause)) })
}

// value returns no JSON for what cannot be encoded or does not fit.
func (c *capture) value(v any) payload.Value {
	encoded, err := payload.Encode(v)
	if err != nil || len(encoded.JSON) > c.text {
		return payload.Value{}
	}
	return encoded
}

// stampedValue is value, and stores the stamp under the key if decoding needs it.
func (c *capture) stampedValue(e *Error, key string, v reflect.Value) json.RawMessage {
	encoded := c.value(v.Interface())
	isScalar := v.Kind() == reflect.Bool || v.Kind() == reflect.String || v.CanInt() || v.CanUint() || v.CanFloat()
	if encoded.JSON != nil && !isScalar && len(encoded.Stamp) <= c.text {
		put(&e.Stamps, key, encoded.Stamp)
	}
	return encoded.JSON
}

// relink copies a link that was stored before, within the pass's limits.
func (c *capture) relink(old *Error) *Error {
	e := &Error{Type: old.Type, Message: c.cut(old.Message), Stamps: old.Stamps, Wrapped: old.Wrapped}
	e.Matches, e.Ask = c.fitting(old.Matches), old.Ask
	if len(old.Value) <= c.text {
		e.Value = old.Value
	}
	e.Fields, e.Hidden = c.shortValues(old.Fields), c.shortValues(old.Hidden)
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
	if e.Ask == askAny && e.parts() < old.parts() {
		e.Ask = askOwnType
	}
	return e
}

// parts counts the values and errors that a link holds, to tell whether a copy of it has lost any.
func (e *Error) parts() int {
	return min(len(e.Value), 1) + len(e.Fields) + len(e.Hidden) + len(e.Held) + len(e.Causes)
}

// shortValues returns those of the values that are within the pass's limit.
func (c *capture) shortValues(all map[string]json.RawMessage) (short map[string]json.RawMessage) {
	for name, data := range all {
		if len(data) <= c.text {
			put(&short, name, data)
		}
	}
	return short
}

// cut shortens a text to the pass's limit. It also makes the text valid UTF-8, so that it is the same before and after it is stored.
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
