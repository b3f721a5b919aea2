package lossy

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store/mysql"
)

type token struct{ id string } // want `runtime.SideEffect cannot be stored as JSON: token has only unexported fields`

type progress struct {
	Page   int
	cursor string // want `runtime.Checkpoint may lose data`
}

type status struct {
	Stage string `saga:"wsa=Phase"` // want `runtime.Publish cannot be stored as JSON: status has a mistake in the tag of Stage`
}

type row struct {
	Net   int `json:"n"` // want `mysql.Once cannot be stored as JSON: row has Net and Gross under the one JSON name "n"`
	Gross int `json:"n"`
}

type line struct {
	SKU   string
	count int // want `a published value may lose data`
}

func recorded(ctx runtime.Context, err error, unknown any) {
	runtime.SideEffect(ctx, func() token { return token{"a"} })
	runtime.SideEffect(ctx, func() error { return nil })   // want `error is an interface`
	runtime.SideEffect(ctx, func() any { return Model{} }) // want `is stored in an any`
	runtime.SideEffect(ctx, time.Now)
	runtime.Publish(ctx, "status", status{})
	runtime.Publish(ctx, "error", err) // want `most errors are stored as {}`
	runtime.Publish(ctx, "report", map[string]any{"model": Model{}, "line": line{}})
	runtime.Publish(ctx, "unknown", unknown)
	runtime.Publish(ctx, "nothing", nil)
}

func generic[K comparable, V any](ctx runtime.Context, f func() map[K]V) { runtime.SideEffect(ctx, f) }

func inStep(ctx context.Context, db *sql.DB) {
	_ = runtime.Checkpoint(ctx, &progress{})
	_ = runtime.Checkpoint(ctx, Model{})
	_, _ = mysql.Once(ctx, db, func(*sql.Tx) (row, error) { return row{}, nil })
}

func inAny(ctx runtime.Context, till TillSteps, at time.Time) {
	_, _ = till.Note(ctx, &Model{}, runtime.Retries(1)) // want `\*lossy.Model is stored in an any`
	_, _ = till.Note(ctx, []any{1, int64(2), "a", nil, true, []string{"b"}, map[string]int{}, json.RawMessage("1")})
	_, _ = till.Note(ctx, Model{}) //sagavet:ignore lossy the step wants a map

	attrs := map[string]any{"n": 1}
	attrs["at"] = at // want `time.Time is stored in an any`
	o := Order{Attrs: attrs, Scratch: Model{}}
	o.Meta = []byte("x") // want `\[\]byte is stored in an any`
	o.Scratch = Model{}
	_, _ = till.Charge(ctx, o, nil)

	var list []any
	list = append(list, any(Model{})) // want `is stored in an any`
	_, _ = till.Note(ctx, list)

	neverStored := Order{Meta: Model{}}
	_ = neverStored
}

type till struct{ TillHandlers }

func (till) Note(context.Context, any) (any, error) {
	return []Model{{}}, nil // want `\[\]lossy.Model is stored in an any`
}
