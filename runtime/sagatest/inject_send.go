package sagatest

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/runtime"
)

// send is the point of an event or a call that the scenario has sent.
type send struct {
	point
	isCall, inTx bool
	wasRefused   atomic.Bool
}

// faultyClient is the client of a scenario. It makes the faults in sends happen.
type faultyClient struct {
	runtime.Client
	trial *trial
}

func (c faultyClient) Send(ctx context.Context, id, event string, payload any, opts ...runtime.SendOption) error {
	c.trial.running.Add(1)
	defer c.trial.running.Add(-1)
	// Whatever is under way at this instant comes first, where otherwise the Go scheduler would choose. A scenario that does not
	// expect a send to take time may hold a mutex meanwhile, which would stop the clock.
	if c.trial.isReady || isCall(opts) {
		time.Sleep(time.Nanosecond)
	}
	sent := c.trial.newSend(id, event, opts)
	err := c.trial.disturbSend(ctx, sent, func(ctx context.Context, more ...runtime.SendOption) error {
		return c.Client.Send(ctx, id, event, payload, slices.Concat(opts, more)...)
	})
	sent.wasRefused.Store(err != nil)
	return err
}

func (r *trial) newSend(id, event string, opts []runtime.SendOption) *send {
	r.mu.Lock()
	defer r.mu.Unlock()
	sent := &send{point: r.newPoint(r.nextSite("", event), id), isCall: isCall(opts), inTx: option.Apply(option.Call{}, opts).InTx}
	r.sends = append(r.sends, sent)
	return sent
}

// delivery makes a send, with any further options.
type delivery func(context.Context, ...runtime.SendOption) error

// disturbSend calls deliver as the send's fault has it, and returns what the sender is told.
func (r *trial) disturbSend(ctx context.Context, sent *send, deliver delivery) error {
	if !r.strike(&sent.point) {
		return deliver(ctx)
	}
	switch sent.fault.Kind {
	case SendCrashes:
		r.host.crashAtNextAppend(sent.id)
	case SendRepeated:
		_ = deliver(ctx)
		time.Sleep(time.Nanosecond)
	case SendUnconfirmed:
		_ = deliver(ctx)
		return fmt.Errorf("the answer to %s was lost: %w", sent.site, ErrInjected)
	case SendLost:
		r.forsake(sent.id)
		return fmt.Errorf("%s was lost: %w", sent.site, ErrInjected)
	case SendLate:
		return r.sendLate(ctx, sent, deliver)
	}
	return deliver(ctx)
}

// sendLate makes the send even if its sender gives up first, as a request can arrive that was held up on its way.
func (r *trial) sendLate(ctx context.Context, sent *send, deliver delivery) error {
	heldUp := make(chan struct{})
	go func() {
		defer close(heldUp)
		r.awaitTimeout(sent.id, sent.step)
		time.Sleep(time.Nanosecond)
		r.forsake(sent.id)
	}()
	select {
	case <-heldUp:
		return deliver(ctx)
	case <-ctx.Done():
	}

	var discardReply runtime.SendOption
	if sent.isCall {
		discardReply = runtime.WithReply(nil)
	}
	r.running.Add(1)
	go func() {
		defer r.running.Add(-1)
		<-heldUp
		_ = deliver(r.over, discardReply)
	}()
	return fmt.Errorf("%s is late: %w", sent.site, ctx.Err())
}

// possibleInSend returns the kinds of fault that are worth trying in a send.
func (r *trial) possibleInSend(sent *send) []FaultKind {
	if sent.inTx { // a transaction's send is made once if it commits, and otherwise not at all
		return nil
	}
	kinds := []FaultKind{SendCrashes, SendRepeated, SendUnconfirmed}
	// A wait with no deadline says that the workflow counts on the event, however long that takes.
	if w := r.waiting[sent.id]; w != nil && w.hadDeadline[sent.step] {
		kinds = append(kinds, SendLost, SendLate)
	}
	return kinds
}
