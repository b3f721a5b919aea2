// Transfer moves money between two banks. It makes one transfer that completes and one whose credit fails, and prints
// their histories and the balances.
//
//	go run ./examples/transfer        # again and again: the balances are kept
//	go run ./examples/transfer -die   # dies before the refund, which the next run then makes
//
// SAGA_DB is a MySQL DSN or a file's path. The default is saga.db.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/sagagen/saga/examples/internal/demo"
	"github.com/sagagen/saga/runtime"
)

func main() {
	log.SetFlags(0)
	die := flag.Bool("die", false, "die in mid-rollback, and leave the refund to the next run")
	if flag.Parse(); flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q: the database is chosen with SAGA_DB", flag.Arg(0))
	}
	if err := run(context.Background(), cmp.Or(os.Getenv("SAGA_DB"), "saga.db"), *die); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, source string, die bool) (err error) {
	st, books, err := open(ctx, source)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, books.Close(), st.Close()) }()
	ledger, err := NewLedger(ctx, books)
	if err != nil {
		return fmt.Errorf("prepare the banks' books: %w", err)
	}

	// The lease is how long a dead worker keeps its instances. The default of 15 seconds would be a dull wait.
	opts := []runtime.WorkerOption{runtime.WithLease(2 * time.Second)}
	if die {
		opts = append(opts, runtime.WithMiddleware(dieBeforeRefund))
	}
	w := runtime.NewWorker(st, opts...)
	RegisterTransfer(w, &Bank{ledger})
	t := &teller{ledger: ledger, transfers: NewTransferClient(w.Client())}

	// Finding these is only for show. A worker finishes what others have left without being asked.
	unfinished, err := t.survey(ctx)
	if err != nil {
		return err
	}
	if err := t.printBalances(ctx); err != nil {
		return err
	}
	stop := demo.Work(ctx, w)
	defer stop()
	for _, instance := range unfinished {
		fmt.Printf("\n%s: left unfinished by an earlier run\n", instance.ID())
		if err := t.follow(ctx, instance); err != nil {
			return err
		}
	}

	from, to, err := t.richerFirst(ctx)
	if err != nil {
		return err
	}
	if err := t.transfer(ctx, Request{from, to, 2500}); err != nil {
		return err
	}
	return t.transfer(ctx, Request{from, Account{to.Bank, "nobody"}, 1000})
}

// dieBeforeRefund ends the process at the worst moment: the money has left one account, and is in no other.
func dieBeforeRefund(ctx context.Context, next func(context.Context) error) error {
	if runtime.Step(ctx).Name == "Bank.Refund" {
		fmt.Println("  dying before the refund; run again without -die")
		os.Exit(3)
	}
	return next(ctx)
}
