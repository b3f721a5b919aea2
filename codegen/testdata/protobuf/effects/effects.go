// Package effects has no generated file, and imports one that registers vault.Receipt.
package effects

import (
	"context"
	"errors"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/scratch/shop"
	"github.com/sagagen/saga/scratch/vault"
)

var _ shop.Till

func Save(ctx context.Context, receipt *vault.Receipt, stray *vault.Stray) error {
	return errors.Join(runtime.Checkpoint(ctx, receipt), runtime.Checkpoint(ctx, stray))
}
