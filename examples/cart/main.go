// Cart is a shopping cart behind an HTTP handler. Each request is a call to the customer's workflow, which reserves stock,
// pays by whichever of two providers settles first, and releases the stock if the customer leaves.
//
//	go run ./examples/cart
//	curl 127.0.0.1:8080/carts/ann/items -H 'Idempotency-Key: 1' -d '{"sku":"lamp"}'
//	curl 127.0.0.1:8080/carts/ann
//	curl 127.0.0.1:8080/carts/ann/checkout -H 'Idempotency-Key: 2' -X POST
//
// A lamp is paid for by the first provider, a rug by the second, and a piano by neither. All else is sold out.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/sagagen/saga/examples/internal/demo"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the address to serve on")
	flag.Parse()
	demo.Main(func(ctx context.Context, st *store.Store) error {
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
		defer stop()
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", *address)
		if err != nil {
			return err
		}
		fmt.Printf("serving http://%s/carts/ann until Ctrl-C\n", listener.Addr())
		return serve(ctx, st, listener)
	})
}

// serve runs a worker and the server until ctx ends.
func serve(ctx context.Context, st *store.Store, listener net.Listener) error {
	world := &services{client: http.DefaultClient, webhook: fmt.Sprintf("http://%s/webhook", listener.Addr()), secret: rand.Text()}
	w := runtime.NewWorker(st)
	RegisterShop(w, world, world)
	stop := demo.Work(ctx, w)
	defer stop()

	web := &http.Server{Handler: newServer(w.Client(), world.secret), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = web.Close() }) // a request that is cut off can be repeated
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
