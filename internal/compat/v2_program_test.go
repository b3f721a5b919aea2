package compat

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/sagagen/saga/internal/compat/testdata/v2/shop"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless"
)

// deployment is what differs between the workers that record a database and those that finish its instances.
type deployment struct {
	definitions string // a folder
	secret      string
}

var (
	recorded = deployment{v2.path("definitions"), "the-first-secret"}
	// The later definitions have the same ids and do nothing, so an instance has to go by the one that it has stored.
	deployedLater = deployment{v2.path("later"), "the-second-secret"}
)

// newProgram returns a function that gives a worker all workflows of version 2, and has it serve some queues.
func newProgram(t *testing.T, h *handlers, d deployment) (register func(w *runtime.Worker, queues ...string)) {
	folder := definitionsFolder(t)
	must(t, os.CopyFS(folder, os.DirFS(d.definitions)))
	defs, err := serverless.Load(folder, serverless.WithFunc("desk", h.function),
		serverless.WithSecrets(func(_ context.Context, name string) (string, error) { return name + "=" + d.secret, nil }))
	must(t, err)
	return func(w *runtime.Worker, queues ...string) {
		shop.RegisterCart(w, h)
		shop.RegisterBuy(w, h)
		shop.RegisterRent(w, h)
		shop.RegisterBid(w)
		if must(t, defs.Register(w)); len(queues) > 0 {
			shop.ServeVault(w, h, queues...)
		}
	}
}

// handlers runs the steps, rollbacks and functions. An attempt is logged, and succeeds unless it has been given a behaviour.
type handlers struct {
	mu         sync.Mutex
	calls      map[string][]string // by instance
	behaviours map[handlerOf]behaviour
}

type (
	handlerOf struct{ instance, name string }
	behaviour func(context.Context) error
)

func (h *handlers) behave(id, name string, b behaviour) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.behaviours == nil {
		h.behaviours = map[handlerOf]behaviour{}
	}
	h.behaviours[handlerOf{id, name}] = b
}

func (h *handlers) takeCalls() (calls map[string][]string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	calls, h.calls = h.calls, nil
	return calls
}

// versionKey is that of the worker's version in an attempt's context.
type versionKey struct{}

func (h *handlers) attempt(ctx context.Context, values ...any) error {
	step := runtime.Step(ctx)
	var texts []string
	for _, v := range values {
		texts = append(texts, fmt.Sprint(v))
	}
	call := fmt.Sprintf("%s(%s) key %s", step.Name, strings.Join(texts, ", "), step.IdempotencyKey)
	if step.Attempt > 1 {
		call += fmt.Sprint(", attempt ", step.Attempt)
	}
	var progress string
	if found, err := runtime.LastCheckpoint(ctx, &progress); err != nil {
		return err
	} else if found {
		call += ", from " + progress
	}
	if tag := step.Metadata["tag"]; tag != "" {
		call += ", tag " + tag
	}
	if step.Workflow == "Rent" {
		call += fmt.Sprint(", version ", ctx.Value(versionKey{}))
	}

	h.mu.Lock()
	if h.calls == nil {
		h.calls = map[string][]string{}
	}
	h.calls[step.InstanceID] = append(h.calls[step.InstanceID], call)
	b := h.behaviours[handlerOf{step.InstanceID, step.Name}]
	h.mu.Unlock()
	if b == nil {
		return nil
	}
	return b(ctx)
}

func receipt(ctx context.Context) shop.Receipt {
	return shop.Receipt{Key: runtime.Step(ctx).IdempotencyKey}
}

func (h *handlers) Reserve(ctx context.Context, item string) (shop.Receipt, error) {
	return receipt(ctx), h.attempt(ctx, item)
}

func (h *handlers) Release(ctx context.Context, item string, r *shop.Receipt, cause error) error {
	return h.attempt(ctx, item, r, cause)
}

func (h *handlers) Deliver(ctx context.Context, item string) error { return h.attempt(ctx, item) }
func (h *handlers) Recall(ctx context.Context, item string) error  { return h.attempt(ctx, item) }
func (h *handlers) Repay(ctx context.Context, p *shop.Paid) error  { return h.attempt(ctx, p) }

func (h *handlers) Charge(ctx context.Context, cents int) (shop.Receipt, error) {
	return receipt(ctx), h.attempt(ctx, cents)
}

func (h *handlers) Void(ctx context.Context, cents int, r *shop.Receipt) error {
	return h.attempt(ctx, cents, r)
}

// function is the scheme desk of the definitions.
func (h *handlers) function(ctx context.Context, c serverless.Call) (any, error) {
	values := []any{string(c.Data)}
	if c.Compensates != nil {
		values = append(values, *c.Compensates)
	}
	return map[string]string{c.Function: runtime.Step(ctx).IdempotencyKey}, h.attempt(ctx, values...)
}
