// Package parts has the steps, the event and a helper of the workflows that are drawn.
package parts

import (
	"context"
	"errors"

	"github.com/sagagen/saga/runtime"
)

type Shop interface {
	//saga:step retries=3
	//saga:rollback=Refund retries=10
	Charge(ctx context.Context, cents int) (string, error)
	Refund(ctx context.Context, cents int) error

	//saga:rollback=Release
	Reserve(ctx context.Context, item string) (int, error)
	Release(ctx context.Context, item string) error

	//saga:step name=mail.send retries=unlimited
	Mail(ctx context.Context) error

	Revoke(ctx context.Context, ev *Approval) error
}

//saga:event timeout=7d
//saga:rollback=Shop.Revoke
type Approval struct{ OK bool }

func Approve(ctx runtime.Context) error {
	ev, err := WaitForApproval(ctx)
	if err == nil && !ev.OK {
		err = errors.New("refused")
	}
	return err
}

//saga:workflow
func Checkout(ctx runtime.Context, shop ShopSteps, cents int) (string, error) {
	return shop.Charge(ctx, cents)
}
