package definition

import (
	"fmt"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/shape"
)

// StartRules are what a workflow's directive says about starting it.
type StartRules struct {
	// Key is the Go name of the input's field that is the concurrency key, or WholeInput, or empty.
	Key   string        `json:"key,omitempty"`
	Reuse history.Reuse `json:"reuse,omitempty"`
}

// WholeInput is the Key of a workflow whose input is itself the concurrency key.
const WholeInput = "."

// KeyOf returns the concurrency key in an input that has the workflow's own Go type. It is empty only if there is no Key.
func (r StartRules) KeyOf(workflow string, input any) (key string, err error) {
	switch r.Key {
	case "":
		return "", nil
	case WholeInput:
		key, err = payload.KeyText(input)
	default:
		key, err = payload.KeyField(input, r.Key)
	}
	if err != nil {
		return "", history.Invalid(fmt.Errorf("the input of %s gives no concurrency key: %w", workflow, err))
	}
	return key, r.checkKey(workflow, key)
}

func (r StartRules) checkKey(workflow, key string) error {
	source := "the field " + r.Key + " of its input"
	if r.Key == WholeInput {
		source = "its input"
	}
	return history.Invalid(history.CheckName("the concurrency key of "+workflow+", which is "+source+",", key))
}

// WithStartRules returns the variant of a build that has the rules. It is for a variant with no workers yet.
func (v Variant) WithStartRules(rules StartRules) Variant {
	v.StartRules, v.KeyMember = rules, v.Input.JSONNameOf(rules.Key)
	return v.identified()
}

// KeyIn is StartRules.KeyOf for a process that lacks the workflow's types. The key is empty if the JSON alone does not tell.
func (v Variant) KeyIn(workflow string, input payload.Value) (string, error) {
	var keyShape *shape.Shape
	data := input.JSON
	switch {
	case v.StartRules.Key == WholeInput:
		keyShape = v.Input
	case v.KeyMember != "":
		keyShape, data = v.Input.Member(data, v.KeyMember)
	}
	key, isKnown := keyShape.ScalarText(data)
	if !isKnown {
		return "", nil
	}
	return key, v.StartRules.checkKey(workflow, key)
}
