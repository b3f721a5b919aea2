package load

import (
	"strings"

	"github.com/sagagen/saga/serverless/internal/cloudevent"
	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/source"
)

func (l *loader) actions(o *object, t timeouts) (actions model.Actions) {
	isSequential := !strings.EqualFold(o.Get("actionMode").Scalar(), "parallel")
	l.each(o.list("actions"), "an action", func(o *object) {
		defer l.enter(scope{item: l.scope.item, followsAction: isSequential && len(actions.List) > 0})()
		actions.List = append(actions.List, l.action(o, t))
	})
	return actions
}

func (l *loader) action(o *object, t timeouts) *model.Action {
	a := &model.Action{If: o.expr("condition"), Timeout: t.attempt(), Retry: l.retry(o)}
	filter, sleep := o.object("actionDataFilter"), o.object("sleep")
	a.From = filter.expr("fromStateData")
	a.Filter = model.Filter{Discard: !filter.flag("useResults", true), Select: filter.expr("results"), Into: filter.path("toStateData")}
	a.Before, a.After = sleep.duration("before"), sleep.duration("after")
	filter.close()
	sleep.close()

	kinds := 0
	for _, kind := range []struct {
		key, short string
		read       func(*object, *model.Action)
	}{{"functionRef", "refName", l.functionRef}, {"subFlowRef", "workflowId", l.subflowRef}, {"eventRef", "triggerEventRef", l.eventRef}} {
		if n := o.get(kind.key); n != nil {
			ref := l.shorthand(n, kind.key, kind.short)
			a.Async = ref.choice("invoke", "sync", "async") == "async"
			kind.read(ref, a)
			ref.close()
			kinds++
		}
	}
	if kinds != 1 {
		l.problem(o.Position, "an action needs exactly one of functionRef, subFlowRef and eventRef")
	}
	if a.Function == "" && o.Get("functionRef") == nil && o.Get("retryRef") != nil {
		l.problem(o.at("retryRef"), "retryRef is supported only with functionRef: a subflow retries its own actions")
	}
	if f := l.wf.Functions[a.Function]; a.Async || a.Function == "" || f.Expr != nil {
		a.Retry = nil
	}
	return a
}

// retry goes by both lists of errors whatever autoRetries says, so that neither is passed over in silence.
func (l *loader) retry(o *object) *model.Retry {
	r := defaultRetry
	if n := o.get("retryRef"); n != nil {
		r = l.retries[l.reference(n, "retry")]
	}
	r.Only, r.Except = l.errorList(o.list("retryableErrors")), l.errorList(o.list("nonRetryableErrors"))
	if o.get("retryRef") == nil && !l.autoRetries {
		if r.Only != nil {
			l.problem(o.at("retryableErrors"), "retryableErrors needs a retryRef, which says how to retry")
		}
		return nil
	}
	return &r
}

func (l *loader) functionRef(o *object, a *model.Action) {
	a.Function = l.reference(o.require("refName"), "function")
	a.Arguments = l.data(o.get("arguments"), "arguments", true)
	o.get("selectionSet")
	if f := l.wf.Functions[a.Function]; f != nil && f.Expr != nil {
		l.checkCall(o.Position, f)
		if f.Expr.Secret || a.Arguments.Secret() {
			l.secretProblem(o.Position)
		}
	}
}

func (l *loader) target(o *object) model.Target {
	t := model.Target{Workflow: o.requiredText("workflowId"), Version: o.text("version"), At: o.Position}
	l.checkName(o.Position, "the id", t.Workflow)
	return t
}

func (l *loader) subflowRef(o *object, a *model.Action) {
	a.Subflow = new(l.target(o))
	a.Outlives = o.choice("onParentComplete", "terminate", "continue") == "continue" && a.Async
}

// eventRef takes the keys of version 0.9 too.
func (l *loader) eventRef(o *object, a *model.Action) {
	a.Produce = l.production(o, o.require("triggerEventRef", "produceEventRef"))
	a.Result = l.event(o.get("resultEventRef", "consumeEventRef"), false)
	a.Timeout = o.timeout("resultEventTimeout", o.timeout("consumeEventTimeout", a.Timeout))
	if a.Async {
		a.Result = ""
	}
}

func (l *loader) production(o *object, event *source.Node) *model.Production {
	p := &model.Production{Event: l.event(event, true), Data: l.data(o.get("data"), "data", false)}
	if n := o.get("contextAttributes"); l.is(n, source.Object, "contextAttributes") {
		p.Attributes = l.template(n, "contextAttributes", false)
		for _, f := range n.Fields {
			if err := cloudevent.CheckExtension(strings.ToLower(f.Key)); err != nil {
				l.problem(f.Position, "%v", err)
			}
		}
	}
	return p
}
