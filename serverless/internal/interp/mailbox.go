package interp

import (
	"cmp"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/interpreter"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/cloudevent"
	"github.com/sagagen/saga/serverless/internal/correlate"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

// mailbox is what a run knows of its events.
type mailbox struct {
	known     correlate.Known
	held      []correlate.Entry // standing subscriptions
	claim     *correlate.Entry
	triggered bool // the start state has yet to take the event that started the instance

	// The engine hands out events by name alone, so one may reach a wait that it is not for. It goes into letters, and the
	// other waits are woken to look.
	letters  []letter
	sleepers []func()
	consumed map[string]bool // by identity: one event may be delivered under two names
	waits    int
}

// letter is an event under one of the definition's names.
type letter struct {
	name  string
	event cloudevent.Event
	// addressed is set if the sender chose this instance, and so no correlation applies.
	addressed bool
}

// wait is a wait for any, or for all, of some events.
type wait struct {
	names   []string // those still to come
	all     bool
	timeout time.Duration
	data    any  // what correlation expressions see
	routed  bool // the events find the instance without a subscription

	filters map[string]correlate.Filter
	entries []correlate.Entry
}

// listen subscribes, calls begin, and waits. The timeout counts from the end of begin.
func (r *run) listen(ctx runtime.Context, w *wait, begin func() error) (got []letter, expired bool, err error) {
	if err = r.aim(ctx, w); err == nil {
		err = begin()
	}
	if err == nil {
		expired, err = limit(ctx, w.timeout, func(ctx runtime.Context) error {
			for {
				l, err := r.next(ctx, w)
				if err != nil {
					return err
				}
				got = append(got, l)
				r.mail.known.Learn(r.Events[l.name], l.event)
				if w.names = slices.DeleteFunc(w.names, func(name string) bool { return name == l.name }); !w.all || len(w.names) == 0 {
					return nil
				}
				if err := r.aim(ctx, w); err != nil {
					return err
				}
			}
		})
	}
	if expired {
		err = nil
	}
	w.names = nil
	return got, expired, cmp.Or(err, r.aim(ctx, w))
}

func (r *run) next(ctx runtime.Context, w *wait) (letter, error) {
	m := &r.mail
	for {
		m.letters = slices.DeleteFunc(m.letters, func(l letter) bool { return m.consumed[l.event.Identity()] })
		i := slices.IndexFunc(m.letters, func(l letter) bool {
			f, wanted := w.filters[l.name]
			return wanted && (l.addressed || f.Match(l.event))
		})
		if i >= 0 {
			l := m.letters[i]
			if m.letters = slices.Delete(m.letters, i, i+1); l.event.Identity() != "" {
				m.consumed[l.event.Identity()] = true
			}
			return l, nil
		}
		if err := r.receive(ctx, w.names); err != nil {
			return letter{}, err
		}
	}
}

// receive waits until this wait, or another, has received an event.
func (r *run) receive(ctx runtime.Context, names []string) (failure error) {
	race, wake := runtime.WithCancel(ctx)
	defer wake()
	r.mail.sleepers = append(r.mail.sleepers, wake)
	futures := make([]runtime.Awaitable, len(names))
	for i, name := range names {
		futures[i] = runtime.Go(race, func(ctx runtime.Context) (none struct{}, _ error) {
			var payload jq.Value
			if err := interpreter.Wait(ctx, name, &payload); err == nil {
				r.mail.put(r.letter(name, payload.V))
			} else if ctx.Err() == nil {
				failure = err
				wake()
			}
			return none, nil
		})
	}
	_ = runtime.All(runtime.WithoutCancel(ctx), futures...) // they report through failure
	return cmp.Or(failure, ctx.Err())
}

func (m *mailbox) put(l letter) {
	sleepers := m.sleepers
	m.letters, m.sleepers = append(m.letters, l), nil
	for _, wake := range sleepers {
		wake()
	}
}

// letter takes a payload that is no CloudEvent, as Client.Send may give, for the data of one.
func (r *run) letter(name string, payload any) letter {
	if fields, ok := payload.(map[string]any); ok && fields["specversion"] != nil && fields["type"] != nil {
		e := cloudevent.Event(fields)
		if r.Rules >= model.Format2Rules {
			e, _ = e.Decoded() // the router refuses data that is not what it claims; from Client.Send it stays in base 64
		}
		return letter{name, e, e.Attribute(correlate.Address) != "" || e.Check() != nil}
	}
	def := r.Events[name]
	return letter{name, cloudevent.Event{"specversion": "1.0", "type": def.Type, "source": def.Source, "data": payload}, true}
}
