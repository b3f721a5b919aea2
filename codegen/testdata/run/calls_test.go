package run

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
	"go.uber.org/mock/gomock"

	desk "example.com/cases/call_types"
	"example.com/cases/call_types/quotes"
	shop "example.com/cases/calls"
	shopmock "example.com/cases/calls/uber"
)

func TestACallStartsItsInstanceAndIsAnswered(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		stock := shopmock.NewMockStockHandlers(gomock.NewController(t))
		stock.EXPECT().Reserve(anyCtx, "lamp")
		shop.RegisterShop(env.Worker(), stock)
		isLamp := func(what string, cart shop.Cart, err error) {
			t.Helper()
			if err != nil || !slices.Equal(cart.Items, []string{"lamp"}) {
				t.Fatalf("%s is %v, %v", what, cart, err)
			}
		}

		cart, err := shop.AddLamp(t.Context(), env.Client())
		isLamp("the reply", cart, err)
		instance := shop.NewShopClient(env.Client()).Get("cart-ann")
		cart, err = instance.Cart(t.Context())
		isLamp("the state", cart, err)
		if _, err := instance.CallAddItem(t.Context(), shop.AddItem{}); !errors.Is(err, runtime.ErrInvalid) {
			t.Errorf("an item with no SKU gave %v", err)
		}
		if err := instance.SendCheckout(t.Context(), shop.Checkout{}); err != nil {
			t.Fatal(err)
		}
		cart, err = instance.Result(t.Context())
		isLamp("the result", cart, err)
	})
}

func TestAWorkflowSendsToAWaitForItsEmbeddedKey(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		desk.RegisterDesk(env.Worker())
		desk.RegisterAudit(env.Worker())
		instance, err := desk.NewDeskClient(env.Client()).Start(t.Context(), &desk.Order{Header: quotes.Header{Ticket: 7}}, runtime.WithID("desk"))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := instance.CallList(t.Context(), desk.List{Limit: -1}); !errors.Is(err, runtime.ErrInvalid) {
			t.Errorf("a negative limit gave %v", err)
		}
		for _, ticket := range []quotes.Ticket{8, 7} {
			time.Sleep(time.Minute)
			if described, err := instance.Describe(t.Context()); err != nil || described.Status != runtime.StatusWaiting {
				t.Fatalf("before the ticket %d is closed, the instance is %v, %v", ticket, described.Status, err)
			}
			if err := desk.NewAuditClient(env.Client()).Execute(t.Context(), ticket); err != nil {
				t.Fatal(err)
			}
		}
		if err := instance.Result(t.Context()); err != nil {
			t.Error(err)
		}
	})
}

func TestAMockMatchesOrStartByItsInput(t *testing.T) {
	instance := shopmock.NewMockShopInstance(gomock.NewController(t))
	instance.EXPECT().SendCheckout(anyCtx, shop.Checkout{}, shop.OrStartShop("bob"))
	instance.EXPECT().SendCheckout(anyCtx, shop.Checkout{}, shop.OrStartShop("ann")).Return(errDeclined)
	if err := instance.SendCheckout(t.Context(), shop.Checkout{}, shop.OrStartShop("ann")); !errors.Is(err, errDeclined) {
		t.Errorf("ann's send gave %v", err)
	}
	if err := instance.SendCheckout(t.Context(), shop.Checkout{}, shop.OrStartShop("bob")); err != nil {
		t.Errorf("bob's send gave %v", err)
	}
}
