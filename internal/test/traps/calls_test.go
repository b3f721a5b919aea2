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

// selling returns the case of a call that sells credit for good. A second's sleep stands for a slow provider.
func selling(shop Shop, credit *Credit) runtime.Case {
	return OnTopUp(func(ctx runtime.Context, t TopUp) (Credit, error) {
		_, err := shop.Charge(ctx, card, t.Cents)
		if err = errors.Join(err, runtime.Sleep(ctx, time.Second)); err != nil {
			return *credit, err
		}
		runtime.Commit(ctx)
		credit.Cents += t.Cents
		return *credit, nil
	})
}

func TestRaceUndoesAnAnsweredCall(t *testing.T) {
	racing := func(ctx runtime.Context, shop Shop) error {
		topUp := selling(shop, new(Credit))
		_, err := runtime.Race(ctx,
			func(ctx runtime.Context) (none struct{}, err error) {
				for err == nil {
					err = runtime.Select(ctx, topUp)
				}
				return none, err
			},
			func(ctx runtime.Context) (none struct{}, _ error) { return none, runtime.Sleep(ctx, time.Hour) },
		)
		return err
	}
	selecting := func(ctx runtime.Context, shop Shop) (err error) {
		topUp := selling(shop, new(Credit))
		closing := runtime.Now(ctx).Add(time.Hour)
		for open := true; open && err == nil; {
			left := closing.Sub(runtime.Now(ctx))
			err = runtime.Select(ctx, topUp, runtime.After(left, func(runtime.Context) error { open = false; return nil }))
		}
		return err
	}
	topUpOnce := func(t trial) {
		order := t.start()
		_, err := order.CallTopUp(t.Context(), TopUp{price})
		t.must(errors.Join(err, order.Result(t.Context())))
	}
	try(t, "a loop that loses to a timer is refunded", racing, topUpOnce, books{})
	try(t, "one with the timer as a case is not", selecting, topUpOnce, books{takings: price})
}

func TestNextRunForgetsACall(t *testing.T) {
	const enough = price
	hasty := func(ctx runtime.Context, shop Shop) error {
		var credit Credit
		for range 2 {
			runtime.Go(ctx, func(ctx runtime.Context) (none struct{}, _ error) {
				return none, runtime.Select(ctx, selling(shop, &credit))
			})
		}
		if err := runtime.Await(ctx, func() bool { return credit.Cents >= enough }); err != nil {
			return err
		}
		return ContinueAccount(ctx, credit)
	}
	patient := func(ctx runtime.Context, shop Shop) error {
		var credit Credit
		topUp, tills := selling(shop, &credit), []int{1, 2}
		isFull := func() bool { return credit.Cents >= enough }

		full := runtime.Go(ctx, func(ctx runtime.Context) (bool, error) { return true, runtime.Await(ctx, isFull) })
		stop := runtime.Done(full, func(_ runtime.Context, _ bool, err error) error { return err })
		_, err := runtime.Map(ctx, tills, 0, func(ctx runtime.Context, _ int) (none struct{}, err error) {
			for err == nil && !isFull() {
				err = runtime.Select(ctx, topUp, stop)
			}
			return none, err
		})
		if err != nil {
			return err
		}
		return ContinueAccount(ctx, credit)
	}
	// The second top-up is under way when the first ends.
	overlap := func(wantCredit int) func(trial) {
		return func(t trial) {
			RegisterAccount(t.env.Worker())
			order, first := t.start(), make(chan error, 1)
			go func() {
				_, err := order.CallTopUp(t.Context(), TopUp{price})
				first <- err
			}()
			time.Sleep(time.Second / 2)
			_, err := order.CallTopUp(t.Context(), TopUp{price})
			t.must(errors.Join(err, <-first))
			if credit, err := NewAccountClient(t.env.Client()).Get(order.ID()).Result(t.Context()); err != nil || credit.Cents != wantCredit {
				t.Errorf("the next run has %v, %v; want %d cents", credit, err, wantCredit)
			}
		}
	}
	try(t, "continuing at once loses credit", hasty, overlap(price), books{takings: 2 * price})
	try(t, "waiting first does not", patient, overlap(2*price), books{takings: 2 * price})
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
