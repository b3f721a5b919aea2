package interp

import (
	"slices"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/interpreter"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/cloudevent"
	"github.com/sagagen/saga/serverless/internal/correlate"
	"github.com/sagagen/saga/serverless/internal/model"
)

// SubscribeStep is the step that applies a correlate.Change.
const SubscribeStep = model.Reserved + "subscribe"

// subscribePolicy never gives up, since trouble with the database is no failure of the workflow.
var subscribePolicy = history.Policy{Retries: runtime.Unlimited, Delay: 100 * time.Millisecond, MaxDelay: 10 * time.Second, Jitter: 0.1, Timeout: time.Minute}

// change runs to its end whatever happens, so that the run always knows which entries it has.
func change(ctx runtime.Context, c correlate.Change) error {
	if len(c.Add)+len(c.Remove) == 0 {
		return nil
	}
	step := interpreter.StepCall{Name: SubscribeStep, Policy: subscribePolicy, Params: []any{c}}
	return interpreter.Step(runtime.WithoutCancel(ctx), step, nil)
}

// without returns those of the entries that are not among the others.
func without(entries, others []correlate.Entry) []correlate.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e correlate.Entry) bool { return slices.ContainsFunc(others, e.Same) })
}

// standing brings the standing subscriptions up to date with what is known, and returns the change that this needs.
func (r *run) standing() correlate.Change {
	had := r.mail.held
	r.mail.held = correlate.Standing(r.Workflow, r.mail.known)
	return correlate.Change{Add: without(r.mail.held, had), Remove: without(had, r.mail.held)}
}

// subscribe is called as a state begins. A correlation value that no event has given is taken from the instance's
// metadata or from the data, where they have the attribute's name.
func (r *run) subscribe(ctx runtime.Context) error {
	if len(r.Events)+len(r.mail.held) == 0 {
		return nil
	}
	metadata := cloudevent.Event{}
	for key, value := range ctx.Metadata() {
		metadata[key] = value
	}
	data, _ := r.data.(map[string]any)
	for _, def := range r.Events { // in any order: they only add the same values
		r.mail.known.Learn(def, metadata)
		r.mail.known.Learn(def, data)
	}
	return change(ctx, r.standing())
}

// aim sets a wait's filters from what is known now, and subscribes to what no standing subscription covers.
func (r *run) aim(ctx runtime.Context, w *wait) error {
	var wanted []correlate.Entry
	w.filters = map[string]correlate.Filter{}
	r.mail.waits++
	for _, name := range w.names {
		def := r.Events[name]
		f, err := correlate.NewFilter(def, r.mail.known, w.data, r.variables(ctx))
		if err != nil {
			return err
		}
		if w.filters[name] = f; w.routed {
			continue
		}
		for _, c := range def.Correlation {
			if c.Expr != nil && slices.Contains(f.Open, c.Attribute) {
				return c.Expr.Errorf("it gives no value for the attribute %s, so the event %q could be anyone's", c.Attribute, name)
			}
		}
		wanted = append(wanted, f.Entry(r.Workflow, name, r.mail.waits))
	}
	c := r.standing()
	wanted = without(wanted, r.mail.held)
	added, removed := without(wanted, w.entries), without(w.entries, wanted)
	w.entries = append(without(w.entries, removed), added...)
	return change(ctx, correlate.Change{Add: append(c.Add, added...), Remove: append(c.Remove, removed...)})
}

// settleClaim is called once the start state has its events. The claim is kept only if the instance can take more.
func (r *run) settleClaim(ctx runtime.Context) error {
	claim, ok := correlate.Claim(r.Workflow, r.mail.known)
	switch {
	case !ok:
		return nil
	case r.Returns():
		r.mail.claim = &claim
		return nil
	}
	return change(ctx, correlate.Change{Remove: []correlate.Entry{claim}})
}

func (r *run) unsubscribe(ctx runtime.Context) error {
	entries := r.mail.held
	if r.mail.claim != nil {
		entries = append(entries, *r.mail.claim)
	}
	r.mail.held, r.mail.claim = nil, nil
	return change(ctx, correlate.Change{Remove: entries})
}
