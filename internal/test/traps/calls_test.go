package traps

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
)

// careless is a wallet that adds the credit before it charges, and commits nothing.
func careless(ctx runtime.Context, shop Shop) (err error) {
	var credit Credit
	for err == nil {
		err = runtime.Select(ctx, OnTopUp(func(ctx runtime.Context, t TopUp) (Credit, error) {
			credit.Cents += t.Cents
			_, err := shop.Charge(ctx, card, t.Cents)
			return credit, err
		}))
	}
	return err
}

func (t trial) startWallet() WalletInstance {
	t.Helper()
	RegisterWallet(t.env.Worker(), t.ledger)
	wallet, err := NewWalletClient(t.env.Client()).Start(t.Context(), card)
	t.must(err)
	return wallet
}

// A topUpper is an instance of Order or of Wallet.
type topUpper interface {
	CallTopUp(ctx context.Context, ev TopUp, opts ...runtime.SendOption) (Credit, error)
	Cancel(ctx context.Context) error
}

func TestAnsweredCallIsUndoneLater(t *testing.T) {
	topUpAndCancel := func(t trial, wallet topUpper) {
		_, err := wallet.CallTopUp(t.Context(), TopUp{price})
		t.must(errors.Join(err, wallet.Cancel(t.Context())))
		time.Sleep(time.Hour)
	}
	try(t, "with no Commit it is", careless, func(t trial) { topUpAndCancel(t, t.start()) }, books{})
	try(t, "with one it stands", nil, func(t trial) { topUpAndCancel(t, t.startWallet()) }, books{takings: price})
}

func TestFailedCallKeepsItsVariables(t *testing.T) {
	// The first top-up gets no reply from the provider, and is refunded.
	topUpTwice := func(t trial, wallet topUpper, wantCredit int) {
		if _, err := wallet.CallTopUp(t.Context(), TopUp{price}); !errors.Is(err, errNoReply) {
			t.Fatalf("the first top-up gave %v, want %v", err, errNoReply)
		}
		time.Sleep(time.Hour)
		if credit, err := wallet.CallTopUp(t.Context(), TopUp{price}); err != nil || credit.Cents != wantCredit {
			t.Errorf("the second top-up gave %v, %v; want %d cents", credit, err, wantCredit)
		}
	}
	try(t, "adding first gives credit for nothing", careless, func(t trial) {
		t.silence(card, time.Hour)
		topUpTwice(t, t.start(), 2*price)
	}, books{takings: price})
	try(t, "adding last does not", nil, func(t trial) {
		t.silence(card, time.Hour)
		topUpTwice(t, t.startWallet(), price)
	}, books{takings: price})
}

// docs/temporal.md quotes this, as an Update-With-Start, a Query and a Signal.
func useWallet(ctx context.Context, client runtime.Client) (credit Credit, err error) {
	wallet := NewWalletClient(client).Get("wallet-ann")
	if _, err := wallet.CallTopUp(ctx, TopUp{Cents: 500}, OrStartWallet(card), runtime.WithID("click-1")); err != nil { // Update-With-Start
		return credit, err
	}
	if credit, err = wallet.Credit(ctx); err != nil { // Query
		return credit, err
	}
	return credit, wallet.SendClose(ctx, Close{}) // Signal
}

func TestWalletIsStartedByACallAndReadAndClosed(t *testing.T) {
	try(t, "once", nil, func(t trial) {
		RegisterWallet(t.env.Worker(), t.ledger)
		credit, err := useWallet(t.Context(), t.env.Client())
		t.must(err)
		began, wallet := time.Now(), NewWalletClient(t.env.Client()).Get("wallet-ann")
		final, err := wallet.Result(t.Context())
		if want := (Credit{500}); err != nil || credit != want || final != want || time.Since(began) > time.Hour {
			t.Errorf("the credit was %v, and after %v the result is %v, %v", credit, time.Since(began), final, err)
		}
		if _, err := wallet.CallTopUp(t.Context(), TopUp{Cents: -1}); !errors.Is(err, runtime.ErrInvalid) {
			t.Errorf("a negative top-up gave %v, want %v", err, runtime.ErrInvalid)
		}
	}, books{takings: 500})
}
