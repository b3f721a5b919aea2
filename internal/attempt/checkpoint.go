package attempt

import (
	"context"
	"reflect"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/linked"
	"github.com/sagagen/saga/internal/payload"
)

// SaveCheckpoint stores v for the next attempt. It does not replace a checkpoint that the body could not read.
func (i *Info) SaveCheckpoint(ctx context.Context, v any) error {
	if err := i.Misfit(); err != nil {
		return err
	}
	what := "the checkpoint of " + i.Handler
	value, err := history.NewValue(what, v)
	if err != nil {
		return err
	}
	i.Warner.CheckText(what, v, value.JSON)
	return i.Supervisor.Save(ctx, engine.Checkpoint{Value: value, GoType: goTypeOf(v)})
}

// LoadCheckpoint decodes the attempt's checkpoint. Another type than the one that wrote it may want only a part.
func (i *Info) LoadCheckpoint(ptr any) error {
	value := i.Checkpoint.Value
	if goTypeOf(ptr) != i.Checkpoint.GoType {
		value = value.Loosened()
	}
	return i.Decode("the checkpoint", value, ptr)
}

// goTypeOf returns the name of the type of v, or of what v points to. It is empty for a type that no package declares.
func goTypeOf(v any) string {
	t := reflect.TypeOf(v)
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == nil || t.PkgPath() == "" {
		return ""
	}
	return linked.NameOf(t)
}

// ProbeCheckpoint says why an attempt's checkpoint does not fit the type that wrote it, as that type is now. Only the
// handler's body knows what it will decode into, so a type that the program does not have is given the benefit of the
// doubt.
func ProbeCheckpoint(a *engine.Attempt) (err error) {
	for _, t := range linked.Named(a.Checkpoint.GoType) {
		if !linked.CanCodeJSON(t) {
			return nil
		}
		if err = payload.Readable(a.Checkpoint.Value, t); err == nil {
			return nil
		}
	}
	if err != nil {
		return undecodable("the checkpoint", a.Handler, err)
	}
	return nil
}
