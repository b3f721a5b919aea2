package load

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/source"
)

var stateReaders = map[model.StateType]func(*loader, *object, *model.State, timeouts){
	model.Operation: (*loader).operation, model.Switch: (*loader).switchState, model.Parallel: (*loader).parallel,
	model.ForEach: (*loader).forEach, model.Inject: (*loader).inject, model.Sleep: (*loader).sleep,
	model.OnEvents: (*loader).eventState, model.Callback: (*loader).callback,
}

func (l *loader) state(o *object, defaults timeouts) *model.State {
	kind := o.requiredText("type")
	s := &model.State{
		Name: o.Get("name").Scalar(), Type: model.StateType(strings.ToLower(kind)), At: o.Position,
		CompensatedBy: l.reference(o.get("compensatedBy"), "state"), Compensates: o.flag("usedForCompensation", false),
	}
	t := o.object("timeouts").override(defaults)
	s.Timeout = t.state
	filter := o.object("stateDataFilter")
	s.Input, s.Output = filter.expr("input"), filter.expr("output")
	filter.close()
	l.each(o.list("onErrors"), "an entry of onErrors", func(o *object) {
		names := o.list("errorRefs")
		if n := o.require("errorRef", "errorRefs"); n != nil && n == o.Get("errorRef") {
			names = append([]*source.Node{n}, names...)
		}
		s.OnErrors = append(s.OnErrors, model.Handler{Errors: l.errorList(names), Exit: l.exit(o, true)})
	})
	read := stateReaders[s.Type]
	if read == nil {
		if kind != "" {
			l.problem(o.at("type"), "%s has the unknown type %q: use operation, switch, parallel, foreach, inject, sleep, event or callback", o.what, kind)
		}
		return s
	}
	if s.Type != model.Switch {
		s.Exit = l.exit(o, !s.Compensates)
	}
	if read(l, o, s, t); s.Triggers != nil {
		s.EventTimeout = t.event
	}
	l.failingEnds(o, s)
	o.close()
	return s
}

func (l *loader) operation(o *object, s *model.State, t timeouts) {
	o.require("actions")
	s.Actions = l.actions(o, t)
	s.Actions.Parallel = o.parallelActions()
}

func (o *object) parallelActions() bool {
	return o.choice("actionMode", "sequential", "parallel") == "parallel"
}

func (l *loader) switchState(o *object, s *model.State, _ timeouts) {
	if o.require("dataConditions", "eventConditions"); o.Get("dataConditions") != nil && o.Get("eventConditions") != nil {
		l.problem(o.at("eventConditions"), "%s has both dataConditions and eventConditions", o.what)
	}
	l.each(o.list("dataConditions"), "a data condition", func(o *object) {
		s.Conditions = append(s.Conditions, model.Condition{Name: o.text("name"), If: l.compile(o.require("condition"), "condition", false), Exit: l.exit(o, true)})
	})
	l.each(o.list("eventConditions"), "an event condition", func(o *object) {
		s.Triggers = append(s.Triggers, model.Trigger{Events: []string{l.event(o.require("eventRef"), false)}, Filter: o.eventFilter(), Exit: l.exit(o, true)})
	})
	if len(s.Conditions)+len(s.Triggers) == 0 && !l.version07 { // there would be no way out
		o.require("defaultCondition")
	}
	otherwise := o.object("defaultCondition")
	s.Exit = l.exit(otherwise, true)
	otherwise.close()
}

var notAName = regexp.MustCompile(`^\s*(\$\{|\.)`)

func (l *loader) forEach(o *object, s *model.State, t timeouts) {
	s.Loop = &model.Loop{
		Items: l.compile(o.require("inputCollection"), "inputCollection", false), Into: o.path("outputCollection"),
		Param: cmp.Or(o.text("iterationParam"), defaultIterationParam), Batch: o.count("batchSize"),
	}
	if notAName.MatchString(s.Loop.Param) {
		l.problem(o.at("iterationParam"), "iterationParam must be a name, not the expression %q", s.Loop.Param)
	}
	if o.choice("mode", "parallel", "sequential") == "sequential" {
		s.Loop.Batch = 1
	}
	defer l.enter(scope{item: "$" + s.Loop.Param})()
	o.require("actions")
	s.Actions = l.actions(o, t)
}

func (l *loader) inject(o *object, s *model.State, _ timeouts) {
	if n := o.require("data"); l.is(n, source.Object, "data") {
		s.Data.V = n.Value(l.report)
	}
}

func (l *loader) sleep(o *object, s *model.State, _ timeouts) {
	if o.require("duration") != nil {
		s.Duration = o.duration("duration")
	}
}

func (l *loader) eventState(o *object, s *model.State, t timeouts) {
	s.AllEvents = !o.flag("exclusive", true)
	l.each(o.filledList("onEvents"), "an entry of onEvents", func(o *object) {
		trigger := model.Trigger{Filter: o.eventFilter(), Actions: l.actions(o, t)}
		trigger.Actions.Parallel = o.parallelActions()
		events := lists.Map(o.filledList("eventRefs"), func(n *source.Node) string { return l.event(n, false) })
		trigger.Events = lists.Unique(events)
		s.Triggers = append(s.Triggers, trigger)
	})
}

func (l *loader) callback(o *object, s *model.State, t timeouts) {
	if n := o.get("action"); n != nil {
		l.each([]*source.Node{n}, "an action", func(o *object) { s.Actions.List = []*model.Action{l.action(o, t)} })
	}
	s.Triggers = []model.Trigger{{Events: []string{l.event(o.require("eventRef"), false)}, Filter: o.eventFilter()}}
}

func (o *object) eventFilter() model.Filter {
	f := o.object("eventDataFilter")
	defer f.close()
	return model.Filter{Discard: !f.flag("useData", true), Select: f.expr("data"), Into: f.path("toStateData")}
}
