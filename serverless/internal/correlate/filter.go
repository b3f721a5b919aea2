// Package correlate says which instance a CloudEvent is for. Instances subscribe, in the store, under a digest of the
// attributes that they want, so finding them costs the same however many there are, and no value is stored in plain
// text. It must not know what an instance does with an event.
package correlate

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	"github.com/sagagen/saga/serverless/internal/cloudevent"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

// Attributes of this package's own.
const (
	// Address names the one instance that an event is for.
	Address = "sagainstance"
	// Origin names the instance that produced an event.
	Origin = "sagaorigin"
)

// Known holds the values that an instance's events have in common, by attribute.
type Known map[string]string

// Learn adds the values that e is the first to give.
func (k Known) Learn(def *model.Event, e cloudevent.Event) {
	for _, c := range def.Correlation {
		if value := e.Attribute(c.Attribute); c.Shared() && k[c.Attribute] == "" && value != "" {
			k[c.Attribute] = value
		}
	}
}

// Filter is the events that a wait takes.
type Filter struct {
	Type   string
	Values map[string]string
	// Open are attributes that an event must have, and whose values the instance does not know.
	Open []string
}

// Fixed returns the part of an event's filter that is the same for every instance.
func Fixed(def *model.Event) Filter {
	f := Filter{Type: def.Type, Values: map[string]string{}}
	if def.Source != "" {
		f.Values["source"] = def.Source
	}
	for _, c := range def.Correlation {
		if c.Value != "" {
			f.Values[c.Attribute] = c.Value
		}
	}
	return f
}

// NewFilter returns the filter of an instance that has this data.
func NewFilter(def *model.Event, known Known, data any, vars jq.Variables) (Filter, error) {
	f := Fixed(def)
	for _, c := range def.Correlation {
		value := c.Value
		if c.Shared() {
			value = known[c.Attribute]
		} else if c.Expr != nil {
			v, err := c.Expr.Eval(data, vars)
			if err != nil {
				return f, err
			}
			value = cloudevent.Scalar(v)
		}
		if value == "" {
			f.Open = append(f.Open, c.Attribute)
		} else {
			f.Values[c.Attribute] = value
		}
	}
	return f, nil
}

// Match reports whether the filter takes e.
func (f Filter) Match(e cloudevent.Event) bool {
	for name, value := range f.Values {
		if e.Attribute(name) != value {
			return false
		}
	}
	return e.Attribute("type") == f.Type && has(e, f.Open)
}

func has(e cloudevent.Event, attributes []string) bool {
	return !slices.ContainsFunc(attributes, func(name string) bool { return e.Attribute(name) == "" })
}

func (f Filter) shape() []string { return slices.Sorted(maps.Keys(f.Values)) }

func (f Filter) topic() string { return "serverless/events/" + digest(f.Type, f.Values) }

// digest is part of what is stored, and must not change.
func digest(parts ...any) string {
	text, _ := json.Marshal(parts) // they are strings, numbers and collections of them
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}
