package main

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/sagagen/saga/internal/test/testdb"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLedgerHonoursKeys(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, source string) {
		ctx := t.Context()
		st, books, err := open(ctx, source)
		must(t, err)
		defer func() { must(t, errors.Join(books.Close(), st.Close())) }()
		ledger, err := NewLedger(ctx, books)
		must(t, err)
		wantBalance := func(after string, want int64) {
			t.Helper()
			if got, err := ledger.Balance(ctx, alice); err != nil || got != want {
				t.Fatalf("after %s the balance is %d, %v; want %d", after, got, err, want)
			}
		}

		for range 2 {
			if r, err := ledger.Post(ctx, "paid", alice, -100); err != nil || r.Balance != 9900 {
				t.Fatalf("got %v, %v; want a balance of 9900", r, err)
			}
		}
		wantBalance("a repeated payment", 9900)

		for _, key := range []string{"paid", "paid", "never paid"} {
			must(t, ledger.Reverse(ctx, key, alice))
			if _, err := ledger.Post(ctx, key, alice, -100); !errors.Is(err, ErrUndone) {
				t.Fatalf("a payment after the reversal of %q: got %v, want %v", key, err, ErrUndone)
			}
			wantBalance("the reversal of "+key, 10000)
		}

		if _, err := ledger.Post(ctx, "too much", alice, -10001); !errors.Is(err, ErrNoFunds) {
			t.Fatalf("got %v, want %v", err, ErrNoFunds)
		}
		wantBalance("a refused payment", 10000)

		var racers sync.WaitGroup
		for i := range 5 {
			key := fmt.Sprint("raced ", i)
			racers.Go(func() {
				if _, err := ledger.Post(ctx, key, alice, -100); err != nil && !errors.Is(err, ErrUndone) {
					t.Error(err)
				}
			})
			racers.Go(func() {
				if err := ledger.Reverse(ctx, key, alice); err != nil {
					t.Error(err)
				}
			})
		}
		racers.Wait()
		wantBalance("payments that raced their reversals", 10000)
	})
}
