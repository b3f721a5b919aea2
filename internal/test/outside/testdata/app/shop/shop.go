// Package shop has one of each thing that sagagen makes an interface for.
package shop

//go:generate go tool sagagen
//go:generate go tool mockgen -source saga_gen.go -destination ../sourcemocks/mocks.go -package sourcemocks
//go:generate go tool mockgen -destination ../reflectmocks/mocks.go -package reflectmocks example.com/app/shop TillSteps,TillHandlers,SellClient,SellInstance,SellWorkflow

import (
	"context"

	"github.com/sagagen/saga/runtime"
)

type Receipt struct{ Number int }

type Till interface {
	//saga:rollback=Refund
	Charge(ctx context.Context, cents int) (Receipt, error)
	Refund(ctx context.Context, cents int, r *Receipt, cause error) error
}

//saga:event timeout=7d
type Collected struct{ By string }

//saga:workflow events=Collected
func Sell(ctx runtime.Context, till TillSteps, cents int) error {
	if _, err := till.Charge(ctx, cents); err != nil {
		return err
	}
	_, err := WaitForCollected(ctx)
	return err
}
