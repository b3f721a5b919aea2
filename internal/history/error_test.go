package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
)

type base struct{ Region string }

// coded matches any other with its code.
type coded struct {
	base
	Code     int
	Detail   string
	Password string `json:"-"`
	Retry    func()
	Inner    error
	hidden   int
}

func (c *coded) Error() string { return fmt.Sprint("code ", c.Code, c.Detail) }

func (c *coded) Is(target error) bool {
	other, ok := target.(*coded)
	return ok && other.Code == c.Code
}

type plain struct{ Field string }

func (plain) Error() string { return "the same text" }

type loop struct{}

func (loop) Error() string   { return "loop" }
func (l loop) Unwrap() error { return l }

func stored(t *testing.T, err error) *Error {
	t.Helper()
	data := Capture(err).encode()
	if len(data) > MaxError {
		t.Errorf("the stored error has %d bytes", len(data))
	}
	e := new(Error)
	if err := json.Unmarshal(data, e); err != nil {
		t.Fatal(err)
	}
	return e
}

func TestStoredErrorsMatchWhatTheOriginalsDid(t *testing.T) {
	dial := &net.OpError{Op: "dial", Err: fmt.Errorf("connect: %w", syscall.ECONNREFUSED)}
	for _, c := range []struct{ err, target error }{
		{fmt.Errorf("a: %w", io.EOF), io.EOF}, {fmt.Errorf("a: %v", io.EOF), io.EOF}, //nolint:errorlint // the point is that it is not wrapped
		{io.EOF, io.ErrUnexpectedEOF}, {errors.Join(io.EOF, context.Canceled), context.Canceled},
		{dial, syscall.ECONNREFUSED}, {dial, syscall.EPIPE}, {syscall.ENOSYS, errors.ErrUnsupported},
		{&coded{Code: 1, Detail: "x"}, &coded{Code: 1}}, {&coded{Code: 1}, &coded{Code: 2}}, {&coded{Inner: io.EOF}, io.EOF},
		{plain{"a"}, plain{"a"}}, {plain{"a"}, plain{"b"}}, {plain{}, errors.New("the same text")},
	} {
		twice := stored(t, fmt.Errorf("again: %w", stored(t, c.err)))
		if want := errors.Is(c.err, c.target); errors.Is(stored(t, c.err), c.target) != want || errors.Is(twice, c.target) != want {
			t.Errorf("errors.Is(%#v, %#v) is %v, but not once stored", c.err, c.target, want)
		}
	}
}

func TestAsRebuildsExportedFields(t *testing.T) {
	e := stored(t, fmt.Errorf("a: %w", &coded{base: base{"eu"}, Code: 7, Password: "hunter2", Retry: func() {}, Inner: io.EOF, hidden: 1}))
	var got *coded
	if !errors.As(e, &got) || got.Code != 7 || got.Region != "eu" || got.hidden != 0 || !errors.Is(got.Inner, io.EOF) {
		t.Errorf("got %+v", got)
	}
	if strings.Contains(string(e.encode()), "hunter2") || errors.As(e, new(plain)) {
		t.Errorf("stored as %s", e.encode())
	}
}

func TestLargeAndOddErrorsAreCutAndStillMatch(t *testing.T) {
	deep, wide := io.EOF, []error{io.EOF}
	for range 100 {
		deep, wide = fmt.Errorf("%s: %w", strings.Repeat("é", 500), deep), append(wide, errors.New(strings.Repeat("\x00", 5000)))
	}
	for name, err := range map[string]error{
		"long": fmt.Errorf("%s: %w", strings.Repeat("x", 1<<20), io.EOF), "deep": deep, "wide": errors.Join(wide...),
		"large field": errors.Join(&coded{Detail: strings.Repeat("x", 1<<20)}, io.EOF),
		"cycle":       errors.Join(io.EOF, loop{}), "nil pointer": errors.Join(io.EOF, fmt.Errorf("%w", (*coded)(nil))),
	} {
		if !errors.Is(stored(t, err), io.EOF) {
			t.Errorf("%s: the sentinel is lost", name)
		}
	}
	if text := strings.Repeat("x", MaxError-100); stored(t, errors.New(text)).Message != text {
		t.Error("an error within the limit was cut")
	}
}
