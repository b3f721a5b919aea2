package breaking

import "testing"

const cartSource = `
type (
	Cart   struct{ Items []string }
	Price  struct{ Cents int64 }
	Token  struct{ Value string }
	Order  struct{ Account, Shop string }
	Header struct{ Payment, Batch string }
)

//saga:event reply=*Price
type Add struct{ SKU string }

//saga:event
type Checkout struct{}

//saga:event key=Payment
type Settled struct{ Header }

//saga:workflow events=Add,Checkout,Settled state=Cart concurrency=1 key=Account
func Shop(ctx runtime.Context, order Order) error {
	return runtime.Select(ctx,
		OnAdd(func(ctx runtime.Context, a Add) (*Price, error) {
			runtime.SideEffect(ctx, func() (t Token) { return t })
			return nil, nil
		}),
		OnCheckout(nil),
		runtime.After(1, nil),
	)
}

//saga:workflow concurrency=1 key=id
func Audit(_ runtime.Context, id string) error { _ = context.TODO(); return nil }
`

func TestChangedCallsKeysStatesAndCases(t *testing.T) {
	to := func(pairs ...string) string { return edit(cartSource, pairs...) }
	plain := to(" reply=*Price", "")
	newShop(t).checkChanges(imports, []change{
		{"nothing changes", cartSource, cartSource, nil},
		{"a reply loses a field", cartSource, to("Cents int64", "Total int64"), want("Cents in the reply to Add is gone")},
		{"a reply has another type", cartSource, to("reply=*Price", "reply=[]Price"), want("the reply to Add was p.Price and is now []p.Price")},
		{"a reply gains a field", cartSource, to("Cents int64", "Cents, Tax int64"), nil},
		{"reply is removed", cartSource, plain, want("the event Add has lost reply=")},
		{"reply is added", plain, cartSource, want("the event Add has gained reply=")},
		{"a state loses a field", cartSource, to("Items []string", "SKUs []string"), want("Items in the state of Shop is gone")},
		{"a state's type is renamed", cartSource, to("Cart", "Basket"), nil},
		{"a state is removed", cartSource, to(" state=Cart", ""), nil},

		{"an event's key is changed", cartSource, to("key=Payment", "key=Batch"), want("the event Settled has key=Batch, which does not read the stored values of key=Payment")},
		{"an event's key is removed", cartSource, to(" key=Payment", ""), want("the event Settled has lost key=Payment")},
		{"an event's key is added", cartSource, to("reply=*Price", "reply=*Price key=SKU"), want("the event Add has gained key=SKU")},
		{"a key's field keeps its JSON name", cartSource, to("key=Payment", "key=Ref", "Payment, Batch string", "Ref string ~json:\"Payment\"~; Batch string"), nil},
		{"a key's field declares its old name", cartSource, to("key=Payment", "key=Ref", "Payment, Batch string", "Ref string ~saga:\"was=Payment\"~; Batch string"), nil},
		{"a key's field takes another's JSON name", cartSource, to("Payment, Batch string", "Payment string ~json:\"ref\"~; Old string ~json:\"Payment\"~; Batch string"), want("[Settled.Payment]", "[Settled.key]")},
		{"a workflow's key is changed", cartSource, to("key=Account", "key=Shop"), want("the workflow Shop has key=Shop")},
		{"a workflow's key is removed", cartSource, to(" key=id", ""), want("the workflow Audit has lost key=id")},
		{"a workflow's key is added", to(" key=Account", ""), cartSource, want("the workflow Shop has gained key=Account")},
		{"an input that is the key is renamed", cartSource, to("key=id", "key=account", "id string", "account string"), nil},

		{"a case is added", cartSource, to("OnCheckout(nil),", `OnCheckout(nil), OnSettled("p", nil),`), nil},
		{"a timeout changes", cartSource, to("After(1,", "After(2,"), nil},
		{"a case moves to a helper", cartSource, to("OnCheckout(nil)", "checkout()") + "func checkout() runtime.Case { return OnCheckout(nil) }", nil},
		{"a case's event is renamed", cartSource, to("Checkout", "Buy", "event\ntype Buy", "event name=Checkout\ntype Buy"), nil},
		{"a case is removed", cartSource, to("OnCheckout(nil),", ""), want("the workflow Shop no longer has a case for Checkout")},
		{"a timeout is removed", cartSource, to("runtime.After(1, nil),", ""), want("[Shop.After]")},
		{"a side effect in a call changes", cartSource, to("Value string", "Text string"), want("Value in a side effect of the workflow Shop is gone")},
	})
}

func TestRepliesAndCasesInOtherPackagesAreFollowed(t *testing.T) {
	r := newShop(t)
	const (
		money = "package money\n\ntype Amount struct{ Cents int64 }\n"
		desk  = `package desk

import (
	_ "example.com/shop/money"
	"github.com/sagagen/saga/runtime"
)

//saga:event reply=money.Amount
type Quote struct{}

func Quoting() runtime.Case { return OnQuote(nil) }
`
	)
	r.commit(files{"money/money.go": money, "desk/desk.go": desk, "shop/shop.go": `package shop

import (
	"example.com/shop/desk"
	"github.com/sagagen/saga/runtime"
)

//saga:workflow events=desk.Quote
func Shop(ctx runtime.Context) error { return runtime.Select(ctx, desk.Quoting()) }
`})
	r.write(files{"money/money.go": edit(money, "int64", "int32"), "desk/desk.go": edit(desk, "OnQuote(nil)", "runtime.Case{}")})
	expect(t, r.findings("shop"), "Cents in the reply to Quote was int64 and is now int32", "the workflow Shop no longer has a case for Quote")
}
