package interp

import (
	"encoding/json"
	"reflect"

	"github.com/sagagen/saga/serverless/internal/correlate"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

// Pinned is what a run stores before it does anything, and goes by from then on.
type Pinned struct {
	*model.Workflow
	CompensateOnError bool `json:"compensate_on_error,omitempty"`
	// Listeners are those of its subflows that are known to be definitions with events, or with subflows of their own.
	Listeners map[string]bool `json:"listeners,omitempty"`
	// Definitions are those of its subflows that are known to be definitions, and so can take a Loan.
	Definitions map[string]bool `json:"definitions,omitempty"`
}

// Input is a run's input. It is stored as its bare data, unless something is carried with that.
type Input struct {
	Data any
	Carried
}

// Carried is what a run is told by the event, the schedule, the parent or the earlier run that starts it.
type Carried struct {
	// Triggered says that the event for the start state is on its way.
	Triggered bool              `json:"triggered,omitempty"`
	Known     correlate.Known   `json:"known,omitempty"`
	Held      []correlate.Entry `json:"held,omitempty"`
	Claim     *correlate.Entry  `json:"claim,omitempty"`
	Timeout   *model.Timeout    `json:"timeout,omitempty"`
	Window    *Window           `json:"window,omitempty"`
	Loan      *Loan             `json:"loan,omitempty"`
	// HasMask says that a secret has been masked in a result that the data may come from.
	HasMask bool `json:"has_mask,omitempty"`
}

const envelopeKey = "$serverless"

type envelope struct {
	Carried Carried  `json:"$serverless"`
	Data    jq.Value `json:"data"`
}

func enveloped(data any) bool {
	fields, _ := data.(map[string]any)
	_, ok := fields[envelopeKey]
	return ok
}

// MarshalJSON also wraps data that would be taken for an envelope.
func (in Input) MarshalJSON() ([]byte, error) {
	if len(in.Known) == 0 {
		in.Known = nil
	}
	if len(in.Held) == 0 {
		in.Held = nil
	}
	if reflect.ValueOf(in.Carried).IsZero() && !enveloped(in.Data) {
		return json.Marshal(in.Data)
	}
	return json.Marshal(envelope{in.Carried, jq.Value{V: in.Data}})
}

// UnmarshalJSON takes null for an empty object.
func (in *Input) UnmarshalJSON(text []byte) (err error) {
	if in.Data, err = jq.Decode(text); enveloped(in.Data) {
		var e envelope
		err = json.Unmarshal(text, &e)
		in.Carried, in.Data = e.Carried, e.Data.V
	}
	if in.Data == nil || in.Triggered {
		in.Data = map[string]any{}
	}
	return err
}
