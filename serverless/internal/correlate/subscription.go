package correlate

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

// Entry is a subscription or a claim of some instance. It is stored in histories: add fields, and never rename one.
type Entry struct {
	Topic string `json:"topic"`
	// The other fields are empty in a claim.
	Workflow string   `json:"workflow,omitempty"`
	Event    string   `json:"event,omitempty"`
	Type     string   `json:"type,omitempty"`
	Shape    []string `json:"shape,omitempty"` // the attributes whose values are in the topic
	Open     []string `json:"open,omitempty"`
	// Wait tells the waits of one run apart. It is zero in a subscription that lasts as long as the instance.
	Wait int `json:"wait,omitempty"`
}

// subscriber is the value of a subscription.
type subscriber struct {
	Instance string   `json:"instance"`
	Workflow string   `json:"workflow"`
	Event    string   `json:"event"`
	Open     []string `json:"open,omitempty"`
}

// Entry returns the subscription to what the filter takes.
func (f Filter) Entry(wf *model.Workflow, event string, wait int) Entry {
	return Entry{Topic: f.topic(), Workflow: wf.ID, Event: event, Type: f.Type, Shape: f.shape(), Open: f.Open, Wait: wait}
}

// Same reports whether two entries differ only in their waits.
func (e Entry) Same(other Entry) bool {
	return e.Topic == other.Topic && e.Workflow == other.Workflow && e.Event == other.Event && slices.Equal(e.Open, other.Open)
}

func (e Entry) row(instance string) storage.Subscription {
	if e.Event == "" {
		return storage.Subscription{Topic: e.Topic, Key: "holder", Value: instance, Instance: instance}
	}
	value, _ := json.Marshal(subscriber{instance, e.Workflow, e.Event, e.Open}) // strings always encode
	return storage.Subscription{Topic: e.Topic, Key: digest(string(value), e.Wait), Value: string(value), Instance: instance}
}

// Standing returns the subscriptions that an instance has for the rest of its life: to the events that can only be its
// own. So one that comes before its state is kept.
func Standing(wf *model.Workflow, known Known) (entries []Entry) {
	for _, name := range wf.Awaited() {
		def := wf.Events[name]
		if !slices.ContainsFunc(def.Correlation, model.Correlation.Shared) ||
			slices.ContainsFunc(def.Correlation, func(c model.Correlation) bool { return c.Expr != nil }) {
			continue
		}
		if f, _ := NewFilter(def, known, nil, jq.Variables{}); f.Open == nil { // it has no expression that could fail
			entries = append(entries, f.Entry(wf, name, 0))
		}
	}
	return entries
}

// Claim returns what an instance must hold to get the start events that have these values. There is none if each start
// event starts an instance of its own.
func Claim(wf *model.Workflow, known Known) (Entry, bool) {
	names := wf.StartEvents()
	if len(names) == 0 || !wf.Returns() && (len(names) == 1 || !wf.State(wf.Start).AllEvents) {
		return Entry{}, false
	}
	common := Known{}
	for attribute, value := range known {
		lacks := func(name string) bool {
			return !slices.Contains(wf.Events[name].Correlation, model.Correlation{Attribute: attribute})
		}
		if !slices.ContainsFunc(names, lacks) {
			common[attribute] = value
		}
	}
	return Entry{Topic: "serverless/claims/" + digest(wf.ID, common)}, true
}

// shapesOf is the topic that lists the sets of attributes by which events of a type were ever wanted. It lets an event
// find an instance whose definition no file has any more.
func shapesOf(eventType string) string { return "serverless/shapes/" + digest(eventType) }

// Change is the input of the step that changes an instance's entries.
type Change struct {
	Add    []Entry `json:"add,omitempty"`
	Remove []Entry `json:"remove,omitempty"`
}

// Apply makes the change. It is safe to repeat.
func (c Change) Apply(ctx context.Context, st storage.Subscriptions, instance string) error {
	for _, e := range c.Add {
		names, _ := json.Marshal(e.Shape) // strings always encode
		if err := st.Subscribe(ctx, storage.Subscription{Topic: shapesOf(e.Type), Key: digest(e.Shape), Value: string(names)}); err != nil {
			return err
		}
		if err := st.Subscribe(ctx, e.row(instance)); err != nil {
			return err
		}
	}
	for _, e := range c.Remove {
		if err := st.Unsubscribe(ctx, e.row(instance)); err != nil {
			return err
		}
	}
	return nil
}

// All returns the subscriptions of a topic.
func All(ctx context.Context, st storage.Subscriptions, topic string) (all []storage.Subscription, err error) {
	const page = 500
	for after := ""; ; after = all[len(all)-1].Key {
		rows, err := st.Subscribers(ctx, topic, after, page)
		if all = append(all, rows...); err != nil || len(rows) < page {
			return all, err
		}
	}
}
