package runtime

import (
	"context"
	"encoding/json"
)

// Examples returns an example of a workflow's input, and of each of its events by name, made from the types that its workers have
// published. Each has all the fields, with zero values. A type that takes any JSON, or none, has no example. The error wraps
// ErrNotFound if no worker has ever had the workflow.
func (a *Admin) Examples(ctx context.Context, workflow string) (input json.RawMessage, events map[string]json.RawMessage, err error) {
	_, variants, err := a.startable(ctx, workflow)
	if err != nil {
		return nil, nil, err
	}
	events = map[string]json.RawMessage{}
	for _, v := range variants { // the latest build comes last
		input = v.Input.Example()
		for name, s := range v.Events {
			if example := s.Example(); example != nil {
				events[name] = example
			}
		}
	}
	return input, events, nil
}
