package load

import (
	"time"

	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/source"
)

// timeouts pass from the workflow to its states, and from a state to its branches. Zero is none.
type timeouts struct{ state, single, action, branch, event time.Duration }

// attempt is the limit for one attempt at an action.
func (t timeouts) attempt() time.Duration {
	if t.action == 0 || t.single == 0 {
		return max(t.action, t.single)
	}
	return min(t.action, t.single)
}

func (l *loader) workflowTimeouts(top *object) timeouts {
	o := l.object(l.section(top, "timeouts", "timeout"), "timeouts")
	if n := o.get("workflowExecTimeout"); n != nil {
		l.wf.Timeout = l.execTimeout(n, func(n *source.Node) string { return l.reference(n, "state") })
		l.runBeforeAt = n.Position
	}
	return o.override(timeouts{})
}

func (l *loader) execTimeout(n *source.Node, state func(*source.Node) string) *model.Timeout {
	o := l.shorthand(n, "workflowExecTimeout", "duration")
	defer o.close()
	o.require("duration")
	return &model.Timeout{Duration: o.timeout("duration", 0), Interrupt: o.flag("interrupt", true), RunBefore: state(o.get("runBefore"))}
}

// override reads an object of timeouts.
func (o *object) override(t timeouts) timeouts {
	if n := o.get("stateExecTimeout"); n != nil && n.Kind == source.Object {
		state := o.object("stateExecTimeout")
		state.require("total")
		t.state, t.single = state.timeout("total", 0), state.timeout("single", 0)
		state.close()
	} else if n != nil {
		t.state, t.single = o.timeout("stateExecTimeout", 0), 0
	}
	t.action, t.branch, t.event = o.timeout("actionExecTimeout", t.action), o.timeout("branchExecTimeout", t.branch), o.timeout("eventTimeout", t.event)
	o.close()
	return t
}
