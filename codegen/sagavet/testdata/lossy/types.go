// Package lossy stores values that may lose data.
package lossy

import (
	"context"
	"encoding/json"
	"math/big"
	"sync"
	"time"

	"github.com/sagagen/saga/codegen/sagavet/testdata/money"
	"github.com/sagagen/saga/runtime"
)

type Order struct {
	ID       string
	discount int          // want `a parameter of step Charge may lose data: Order has the unexported field discount.* \[lossy\]`
	cache    []byte       //sagavet:ignore lossy it is filled again on demand
	Total    money.Amount // want `at .Total, money.Amount has the unexported field scale`
	Tax      money.Amount
	Limit    **int // want `at .Limit, \*\*int is a pointer to a pointer`
	Meta     any
	Attrs    map[string]any
	Scratch  any `json:"-"`
}

// Fine has all that must not be reported.
type Fine struct {
	sync.Mutex
	_      int
	once   sync.Once
	noCopy struct{}
	hint   string `json:"-"`
	At     time.Time
	Big    *big.Int
	Raw    json.RawMessage
	ByTime map[time.Time]Secret
	ID, Id string
}

type Secret struct{ text string }

func (s Secret) MarshalText() ([]byte, error)  { return []byte(s.text), nil }
func (s *Secret) UnmarshalText(b []byte) error { s.text = string(b); return nil }

type Labelled struct{ Cents int } // want `Labelled has MarshalJSON but no UnmarshalJSON`

func (Labelled) MarshalJSON() ([]byte, error) { return nil, nil }

type Dollars int // want `Dollars has UnmarshalJSON but no MarshalJSON`

func (*Dollars) UnmarshalJSON([]byte) error { return nil }

type Redacted string // want `Redacted has MarshalText but no UnmarshalText`

func (Redacted) MarshalText() ([]byte, error) { return []byte("***"), nil }

type Date struct{ time.Time } // want `Date is written by Date.MarshalJSON but read by time.Time.UnmarshalJSON`

func (Date) MarshalJSON() ([]byte, error) { return nil, nil }

type Model struct {
	ID       int
	Password string
}

type Customer struct {
	Model // want `Customer stores ID under the JSON name "ID", so Model.ID is not stored`
	ID    string
}

type Public struct {
	*Model           // want `so Model.Password is not stored`
	Mask   *struct{} `json:"Password,omitempty"`
}

// Message stands for a protobuf message.
type Message struct {
	Name   string
	opaque int
}

func (*Message) ProtoReflect() {}

//saga:event
type Paid struct {
	Cents int
	by    string // want `event Paid may lose data`
}

type Receipt struct {
	ID   string
	paid bool // want `the result of rollback Refund may lose data`
}

type Till interface {
	//saga:rollback=Refund
	Charge(ctx context.Context, o Order, f *Fine) (Labelled, error)
	Refund(ctx context.Context, o Order, f *Fine) (Receipt, error)
	//saga:step
	Enrol(ctx context.Context, d Dollars, r Redacted, born Date, c Customer, p Public, m *Message) error
	//saga:step
	Note(ctx context.Context, v any) (any, error)
}

//saga:workflow
func Quote(ctx runtime.Context, r money.Rate) (Order, error) { // want `a parameter of workflow Quote may lose data: money.Rate has the unexported field basis`
	return Order{Meta: Model{}}, nil // want `lossy.Model is stored in an any`
}
