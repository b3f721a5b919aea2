package correlate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/cloudevent"
	"github.com/sagagen/saga/serverless/internal/model"
)

// Errors with which an event is refused.
var (
	ErrInvalid   error = &refusal{"invalid CloudEvent", runtime.ErrInvalid}
	ErrUnwanted  error = &refusal{"no instance waits for the event, and it starts none", runtime.ErrNotFound}
	ErrAmbiguous error = &refusal{"the event could be for several instances", runtime.ErrRefused}
)

// refusal is one of the runtime's errors in other words.
type refusal struct {
	message string
	class   error
}

func (r *refusal) Error() string { return r.message }
func (r *refusal) Unwrap() error { return r.class }

// Router gives events to instances.
type Router struct {
	Store     *hub.Hub
	Codecs    []history.Codec
	Client    runtime.Client
	Workflows []*model.Workflow
	// StartInput is the input of an instance that an event starts.
	StartInput any
}

// delivery is one event on its way.
type delivery struct {
	*Router
	event cloudevent.Event
	value payload.Value

	reached   []string        // instances
	taken     map[string]bool // workflows
	ambiguous error
}

// Deliver returns the instances that have the event, durably. After any error it is safe to repeat.
func (r *Router) Deliver(ctx context.Context, e cloudevent.Event) (instances []string, err error) {
	if err := e.Check(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	d := &delivery{Router: r, event: e, taken: map[string]bool{}}
	if d.value, err = history.NewSentValue("the event", e); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if id := e.Attribute(Address); id != "" {
		err = d.toAddress(ctx, id)
	} else if err = d.toSubscribers(ctx); err == nil {
		err = d.toStarts(ctx)
	}
	switch {
	case err != nil:
	case d.ambiguous != nil:
		err = d.ambiguous
	case d.reached == nil:
		err = fmt.Errorf("%w: it has the type %.200q and the source %.200q", ErrUnwanted, e.Attribute("type"), e.Attribute("source"))
	}
	return d.reached, err
}

// send goes to the store itself, since a client would refuse a name that only the instance's own definition still has.
func (d *delivery) send(ctx context.Context, id, workflow, name string) error {
	e := history.Event{Kind: history.EventReceived, Time: time.Now(), Name: name}
	e.SetValue(d.value)
	m := storage.Message{ID: id, Key: digest(d.event.Identity(), name), MaxUnread: history.MaxUnread}
	if err := instance.Send(ctx, d.Store, m, e, d.Codecs); err != nil {
		return fmt.Errorf("send to %q: %w", id, err)
	}
	if d.taken[workflow] = true; !slices.Contains(d.reached, id) {
		d.reached = append(d.reached, id)
	}
	return nil
}

func gone(err error) bool {
	return errors.Is(err, storage.ErrFinished) || errors.Is(err, storage.ErrNotFound)
}

// toAddress goes by the definition that the instance started with.
func (d *delivery) toAddress(ctx context.Context, id string) error {
	if err := history.CheckName(Address, id); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	events, err := d.Client.History(ctx, id)
	var wf *model.Workflow
	if i := slices.IndexFunc(events, func(e runtime.HistoryEvent) bool { return e.Kind == runtime.SideEffectRecorded }); i >= 0 {
		if json.Unmarshal(events[i].Payload, &wf) != nil {
			wf = nil // it is no instance of a definition
		}
	} else if i := slices.IndexFunc(d.Workflows, func(w *model.Workflow) bool { return err == nil && w.ID == events[0].Workflow }); i >= 0 {
		wf = d.Workflows[i]
	}
	if wf != nil {
		for _, name := range slices.Sorted(maps.Keys(wf.Events)) {
			if def := wf.Events[name]; err == nil && !def.Produced && Fixed(def).Match(d.event) {
				err = d.send(ctx, id, wf.ID, name)
			}
		}
	}
	if gone(err) {
		return fmt.Errorf("%w: %w", ErrUnwanted, err)
	}
	return err
}

type candidate struct {
	subscriber
	row storage.Subscription
}

func (d *delivery) candidates(ctx context.Context) (found []candidate, err error) {
	f := Filter{Type: d.event.Attribute("type")}
	shapes, err := All(ctx, d.Store, shapesOf(f.Type))
	if err != nil {
		return nil, err
	}
	for _, shape := range shapes {
		var names []string
		if json.Unmarshal([]byte(shape.Value), &names) != nil || !has(d.event, names) {
			continue
		}
		f.Values = map[string]string{}
		for _, name := range names {
			f.Values[name] = d.event.Attribute(name)
		}
		rows, err := All(ctx, d.Store, f.topic())
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if c := (candidate{row: row}); json.Unmarshal([]byte(row.Value), &c.subscriber) == nil && has(d.event, c.Open) {
				found = append(found, c)
			}
		}
	}
	return found, nil
}

// toSubscribers tries every instance, so that one with a full inbox keeps the event from no other.
func (d *delivery) toSubscribers(ctx context.Context) error {
	found, err := d.candidates(ctx)
	unsure := map[string][]candidate{}
	for _, c := range found {
		if c.Open != nil {
			unsure[c.Workflow] = append(unsure[c.Workflow], c)
		} else if failure := d.offer(ctx, c); err == nil {
			err = failure
		}
	}
	for _, workflow := range slices.Sorted(maps.Keys(unsure)) {
		if err == nil && !d.taken[workflow] {
			err = d.toOnly(ctx, unsure[workflow])
		}
	}
	return err
}

func (d *delivery) offer(ctx context.Context, c candidate) error {
	err := d.send(ctx, c.Instance, c.Workflow, c.Event)
	if gone(err) {
		return d.Store.Unsubscribe(ctx, c.row)
	}
	return err
}

// toOnly is for instances that do not know the values that are theirs. It never guesses between two, since the event
// may be one customer's payment.
func (d *delivery) toOnly(ctx context.Context, waiting []candidate) error {
	var live []candidate
	for _, c := range waiting {
		row, err := instance.Row(ctx, d.Store, c.Instance)
		switch {
		case err != nil:
			return err
		case row == nil || row.Status.Ended():
			if err := d.Store.Unsubscribe(ctx, c.row); err != nil {
				return err
			}
		case live != nil && live[0].Instance != c.Instance:
			d.taken[c.Workflow] = true
			d.ambiguous = fmt.Errorf("%w: %q and %q wait for it, and know no value of %s; name one in the attribute %s, or give the correlation a contextAttributeValue",
				ErrAmbiguous, live[0].Instance, c.Instance, strings.Join(c.Open, ", "), Address)
			return nil
		default:
			live = append(live, c)
		}
	}
	for _, c := range live {
		if err := d.offer(ctx, c); err != nil {
			return err
		}
	}
	return nil
}
