package load

import (
	"slices"

	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/source"
)

// exit reads the transition or the end of o. It returns nil if there is neither.
func (l *loader) exit(o *object, required bool) *model.Exit {
	transition, end := o.get("transition"), o.get("end")
	if end != nil && end.Kind != source.Object {
		if !o.flag("end", false) {
			end = nil
		} else {
			end = &source.Node{Position: end.Position, Kind: source.Object}
		}
	}
	e := &model.Exit{}
	switch {
	case transition != nil && end != nil:
		l.problem(end.Position, "%s has both a transition and an end", o.what)
		fallthrough
	case transition != nil:
		o = l.shorthand(transition, "a transition", "nextState")
		e.Next = l.reference(o.require("nextState"), "state")
	case end != nil:
		o = l.object(end, "an end")
		e.Terminate, e.ContinueAs = o.flag("terminate", false), l.continuation(o.get("continueAs"))
		if e.ContinueAs != nil && !e.Terminate && o.Get("terminate") != nil {
			l.problem(o.at("terminate"), "terminate cannot be false with continueAs")
		}
	default:
		if required && o.sound {
			l.problem(o.Position, "%s needs a transition or an end", o.what)
		}
		return nil
	}
	e.At, e.Compensate = o.Position, o.flag("compensate", false)
	l.each(o.list("produceEvents"), "an entry of produceEvents", func(o *object) {
		e.Produce = append(e.Produce, l.production(o, o.require("eventRef")))
	})
	o.close()
	return e
}

func (l *loader) continuation(n *source.Node) *model.Continuation {
	if n == nil {
		return nil
	}
	o := l.shorthand(n, "continueAs", "workflowId")
	defer o.close()
	c := &model.Continuation{Target: l.target(o), Data: l.data(o.get("data"), "data", false)}
	if n := o.get("workflowExecTimeout"); n != nil {
		c.Timeout = l.execTimeout(n, func(n *source.Node) string {
			if c.Workflow == l.wf.ID {
				return l.reference(n, "state")
			}
			return l.text(n, "runBefore")
		})
	}
	return c
}

func (l *loader) start(top *object) {
	o := l.shorthand(top.get("start"), "start", "stateName")
	if n := o.get("stateName"); n != nil {
		l.wf.Start = l.reference(n, "state")
	} else if len(l.wf.States) > 0 {
		l.wf.Start = l.wf.States[0].Name
	}
	l.wf.Schedule = l.schedule(o.get("schedule"))
	l.checkSchedule()
	o.close()
}

// checkFlow keeps the main flow, the compensations and what runs before a timeout apart.
func (l *loader) checkFlow(startAt source.Position) {
	states := map[string]*model.State{}
	for _, s := range l.wf.States {
		states[s.Name] = s
	}
	delete(states, "")
	if s := states[l.wf.Start]; s != nil && s.Compensates {
		l.problem(startAt, "the start state %q cannot be usedForCompensation", s.Name)
	}
	for _, s := range l.wf.States {
		l.checkCompensation(s, states)
	}
	if l.wf.Timeout == nil || l.wf.Timeout.RunBefore == "" {
		return
	}
	main := l.wf.Reachable(l.wf.Start)
	for _, s := range l.wf.Reachable(l.wf.Timeout.RunBefore) {
		if s.Compensates || slices.Contains(main, s) {
			l.problem(l.runBeforeAt, "runBefore leads to the state %q, which is part of the main flow or of a compensation", s.Name)
			return
		}
	}
}

func (l *loader) checkCompensation(s *model.State, states map[string]*model.State) {
	switch by := states[s.CompensatedBy]; {
	case s.Compensates && s.Type == model.OnEvents:
		l.problem(s.At, "the event state %q cannot be usedForCompensation", s.Name)
	case by == nil:
	case s.Compensates:
		l.problem(s.At, "the state %q is usedForCompensation, so it cannot have a compensatedBy", s.Name)
	case !by.Compensates:
		l.problem(by.At, "the state %q compensates %q, so it needs usedForCompensation: true", by.Name, s.Name)
	}
	if s.Compensates && slices.ContainsFunc(s.AllActions(), func(a *model.Action) bool { return a.Async }) {
		l.warn(s.At, "the state %q is usedForCompensation and has an async action: if that fails, the compensation still counts as done", s.Name)
	}
	if s.Compensates && slices.ContainsFunc(s.AllActions(), func(a *model.Action) bool { return a.Subflow != nil && !a.Async }) {
		l.warn(s.At, "the state %q is usedForCompensation and calls a subflow: if that fails, a retry makes its calls again under new idempotency keys. "+
			"Call the functions from this state, or have the subflow go by an id in the data", s.Name)
	}
	if s.Compensates && slices.ContainsFunc(s.Exits(), func(e *model.Exit) bool { return e.Next == "" && len(e.Produce) > 0 }) {
		l.warn(s.At, "the state %q is usedForCompensation, so its end produces no events: use an action with an eventRef", s.Name)
	}
	for _, e := range s.Exits() {
		switch next := states[e.Next]; {
		case s.Compensates && next != nil && !next.Compensates && isHandlers(s, e):
		case s.Compensates && e.Compensate && next != nil:
			l.problem(e.At, "the state %q is usedForCompensation, so it cannot start a compensation", s.Name)
		case next == nil || next.Compensates == s.Compensates:
		case s.Compensates:
			l.problem(e.At, "the state %q is usedForCompensation, so %q, which follows it, must be too; only onErrors can lead to an ordinary state", s.Name, next.Name)
		default:
			l.problem(e.At, "the state %q is usedForCompensation, so the main flow cannot lead to it", next.Name)
		}
	}
}

// isHandlers reports whether a way out of a state is one of its onErrors.
func isHandlers(s *model.State, e *model.Exit) bool {
	return slices.ContainsFunc(s.OnErrors, func(h model.Handler) bool { return h.Exit == e })
}
