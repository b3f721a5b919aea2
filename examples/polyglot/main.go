// Polyglot is a workflow in Go whose payment, and the refund of it, run in Python. It serves the JSON API on loopback, starts
// python3 as a worker with a token for one queue, and places four orders.
package main

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/examples/internal/demo"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

//go:embed *.py
var scripts embed.FS

func main() { demo.Main(run) }

func run(ctx context.Context, st *store.Store) (err error) {
	w := runtime.NewWorker(st)
	RegisterBuy(w, shop{})
	defer demo.Work(ctx, w)()

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	token := rand.Text()
	api := dashboard.New(runtime.NewAdmin(st), dashboard.WithQueueToken(token, "wallet"))
	server := &http.Server{Handler: api, ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	defer func() { err = errors.Join(err, server.Close()) }()

	dir, err := os.MkdirTemp("", "saga-polyglot-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := os.CopyFS(dir, scripts); err != nil {
		return err
	}
	cmd := python(dir, "http://"+listener.Addr().String(), token, filepath.Join(dir, "wallet.py"))
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("this example needs Python 3.9 or later: %w", err)
	}
	shopping, stop := context.WithCancel(ctx)
	exited := make(chan error, 1)
	go func() {
		defer stop() // with no worker, the orders would wait for ever
		exited <- cmd.Wait()
	}()
	err = placeOrders(shopping, NewBuyClient(w.Client()))
	if cmd.Process.Signal(os.Interrupt) != nil {
		_ = cmd.Process.Kill() // it has ended, or this is Windows
	}
	return errors.Join(err, <-exited)
}

// python returns the command for a worker that keeps its wallets in dir.
func python(dir, url, token string, args ...string) *exec.Cmd {
	cmd := exec.Command("python3", append([]string{"-B"}, args...)...)
	cmd.Env = append(os.Environ(), "SAGA_URL="+url, "SAGA_TOKEN="+token, "WALLET_DB="+filepath.Join(dir, "wallet.db"), "no_proxy=127.0.0.1")
	cmd.Stderr = os.Stderr
	return cmd
}

func placeOrders(ctx context.Context, orders BuyClient) error {
	for _, o := range []Order{{"ann", "lamp", 2500}, {"ann", "piano", 7000}, {"ann", "yacht", 900_000}, {"ann", "book", 1000}} {
		var failed *runtime.WorkflowError
		switch receipt, err := orders.Execute(ctx, o); {
		case errors.As(err, &failed):
			fmt.Printf("%s: %v; rollback %s\n", o.Item, failed.Err, failed.Rollback.Outcome)
		case err != nil:
			return err
		default:
			fmt.Printf("%s: bought for %d cents, which leaves %d\n", o.Item, o.Cents, receipt.Balance)
		}
	}
	return nil
}

type shop struct{}

var errTooHeavy = errors.New("no courier will carry it")

func (shop) Ship(_ context.Context, item string) error {
	if item == "piano" {
		return runtime.NonRetryable(errTooHeavy)
	}
	return nil
}
