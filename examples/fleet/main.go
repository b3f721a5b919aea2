// Fleet runs a workflow on one worker, its payment on a second and its printing on a third. They would be three processes that
// share a database; here they share one process, so that it needs no server.
package main

import (
	"context"
	"fmt"

	"github.com/sagagen/saga/examples/internal/demo"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

func main() { demo.Main(run) }

func run(ctx context.Context, st *store.Store) error {
	vault := &cardVault{}

	w := runtime.NewWorker(st, runtime.WithVersion("2.4.0"))
	RegisterPay(w, printer{}) // it takes no VaultHandlers

	pci := runtime.NewWorker(st)
	ServeVault(pci, vault) // on the queue pci

	uploads := runtime.NewWorker(st)
	ServeShop(uploads, printer{files: []string{"cat.png"}}, "host-7")

	for _, worker := range []*runtime.Worker{w, pci, uploads} {
		defer demo.Work(ctx, worker)()
	}
	for _, file := range []string{"cat.png", "dog.png"} {
		err := NewPayClient(w.Client()).Execute(ctx, Order{Card: "ann's card", Cents: 900, Host: "host-7", File: file}, runtime.WithID(file))
		fmt.Printf("%s: %v\n", file, err)
	}
	history, err := w.Client().History(ctx, "dog.png")
	demo.PrintHistory(history)
	for _, line := range vault.Log() {
		fmt.Println(line)
	}
	return err
}
