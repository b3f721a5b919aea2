package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/shape"
)

func parseShape(data []byte) (*shape.Shape, error) {
	if data == nil {
		return nil, errors.New("the workflow's generated code does not say what the step returns; run sagagen again")
	}
	s := new(shape.Shape)
	if err := json.Unmarshal(data, s); err != nil {
		return nil, fmt.Errorf("the shape of the step's result cannot be read: %w", err)
	}
	return s, nil
}

// newOutput returns a worker's result as it is stored. No result is stored as that of a Go step which returns only an error.
func newOutput(result json.RawMessage) (payload.Value, error) {
	if result == nil {
		return payload.Encode(nil)
	}
	value, err := history.NewSentValue("the result", result)
	return value, history.Invalid(err)
}

// checkOutput refuses the result of a step unless it gives the workflow all that its type has, and nothing else.
func checkOutput(output payload.Value, outputShape []byte) (err error) {
	defer func() {
		if recover() != nil { // only a shape that was made up can cause that
			err = errNotIssued
		}
	}()
	s, err := parseShape(outputShape)
	switch {
	case err != nil:
		return history.Invalid(err)
	case output.IsAbsent() && s.Kind == shape.Nothing:
		return nil
	case output.IsAbsent():
		return invalid("the result is missing, and the step returns one")
	}
	if err = payload.Check(output, s); err == nil {
		err = s.CheckComplete(output.JSON)
	}
	if err != nil {
		return invalid("the result does not fit the step's type: %w", err)
	}
	return nil
}

// saveCheckpoint gives its message no key, since a step may well store the same checkpoint again after another. Its serial is
// the age of the claim on the store's clock, which all servers share.
func (b *Broker) saveCheckpoint(ctx context.Context, t *ticket, checkpoint json.RawMessage, age time.Duration) error {
	value, err := history.NewSentValue("the checkpoint", checkpoint)
	if err != nil {
		return history.Invalid(err)
	}
	r := history.Report{Outcome: history.SavedProgress, Value: value, Serial: int(min(max(age.Milliseconds(), 0), math.MaxInt32))}
	return t.claim().Report(ctx, b.store, r, b.codecs)
}
