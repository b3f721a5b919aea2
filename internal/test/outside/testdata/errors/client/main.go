// Client reads the payment's result. It does not link the type of the error.
package main

import (
	"context"
	"log"

	"example.com/app/pay"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store/sqlite"
)

func main() {
	ctx := context.Background()
	st, err := sqlite.Open(ctx, "saga.db")
	if err != nil {
		log.Fatal(err)
	}
	pay.Print("client", pay.NewPayClient(runtime.NewClient(st)).Get("payment").Result(ctx))
}
