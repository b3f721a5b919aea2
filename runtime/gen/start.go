package gen

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/runtime"
)

// OrStart returns the option by which a send or a call first starts its instance if there is none. Two options for one
// workflow are deeply equal if their inputs are.
func OrStart(wf *Workflow, in any) runtime.SendOption {
	return option.OrStart{Workflow: (*startable)(wf), Input: storable(in)}
}

func (wf *Workflow) startRules() definition.StartRules {
	return definition.StartRules{Key: wf.Key, Reuse: history.Reuse(wf.Reuse)}
}

// startable is a Workflow with the methods that a client needs, and that generated code has no use for.
type startable Workflow

// StartName implements option.Workflow.
func (wf *startable) StartName() string {
	return definition.NameWithRules(wf.Package, wf.Name, (*Workflow)(wf).startRules())
}

// CheckEvent implements option.Workflow.
func (wf *startable) CheckEvent(sent *history.Event) error {
	i := slices.IndexFunc(wf.Events, func(e *Event) bool { return e.Name == sent.Name })
	if i < 0 {
		return fmt.Errorf("the workflow %s does not list the event %q", wf.Name, sent.Name)
	}
	e := wf.Events[i]
	if sent.Call != "" && e.Reply == nil {
		return fmt.Errorf("the event %s is not a call; send it without waiting for a reply", e.Name)
	}
	ev := reflect.New(e.Type)
	if err := payload.Decode(sent.Value(), ev.Interface(), nil); err != nil {
		return fmt.Errorf("the payload is not that of the event %s: %w", e.Name, err)
	}
	return e.rules().Check(e.Name, ev.Elem().Interface())
}
