package flows

import (
	"errors"
	"time"

	"github.com/sagagen/saga/codegen/diagram/testdata/parts"
	"github.com/sagagen/saga/runtime"
)

type Cart struct{ Items []string }

//saga:event reply=Cart
type AddItem struct{ SKU string }

//saga:event key=Payment
type Settled struct{ Payment string }

var errAbandoned = errors.New("abandoned")

//saga:workflow events=AddItem,parts.Approval state=Cart
func Selects(ctx runtime.Context, shop parts.ShopSteps) (cart Cart, err error) {
	for done := false; !done; {
		err = runtime.Select(ctx,
			OnAddItem(func(ctx runtime.Context, a AddItem) (Cart, error) {
				if len(cart.Items) > 9 {
					return cart, errors.New("the cart is full")
				}
				if _, err := shop.Reserve(ctx, a.SKU); err != nil {
					PublishCart(ctx, cart)
					return cart, err
				}
				return cart, nil
			}),
			parts.OnApproval(func(runtime.Context, parts.Approval) error { done = true; return nil }),
			runtime.After(30*time.Minute, func(runtime.Context) error { return errAbandoned }),
		)
		if err != nil {
			return cart, err
		}
	}
	return cart, nil
}

func reminder(shop parts.ShopSteps) runtime.Case {
	return runtime.After(time.Hour, func(ctx runtime.Context) error { return shop.Mail(ctx) })
}

type caseMaker interface{ Case() runtime.Case }

var elsewhere caseMaker

//saga:workflow events=Settled
func SliceOfCases(ctx runtime.Context, shop parts.ShopSteps, id string) error {
	charged := false
	charge := runtime.Go(ctx, func(ctx runtime.Context) (string, error) { return shop.Charge(ctx, 5) })
	cases := []runtime.Case{reminder(shop), runtime.Done(charge, func(runtime.Context, string, error) error { charged = true; return nil })}
	cases = append(cases, OnSettled(id, func(ctx runtime.Context, ev Settled) error { return SendSettled(ctx, ctx.ParentID(), ev) }))
	if err := runtime.Select(ctx, cases...); err != nil {
		return err
	}
	if err := runtime.Await(ctx, func() bool { return charged }); err != nil {
		return err
	}
	return runtime.Select(ctx, elsewhere.Case())
}

//saga:workflow events=Settled
func Races(ctx runtime.Context, shop parts.ShopSteps) (string, error) {
	card := func(ctx runtime.Context) (string, error) { return shop.Charge(ctx, 5) }
	invoice := func(ctx runtime.Context) (string, error) {
		ev, err := WaitForSettled(ctx, "invoice")
		return ev.Payment, err
	}
	if _, err := runtime.Race(ctx, card, invoice); err != nil {
		return "", err
	}
	all := []func(runtime.Context) (string, error){card, invoice}
	return runtime.Race(ctx, all...)
}
