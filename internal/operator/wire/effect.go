package wire

import (
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/runtime"
)

// Effect is a runtime.Effect with its detail.
type Effect struct {
	Step        string              `json:"step"`
	Count       int                 `json:"count"`
	State       runtime.EffectState `json:"state"`
	Unsettled   bool                `json:"unsettled,omitempty"`
	Call        int                 `json:"call,omitempty"`
	Handler     string              `json:"handler,omitempty"`
	Child       string              `json:"child,omitempty"`
	ChildBase64 string              `json:"child_base64,omitempty"`
	// Reason is why it was skipped. Only an effect that was not has an Error.
	Reason   string `json:"reason,omitempty"`
	Error    *Error `json:"error,omitempty"`
	CanUndo  bool   `json:"can_undo,omitempty"`
	CanRetry bool   `json:"can_retry,omitempty"`
	CanSkip  bool   `json:"can_skip,omitempty"`
}

// NewEffect converts an effect.
func NewEffect(e runtime.Effect, d runtime.EffectDetail) Effect {
	out := Effect{
		Step: e.Step, Count: e.Count, State: e.State, Unsettled: e.State.Unsettled(), Call: d.Call, Handler: d.Rollback,
		Child: d.Child, ChildBase64: exact(d.Child), Error: NewError(d.Err), CanUndo: d.CanUndo, CanRetry: d.CanRetry, CanSkip: d.CanSkip,
	}
	if e.State == runtime.EffectSkipped && d.Err != nil {
		out.Reason, out.Error = d.Err.Error(), nil
	}
	return out
}

func newEffects(i runtime.Instance) (effects []Effect) {
	for index, e := range i.Effects {
		effects = append(effects, NewEffect(e, i.Detail(index)))
	}
	return effects
}

// PlannedRollback is a runtime.PlannedRollback.
type PlannedRollback struct {
	Ref
	Step    string `json:"step"`
	Count   int    `json:"count"`
	Handler string `json:"handler"`
}

// UndoPlan is the handlers that an undo of an instance would call, in order.
type UndoPlan struct {
	Ref
	Rollbacks []PlannedRollback `json:"rollbacks"`
}

// NewUndoPlan converts the plan for an instance.
func NewUndoPlan(id string, plan []runtime.PlannedRollback) UndoPlan {
	return UndoPlan{NewRef(id), lists.Map(plan, func(p runtime.PlannedRollback) PlannedRollback {
		return PlannedRollback{NewRef(p.InstanceID), p.Step, p.Count, p.Rollback}
	})}
}

// UndoPreview adds up the handlers that an undo of many instances would call.
type UndoPreview struct {
	// Planned is how many of the instances it is about, which are the newest.
	Planned  int            `json:"planned"`
	Handlers []HandlerCalls `json:"handlers,omitempty"`
	Refusals []BulkFailure  `json:"refusals,omitempty"`
}

// HandlerCalls says how often a handler would be called to undo a step.
type HandlerCalls struct {
	Handler string `json:"handler"`
	Step    string `json:"step"`
	Calls   int    `json:"calls"`
}
