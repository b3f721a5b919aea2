package interp

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/interpreter"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/cloudevent"
	"github.com/sagagen/saga/serverless/internal/correlate"
	"github.com/sagagen/saga/serverless/internal/model"
)

// ProduceStep is the step that hands an event, which has no id yet, to the sink.
const ProduceStep = model.Reserved + "produce"

// producePolicy tries for about a day.
var producePolicy = history.Policy{Retries: 35, Delay: time.Second, MaxDelay: time.Hour, Jitter: 0.1, Timeout: time.Minute}

// ProduceWait returns the wait, without its jitter, after failed attempt n at ProduceStep.
func ProduceWait(n int) time.Duration {
	return (&model.Retry{Delay: producePolicy.Delay, Multiplier: 2, MaxDelay: producePolicy.MaxDelay}).Wait(n, 0)
}

// abandoned is the way out of a start state whose other events did not come in time. The instance should never have been.
var abandoned = &model.Exit{Terminate: true}

// awaitEvents runs an event state, a callback, or a switch on events.
func (r *run) awaitEvents(ctx runtime.Context, s *model.State, f *frame) (*model.Exit, error) {
	starting := s.Name == r.Start && s.Type == model.OnEvents
	triggered := starting && r.mail.triggered
	w := &wait{names: s.TriggerEvents(), all: s.AllEvents, timeout: s.EventTimeout, data: f.data, routed: triggered || starting && r.mail.claim != nil}
	if r.mail.triggered = false; triggered && !s.AllEvents {
		w.timeout = 0
	}
	got, expired, err := r.listenOnce(ctx, w, func() error { return r.actions(ctx, s.Actions, f) })
	if triggered && err == nil {
		err = r.settleClaim(ctx)
	}
	switch {
	case err != nil:
		return nil, err
	case expired && s.EventTimeoutExit() != nil:
		return nil, r.expire(ctx, s, f, got)
	case expired && triggered:
		return abandoned, nil
	case expired:
		return s.Exit, nil
	}
	var due []model.Trigger
	for _, t := range s.Triggers {
		switch isDue, err := r.absorbEvents(ctx, f, t, got); {
		case err != nil:
			return nil, err
		case isDue && t.Exit != nil:
			return t.Exit, nil
		case isDue:
			due = append(due, t)
		}
	}
	for _, t := range due {
		if err := r.actions(ctx, t.Actions, f); err != nil {
			return nil, err
		}
	}
	return s.Exit, nil
}

// listenOnce listens before it acts, or a callback's answer could come first. A retried compensation that has had its events
// does not wait again, since nobody would send them twice.
func (r *run) listenOnce(ctx runtime.Context, w *wait, act func() error) (got []letter, expired bool, err error) {
	rec := r.recordAt(site{isWait: true})
	if rec != nil && rec.letters != nil {
		return rec.letters, false, act()
	}
	if got, expired, err = r.listen(ctx, w, act); rec != nil && !expired {
		rec.letters = got
	}
	return got, expired, err
}

// absorbEvents merges the data of those events that are for the trigger, and reports whether there are any.
func (r *run) absorbEvents(ctx runtime.Context, f *frame, t model.Trigger, got []letter) (bool, error) {
	mine := lists.Filter(got, func(l letter) bool { return slices.Contains(t.Events, l.name) })
	for _, l := range mine {
		if _, err := r.absorb(ctx, f, t.Filter, r.contents(l), nil); err != nil {
			return false, err
		}
	}
	return len(mine) > 0, nil
}

// expire fails a state that has a handler for its eventTimeout. The handler gets the data of the events that did come.
func (r *run) expire(ctx runtime.Context, s *model.State, f *frame, got []letter) error {
	for _, t := range s.Triggers {
		if _, err := r.absorbEvents(ctx, f, t, got); err != nil {
			return err
		}
	}
	r.current.expired = true
	missing := lists.Filter(s.TriggerEvents(), func(name string) bool {
		return !slices.ContainsFunc(got, func(l letter) bool { return l.name == name })
	})
	return noEvent(s.EventTimeout, missing...)
}

func noEvent(timeout time.Duration, names ...string) error {
	quoted := strings.Join(lists.Map(names, strconv.Quote), " or ")
	return &model.Failure{Code: model.CodeTimeout, Message: fmt.Sprintf("no event %s came in %s", quoted, timeout)}
}

func (r *run) contents(l letter) any {
	if r.Events[l.name].Whole {
		return map[string]any(l.event)
	}
	return l.event.Data()
}

// request runs an action that produces an event, and waits for the one that answers it.
func (r *run) request(ctx runtime.Context, a *model.Action, in input) (any, error) {
	send := func() error { return r.produce(ctx, a.Produce, in) }
	if a.Result == "" {
		return nil, send()
	}
	got, expired, err := r.listen(ctx, &wait{names: []string{a.Result}, timeout: a.Timeout, data: in.visible}, send)
	switch {
	case err != nil:
		return nil, err
	case expired:
		return nil, noEvent(a.Timeout, a.Result)
	}
	return r.contents(got[0]), nil
}

// produce sends all of its own data if the definition selects no data.
func (r *run) produce(ctx runtime.Context, p *model.Production, in input) (err error) {
	def, vars := r.Events[p.Event], r.actionVariables(ctx, in.locals)
	source := cmp.Or(def.Source, "/saga/"+url.PathEscape(r.ID))
	e := cloudevent.Event{
		"specversion": "1.0", "type": def.Type, "source": source, "time": vars.Now.Truncate(time.Millisecond).Format(time.RFC3339Nano),
		"datacontenttype": "application/json", "data": in.own, correlate.Origin: ctx.InstanceID(),
	}
	if p.Data != nil {
		if e["data"], err = p.Data.Eval(in.visible, vars); err != nil {
			return err
		}
	}
	if p.Attributes != nil {
		value, err := p.Attributes.Eval(in.visible, vars)
		if err != nil {
			return err
		}
		attributes, _ := value.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(attributes)) {
			if text := cloudevent.Scalar(attributes[name]); text != "" {
				e[strings.ToLower(name)] = text
			} else if attributes[name] != nil && attributes[name] != "" {
				return fmt.Errorf("the attribute %q of the event %q cannot be %s", name, def.Name, describe(attributes[name]))
			}
		}
	}
	v := r.current
	step := interpreter.StepCall{Name: ProduceStep, Policy: producePolicy, Params: []any{e}, Join: true, Started: func(int, string) { v.acted = true }}
	if err := in.record.step(ctx, step, nil); err != nil {
		return fmt.Errorf("event %q: %w", def.Name, err)
	}
	return nil
}
