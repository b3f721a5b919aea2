package serverless

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/sagagen/saga/serverless/internal/cloudevent"
	"github.com/sagagen/saga/serverless/internal/jq"
)

// Event is a CloudEvent. Two with the same Source and ID are the same event.
type Event struct {
	ID, Source, Type string
	// Attributes holds the others, such as subject, time and those that correlations name.
	Attributes map[string]string
	Data       json.RawMessage
}

// Sink takes an event that a definition has produced. After an error it is given the same event again, for about a day,
// unless the error is marked with runtime.NonRetryable.
type Sink func(ctx context.Context, e Event) error

// MarshalJSON returns the event in the JSON format of CloudEvents 1.0.
func (e Event) MarshalJSON() ([]byte, error) {
	fields, err := e.fields()
	if err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

// UnmarshalJSON reads the JSON format of CloudEvents 1.0. Its data_base64 is decoded if datacontenttype says JSON or text,
// and otherwise becomes a string in base 64.
func (e *Event) UnmarshalJSON(text []byte) error {
	fields, err := cloudevent.Parse(text)
	if err == nil {
		fields, err = fields.Decoded()
	}
	if err == nil {
		*e = newEvent(fields)
	}
	return err
}

func (e Event) fields() (fields cloudevent.Event, err error) {
	fields = cloudevent.Event{}
	for name, value := range e.Attributes {
		fields[strings.ToLower(name)] = value
	}
	fields["specversion"], fields["id"], fields["source"], fields["type"] = "1.0", e.ID, e.Source, e.Type
	if len(e.Data) > 0 {
		if fields["data"], err = jq.Decode(e.Data); err != nil {
			return nil, fmt.Errorf("its data is not JSON: %w", err)
		}
	}
	return fields, nil
}

func newEvent(fields cloudevent.Event) Event {
	e := Event{ID: fields.Attribute("id"), Source: fields.Attribute("source"), Type: fields.Attribute("type"), Attributes: map[string]string{}}
	for name, value := range fields {
		if !slices.Contains([]string{"specversion", "id", "source", "type", "data", "data_base64"}, name) {
			e.Attributes[name] = cloudevent.Scalar(value)
		}
	}
	if data := fields.Data(); data != nil {
		e.Data, _ = json.Marshal(data) // JSON values always encode
	}
	return e
}
