// Package shop is the program that the edits change. Its handlers tell the witness every value that they are given.
package shop

import (
	"context"

	"example.com/deploy/witness"
	"github.com/sagagen/saga/runtime"
)

type Order struct{ Customer string }

type Payment struct {
	Cents  int64
	Count  int32
	Coupon string
	Memo   string
	Lines  []Line
	Payer  string `json:"payer"`
	Payee  string `json:"payee"`
}

type Line struct{ SKU string }

type Receipt struct{ Ref string }

type Progress struct{ Row int }

type Token struct{ Secret string }

type Price struct{ Net int64 }

//saga:event
type Approval struct{ By string }

//saga:event
type Reminder struct{}

type Bank struct{}

//saga:step delay=1ms
//saga:rollback=Refund delay=1ms
func (Bank) Debit(ctx context.Context, from, to, region string, p Payment) (Receipt, error) {
	var done Progress
	resumed, err := runtime.LastCheckpoint(ctx, &done)
	if err != nil {
		return Receipt{}, err
	}
	seen := p.values().With("from", from).With("to", to).With("region", region)
	if resumed {
		seen = seen.With("row", done.Row)
	} else if err := runtime.Checkpoint(ctx, Progress{Row: 7}); err != nil {
		return Receipt{}, err
	}
	return Receipt{Ref: "r-1"}, witness.Call(ctx, "debit", seen)
}

func (Bank) Refund(ctx context.Context, from, to, region string, p Payment, r *Receipt) error {
	return witness.Call(ctx, "refund", p.values().With("from", from).With("to", to).With("region", region).With("receipt", r.Ref))
}

func (p Payment) values() witness.Values {
	return witness.Values{}.
		With("cents", p.Cents).
		With("count", p.Count).
		With("coupon", p.Coupon).
		With("memo", string(p.Memo)).
		With("sku", p.Lines[0].SKU).
		With("payer", p.Payer).
		With("payee", p.Payee)
}

type Desk struct{}

// Settle is given what the workflow has read from its history.
//
//saga:step
func (Desk) Settle(ctx context.Context, read witness.Values) error {
	return witness.Call(ctx, "settle", read)
}

//saga:workflow
func Quote(ctx runtime.Context) (Price, error) { return Price{Net: 4995}, nil }

//saga:workflow events=Approval,Reminder
func Purchase(ctx runtime.Context, bank BankSteps, desk DeskSteps, quote QuoteWorkflow, order Order) error {
	token := runtime.SideEffect(ctx, func() Token { return Token{Secret: "s-1"} })
	price, err := quote.Execute(ctx)
	if err != nil {
		return err
	}
	p := Payment{
		Cents:  5994,
		Count:  3,
		Coupon: "SPRING",
		Memo:   "gift",
		Lines:  []Line{{SKU: "lamp"}},
		Payer:  "Ann",
		Payee:  "Bob",
	}
	receipt, err := bank.Debit(ctx, "ann", "bob", "eu", p)
	if err != nil {
		return err
	}
	approval, err := WaitForApproval(ctx)
	if err != nil {
		return err
	}
	return desk.Settle(ctx, witness.Values{}.
		With("customer", order.Customer).
		With("token", token.Secret).
		With("net", price.Net).
		With("receipt", receipt.Ref).
		With("by", approval.By))
}

func Register(w *runtime.Worker) {
	RegisterQuote(w)
	RegisterPurchase(w, Bank{}, Desk{})
}
