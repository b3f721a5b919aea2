package history

import (
	"errors"
	"io"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/linked"
)

type (
	oldLimit struct {
		Max   int
		Inner error
		Card  struct{ Number, Brand string }
		code  int
	}
	newLimit struct {
		Limit int   `saga:"was=Ceiling,Max"`
		Cause error `saga:"was=Inner"`
		Card  struct {
			Last4 string `saga:"was=Number"`
			Brand string
		}
		status int `saga:"was=code"`
	}
	narrowerLimit struct{ Card struct{ Brand string } }
)

func (oldLimit) Error() string      { return "over the limit" }
func (newLimit) Error() string      { return "over the limit" }
func (narrowerLimit) Error() string { return "over the limit" }

func (e oldLimit) Is(target error) bool { return target == errDeclined && e.code == 402 }
func (e newLimit) Is(target error) bool { return target == errDeclined && e.status == 402 }

// storedAs returns an oldLimit as it is read once its type has been edited to be T.
func storedAs[T error](t *testing.T) *Error {
	old := oldLimit{Max: 500, Inner: io.EOF, code: 402}
	old.Card.Number, old.Card.Brand = "4242", "visa"
	e := stored(t, old)
	e.Type = linked.NameOf(reflect.TypeFor[T]())
	return e
}

func TestRenamedFieldsAreFoundByTheirFormerNames(t *testing.T) {
	e := storedAs[newLimit](t)
	got, ok := errors.AsType[newLimit](e)
	if !ok || got.Limit != 500 || !errors.Is(got.Cause, io.EOF) || got.Card.Last4 != "4242" || got.Card.Brand != "visa" {
		t.Errorf("got %#v", got)
	}
	if !errors.Is(e, errDeclined) {
		t.Error("the Is method did not get its renamed field")
	}
}

func TestAsKeepsTheFieldsThatStillFit(t *testing.T) {
	if got, ok := errors.AsType[narrowerLimit](storedAs[narrowerLimit](t)); !ok || got.Card.Brand != "visa" {
		t.Errorf("got %#v", got)
	}
}

type detailed struct {
	At     time.Time
	Detail any
}

func (detailed) Error() string { return "it failed" }

func TestFieldsKeepTheirDigitsAndTakeNoLocalZone(t *testing.T) {
	defer func(zone *time.Location) { time.Local = zone }(time.Local)
	time.Local = time.FixedZone("here", 3600)
	at := time.Date(2030, 1, 2, 3, 4, 5, 0, time.Local)

	e := stored(t, stored(t, detailed{at, int64(math.MaxInt64)}))
	if got, _ := errors.AsType[detailed](e); got.Detail != int64(math.MaxInt64) || !got.At.Equal(at) || got.At.Location() == time.Local {
		t.Errorf("got %#v", got)
	}
	e.Stamps = nil // as earlier releases stored it
	if got, _ := errors.AsType[detailed](e); got.Detail != float64(math.MaxInt64) || got.At.Location() != time.Local {
		t.Errorf("an old link reads as %#v", got)
	}
}
