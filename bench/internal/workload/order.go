// Package workload defines what every system is measured on, and checks that they did it. It knows no system.
//
// A saga is three steps that do nothing, each with about 100 bytes of JSON in and out. The first two have an undo. In one
// saga of ten the third fails, and the other two are undone, last first. Each client starts a saga, waits for its
// result, and starts the next.
//
// The cases that need children, events or slow steps have workflows of their own, which take a Task.
package workload

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Order is the input and the output of a saga and of each of its steps.
type Order struct {
	Client int    `json:"client"`
	Number int    `json:"number"` // among its client's sagas, from 0
	Stage  int    `json:"stage"`  // how many steps it has been through
	Note   string `json:"note"`
	// Wait makes a saga sleep after its first step. It serves to fill tables, and is zero in what is measured.
	Wait time.Duration `json:"wait,omitempty"`
}

// note brings a payload to its size.
const note = "two blue kettles, to be left with the people next door"

// NewOrder returns the input of one of a client's sagas.
func NewOrder(client, number int) Order {
	return Order{Client: client, Number: number, Note: note}
}

// ErrDeclined is how the third step fails. No system may retry it.
var ErrDeclined = errors.New("the carrier declined the parcel")

// Fails reports whether the saga's third step fails.
func (o Order) Fails() bool { return (o.Client+o.Number)%10 == 9 }

// CheckResult says what is wrong with out and err as the result of the saga whose input was o.
func (o Order) CheckResult(out Order, err error) error {
	want := o
	want.Stage = 3
	switch {
	case err == nil && o.Fails():
		return fmt.Errorf("%s succeeded, though its third step failed", o.name())
	case err == nil && out != want:
		return fmt.Errorf("%s returned %+v, want %+v", o.name(), out, want)
	// Not every system keeps an error's identity in storage.
	case err != nil && (!o.Fails() || !strings.Contains(err.Error(), ErrDeclined.Error())):
		return fmt.Errorf("%s: %w", o.name(), err)
	}
	return nil
}

func (o Order) name() string { return fmt.Sprintf("saga %d of client %d", o.Number, o.Client) }
