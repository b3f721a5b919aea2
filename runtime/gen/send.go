package gen

import (
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/runtime"
)

// Send gives an event to an instance from workflow code, and returns once that is durable.
func Send(ctx runtime.Context, e *Event, id string, ev any) error {
	validate := func() error { return e.check(ev) }
	return engine.Send(engine.Context(ctx), engine.SendCall{To: id, Name: e.Name, Value: ev, Validate: validate})
}
