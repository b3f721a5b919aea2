//go:build linux

package chaos

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"net/rpc"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
	"github.com/sagagen/saga/store/mysql"
	"github.com/sagagen/saga/store/sqlite"
)

// With a source, the test binary is a process that opens that store. With a bank's address too, it is a worker.
const (
	sourceVariable = "SAGA_CHAOS_SOURCE"
	bankVariable   = "SAGA_CHAOS_BANK"
	borrowVariable = "SAGA_CHAOS_BORROW" // makes it use a pool of the application's
	queueVariable  = "SAGA_CHAOS_QUEUE"  // makes it serve that queue, and do nothing else
)

const lease = 2 * time.Second

// crashStatus is the exit status of a worker that a handler has crashed.
const crashStatus = 70

func TestMain(m *testing.M) {
	source, address := os.Getenv(sourceVariable), os.Getenv(bankVariable)
	if source == "" {
		os.Exit(m.Run())
	}
	log.SetFlags(log.Lmicroseconds)
	ctx := context.Background()
	st, err := openStore(ctx, source)
	if err == nil && address != "" {
		err = work(ctx, st, address)
	} else if err == nil {
		_, err = NewTransferClient(runtime.NewClient(st)).Start(ctx, Order{})
	}
	if err != nil {
		log.Fatal(err)
	}
}

func openStore(ctx context.Context, source string) (*store.Store, error) {
	if filepath.IsAbs(source) {
		return sqlite.Open(ctx, source)
	}
	if os.Getenv(borrowVariable) == "" {
		return mysql.Open(ctx, source)
	}
	db, err := sql.Open("mysql", source)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(4)
	db.SetMaxIdleConns(4)
	return mysql.New(ctx, db)
}

// work runs a queue's worker, or else a worker and a teller that starts the bank's orders, until the process is killed.
func work(ctx context.Context, st *store.Store, address string) error {
	line, err := rpc.Dial("tcp", address)
	if err != nil {
		return err
	}
	w := runtime.NewWorker(st, runtime.WithLease(lease), runtime.WithGrace(lease/2))
	if queue := os.Getenv(queueVariable); queue != "" {
		ServeBank(w, remoteBank{line}, queue)
		if err := line.Call("bank.Greet", os.Getpid(), new(bool)); err != nil {
			return err
		}
		return fmt.Errorf("the queue's worker stopped: %w", w.Run(ctx))
	}
	RegisterTransfer(w, remoteBank{line})
	RegisterPayout(w, remoteBank{line})
	go func() { log.Fatal("the worker stopped: ", w.Run(ctx)) }()

	// One client hands its instances to this worker, and the other queues them for any.
	direct, queueing := NewTransferClient(w.Client()), NewTransferClient(runtime.NewClient(st))
	for visit := (Visit{Process: os.Getpid()}); ; {
		var o Order
		if err := line.Call("bank.Next", visit, &o); err != nil {
			return err
		}
		if visit.Acknowledged = false; o != (Order{}) {
			client := direct
			if o.queued() {
				client = queueing
			}
			// A start that fails is not repeated, so that the audit also sees what a doubtful one leaves behind.
			_, err := client.Start(ctx, o, runtime.WithID(o.id()))
			visit.Last, visit.Acknowledged = o.Number, err == nil
		}
	}
}

// remoteBank is the steps' way to the bank.
type remoteBank struct{ line *rpc.Client }

func (b remoteBank) Debit(ctx context.Context, o Order) error   { return b.post(ctx, "Debit", o) }
func (b remoteBank) Refund(ctx context.Context, o Order) error  { return b.post(ctx, "Refund", o) }
func (b remoteBank) Credit(ctx context.Context, o Order) error  { return b.post(ctx, "Credit", o) }
func (b remoteBank) Reclaim(ctx context.Context, o Order) error { return b.post(ctx, "Reclaim", o) }

// pageMark begins each of an order's checkpoints, so that a proxy can recognise them.
func (o Order) pageMark() string { return o.id() + " page" }

// Screen does little work of its own, and spends most of its time waiting for checkpoints.
func (remoteBank) Screen(ctx context.Context, o Order) error {
	progress := struct {
		Mark string
		Page int
	}{Mark: o.pageMark()}
	_, err := runtime.LastCheckpoint(ctx, &progress)
	for err == nil && progress.Page < o.Pages {
		progress.Page++
		err = runtime.Checkpoint(ctx, progress)
	}
	if err != nil {
		return err
	}
	if o.Endless {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (b remoteBank) post(ctx context.Context, handler string, o Order) error {
	step := runtime.Step(ctx)
	p := Posting{Process: os.Getpid(), Handler: handler, Key: step.IdempotencyKey, Order: o}
	if step.Rollback {
		p.Key = step.Forward.IdempotencyKey
	}
	select {
	case call := <-b.line.Go("bank.Post", p, new(bool), nil).Done:
		if errors.Is(call.Error, rpc.ServerError(errCrash.Error())) {
			os.Exit(crashStatus)
		}
		if errors.Is(call.Error, rpc.ServerError(errClosed.Error())) {
			return errClosed
		}
		return call.Error
	case <-ctx.Done():
		return fmt.Errorf("gave up on the bank: %w", context.Cause(ctx))
	}
}
