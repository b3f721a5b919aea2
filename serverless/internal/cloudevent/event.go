// Package cloudevent reads and writes CloudEvents 1.0 in JSON and over HTTP. It must not know what they are for.
package cloudevent

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sagagen/saga/serverless/internal/jq"
)

// Event is an event in the JSON format: its attributes, and its data under "data" or "data_base64".
type Event map[string]any

// Parse reads an event in the JSON format.
func Parse(data []byte) (Event, error) {
	v, err := jq.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("the event is not JSON: %w", err)
	}
	e, ok := v.(map[string]any)
	if !ok {
		return nil, errors.New("the event is not a JSON object")
	}
	return e, nil
}

// UnmarshalJSON keeps the digits of numbers.
func (e *Event) UnmarshalJSON(data []byte) (err error) {
	*e, err = Parse(data)
	return err
}

// Check says why the event is not valid.
func (e Event) Check() error {
	for _, name := range []string{"specversion", "id", "source", "type"} {
		if e.Attribute(name) == "" {
			return fmt.Errorf("the event has no %s", name)
		}
	}
	return checkVersion(e.Attribute("specversion"))
}

func checkVersion(version string) error {
	if version != "1.0" && version != "0.3" {
		return fmt.Errorf("the event has the specversion %.20q, not 1.0", version)
	}
	return nil
}

// Attribute returns an attribute as text, or nothing. Names are in lower case, but senders and definitions write
// patientId, and HTTP forgets the case.
func (e Event) Attribute(name string) string {
	v, ok := e[name]
	if !ok {
		for _, key := range slices.Sorted(maps.Keys(e)) {
			if strings.EqualFold(key, name) {
				v = e[key]
				break
			}
		}
	}
	return Scalar(v)
}

// Scalar returns a value as an attribute would have it, or nothing if no attribute can.
func Scalar(v any) string {
	switch v.(type) {
	case nil, map[string]any, []any:
		return ""
	}
	return jq.Text(v)
}

// Identity is the same only for repeats of one event. It is empty if the event has no id.
func (e Event) Identity() string {
	if e.Attribute("id") == "" {
		return ""
	}
	both, _ := json.Marshal([]string{e.Attribute("source"), e.Attribute("id")}) // strings always encode
	return string(both)
}

var extensionName = regexp.MustCompile(`^[a-z0-9]+$`)

// CheckExtension says why a definition cannot set an attribute of that name.
func CheckExtension(name string) error {
	if !extensionName.MatchString(name) {
		return fmt.Errorf("the name of the attribute %q may have only letters and digits", name)
	}
	if slices.Contains([]string{"specversion", "id", "type", "data", "datacontenttype"}, name) {
		return fmt.Errorf("the attribute %q cannot be set", name)
	}
	return nil
}
