package runtime

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/worker"
)

func (c *client) Start(ctx context.Context, workflow string, input any, opts ...StartOption) (string, error) {
	call := option.Apply(option.Call{}, opts)
	start := call.Start(workflow)
	start.Time, start.Key = time.Now(), rand.Text()
	// An id that begins with the time keeps the rows of recent instances together in the database.
	id := strconv.FormatInt(start.Time.UnixMilli(), 36) + "-" + strings.ToLower(start.Key[:16])
	if call.ID != nil {
		id = *call.ID
	}
	if !call.At.IsZero() {
		start.Due = engine.ClampTime(call.At)
	}
	err := errors.Join(history.CheckName("the id", id), history.CheckName("the workflow's name", workflow), call.CheckStart())
	if err == nil {
		start.Payload, err = c.encodeInput(workflow, input)
	}
	if err = cmp.Or(invalid(err), ctx.Err()); err != nil {
		return "", about("start", id, err)
	}
	result, err := c.create(ctx, id, start, &call)
	if err != nil {
		return id, about("start", id, err)
	}
	if result.Outcome == storage.Exists {
		if err := c.checkRepeat(ctx, &start, result.First); err != nil {
			return "", about("start", id, err)
		}
	}
	return id, nil
}

// encodeInput also refuses an input that the local worker knows its workflow could not decode.
func (c *client) encodeInput(workflow string, input any) (history.Payload, error) {
	payload, err := history.Marshal("the input of "+workflow, input)
	if err != nil || c.local == nil {
		return payload, err
	}
	if wf := c.local.Lookup(workflow); wf != nil && wf.Input != reflect.TypeOf(input) {
		if err := history.Unmarshal(payload, reflect.New(wf.Input).Interface()); err != nil {
			return nil, fmt.Errorf("the input does not fit the workflow %s: %w", workflow, err)
		}
	}
	return payload, nil
}

func (c *client) create(ctx context.Context, id string, start history.Event, call *option.Call) (result storage.Result, err error) {
	token := worker.Token()
	if c.local != nil && !call.InTx && start.Due.IsZero() {
		if result, err = c.local.Start(ctx, id, token, start); !errors.Is(err, worker.ErrDeclined) {
			return result, err
		}
	}
	w, err := worker.Creation(id, token, []history.Event{start}, c.codecs)
	if err != nil {
		return result, err
	}
	if call.InTx {
		joiner, err := c.joiner(call)
		if err != nil {
			return result, err
		}
		return joiner.CreateTx(ctx, call.Tx, w)
	}
	err = worker.Insist(ctx, func() (err error) {
		result, err = c.store.Commit(ctx, w)
		return err
	})
	return result, err
}

func (c *client) joiner(call *option.Call) (storage.Joiner, error) {
	joiner, ok := c.store.Store.(storage.Joiner)
	switch {
	case !ok:
		return nil, errors.New("InTx needs a MySQL store")
	case call.Tx == nil:
		return nil, errors.New("InTx was given a nil transaction")
	}
	return joiner, nil
}

// checkRepeat returns nil if first, an existing instance's first append, records the same start.
func (c *client) checkRepeat(ctx context.Context, start *history.Event, first []byte) error {
	events, err := history.Decode(nil, first, c.codecs)
	if err != nil || len(events) == 0 {
		return fmt.Errorf("an instance has this id, and its start cannot be compared with this one: %w", err)
	}
	old := &events[0]
	if old.Name != start.Name {
		def, err := c.definition(ctx, start.Name)
		if err != nil {
			return err
		}
		if def == nil || def.Name != old.Name && !slices.Contains(def.Aliases, old.Name) {
			return fmt.Errorf("%w, of the workflow %s", ErrAlreadyExists, old.Name)
		}
	}
	if !sameJSON(old.Payload, start.Payload) {
		return fmt.Errorf("%w, with another input", ErrAlreadyExists)
	}
	return nil
}

// sameJSON ignores the order of keys, which differs between a struct and a map.
func sameJSON(a, b history.Payload) bool {
	var values [2]any
	for i, p := range [...]history.Payload{a, b} {
		dec := json.NewDecoder(bytes.NewReader(p))
		if dec.UseNumber(); dec.Decode(&values[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(values[0], values[1])
}
