// Package pay has the workflow, and none of its steps' bodies.
package pay

import (
	"context"
	"errors"
	"fmt"

	"example.com/app/cards"
	"github.com/sagagen/saga/runtime"
)

var (
	ErrDeclared = errors.New("declared")
	ErrOther    = errors.New("other")
)

type Gateway interface {
	//saga:step retries=0
	//saga:rollback=Refund
	Charge(ctx context.Context) error
	Refund(ctx context.Context, cause error) error

	//saga:step
	Notify(ctx context.Context) error
}

//saga:workflow
func Pay(ctx runtime.Context, gateway GatewaySteps) error {
	failure := gateway.Charge(ctx)
	Print("workflow", failure)
	if err := gateway.Notify(ctx); err != nil {
		return err
	}
	return failure
}

func Print(where string, err error) {
	fmt.Printf("%s: declared=%v imported=%v unlisted=%v other=%v\n",
		where, errors.Is(err, ErrDeclared), errors.Is(err, cards.ErrImported), cards.IsUnlisted(err), errors.Is(err, ErrOther))
}
