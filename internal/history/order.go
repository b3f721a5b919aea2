package history

import (
	"errors"
	"fmt"
	"time"
	"unicode/utf8"
)

// MaxReason is the most bytes that the reason for an order may have.
const MaxReason = 4096

// Order says who has asked for an action, why, and how fast.
type Order struct {
	By string `json:"by,omitempty"`
	// Reason passes through the codecs, since it may name a customer.
	Reason string `json:"reason,omitempty"`
	// Pace is the least time between two instances that go on after orders with this same pace. Zero is no limit.
	Pace time.Duration `json:"pace,omitempty"`
}

// Check says what is wrong with an order, which may be nil.
func (o *Order) Check() error {
	switch {
	case o == nil:
		return nil
	case len(o.Reason) > MaxReason:
		return fmt.Errorf("%w: the reason has %d bytes, and the limit is %d", ErrTooLarge, len(o.Reason), MaxReason)
	case !utf8.ValidString(o.Reason):
		return errors.New("the reason is not valid UTF-8")
	case o.Pace < 0:
		return fmt.Errorf("the time between instances is %v, and cannot be negative", o.Pace)
	case o.By == "":
		return nil
	}
	return CheckName("the user's name", o.By)
}

// Unpaced returns the order without its pace, or nil if it has nothing else.
func (o *Order) Unpaced() *Order {
	if o == nil || o.By == "" && o.Reason == "" {
		return nil
	}
	return &Order{By: o.By, Reason: o.Reason}
}

// NewOrderRefused returns the event which says why an order, which was a message, has not been carried out.
func NewOrderRefused(order *Event, reason error) Event {
	return Event{Kind: OrderRefused, Name: order.Kind.String(), Op: order.Op, Key: order.Key, Order: order.Order.Unpaced(), Err: Capture(reason)}
}
