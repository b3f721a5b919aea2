package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/sagagen/saga/examples/internal/demo"
	"github.com/sagagen/saga/runtime"
)

// cardVault stands in for a payment service.
type cardVault struct{ demo.Service }

func (v *cardVault) Charge(ctx context.Context, card Token, cents int64) (Receipt, error) {
	return Receipt{ID: runtime.Step(ctx).IdempotencyKey}, v.Do(ctx, fmt.Sprintf("charge %d to %s", cents, card))
}

func (v *cardVault) Void(ctx context.Context, _ Token, _ int64, _ *Receipt) error { return v.Undo(ctx) }

// printer stands in for a machine with some files.
type printer struct{ files []string }

func (p printer) Print(_ context.Context, file string) error {
	if !slices.Contains(p.files, file) {
		return runtime.NonRetryable(fmt.Errorf("there is no file %s here", file))
	}
	return nil
}
