// Package attempt is what the context of a running step or rollback carries, and what its body can say back. It must
// not know how attempts are scheduled or stored.
package attempt

import (
	"context"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/payload"
)

// Info describes a running attempt.
type Info struct {
	engine.Attempt
	InstanceID string
	Workflow   string
	Metadata   map[string]string

	Supervisor Supervisor
	// Cancel cancels the body's context.
	Cancel context.CancelCauseFunc
	Warner *payload.Warner

	keySpent atomic.Bool
	misfit   atomic.Pointer[error]
}

// Supervisor makes an attempt's checkpoints durable, and hears its heartbeats.
type Supervisor interface {
	Save(context.Context, engine.Checkpoint) error
	Heartbeat()
}

// SpendKey reports whether this is the first time that the running body uses its key to guard a transaction. A second
// transaction under the same key would be taken for a repeat of the first.
func (i *Info) SpendKey() bool { return !i.keySpent.Swap(true) }

// Again returns the attempt as a second run of its body would find it.
func (i *Info) Again() *Info {
	return &Info{Attempt: i.Attempt, InstanceID: i.InstanceID, Workflow: i.Workflow, Metadata: i.Metadata, Supervisor: i.Supervisor, Cancel: i.Cancel, Warner: i.Warner}
}

// Decode decodes a value that a body reads while it runs, such as its checkpoint. If the value no longer fits, the attempt
// counts as one that this code cannot run, whatever the body goes on to return: retrying would end in a rollback. A body
// may still try another type.
func (i *Info) Decode(what string, v payload.Value, ptr any) error {
	err := payload.Decode(v, ptr, func(err error) { i.Warner.Misread(what+" stored for "+i.Handler, err) })
	if err != nil {
		err = undecodable(what, i.Handler, err)
		// A body that ignores the error would start from nothing, and repeat what it has done. It must not be stopped if it
		// may be counting on encoding/json's own error, to tell which of its types was stored.
		if t := reflect.TypeOf(ptr); i.Cancel != nil && t.Kind() == reflect.Pointer && payload.Readable(payload.Value{JSON: v.JSON}, t.Elem()) == nil {
			i.Cancel(err)
		}
	}
	i.misfit.Store(&err)
	return err
}

// Misfit returns the error of the latest Decode.
func (i *Info) Misfit() error {
	if err := i.misfit.Load(); err != nil {
		return *err
	}
	return nil
}

type contextKey struct{}

// With returns a context that carries info.
func With(ctx context.Context, info *Info) context.Context {
	return context.WithValue(ctx, contextKey{}, info)
}

// From returns the attempt that ctx belongs to, or nil.
func From(ctx context.Context) *Info {
	info, _ := ctx.Value(contextKey{}).(*Info)
	return info
}

// Final marks an error that ends the retries.
type Final struct{ marker }

// Delayed marks an error after which the next wait is exactly Delay.
type Delayed struct {
	marker
	Delay time.Duration
}

// NewFinal wraps err in a Final.
func NewFinal(err error) error { return &Final{marker{err}} }

// NewDelayed wraps err in a Delayed.
func NewDelayed(err error, d time.Duration) error { return &Delayed{marker{err}, d} }

type marker struct{ err error }

func (m marker) Error() string { return m.err.Error() }
func (m marker) Unwrap() error { return m.err }
func (m marker) Marked() error { return m.err }
