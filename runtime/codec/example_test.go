package codec_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"strings"

	"github.com/sagagen/saga/examples/shop"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/codec"
	"github.com/sagagen/saga/store"
)

// loadSecret stands in for a store of secrets.
func loadSecret() []byte {
	secret := make([]byte, 32)
	_, _ = rand.Read(secret) // never fails
	return secret
}

func ExampleAESGCM() {
	current, retired := codec.Key{ID: "2027", Secret: loadSecret()}, codec.Key{ID: "2026", Secret: loadSecret()}
	encrypt, err := codec.AESGCM(current, retired)
	if err != nil {
		log.Fatal(err)
	}
	sealed := runtime.WithCodec(codec.Compress(), encrypt) // for NewWorker, NewClient and NewAdmin alike

	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		id, err := runtime.NewClient(st, sealed).Start(ctx, "Buy", shop.Order{Item: "ring", Dollars: 90})
		if err != nil {
			return err
		}
		for _, reader := range []runtime.Client{runtime.NewClient(st, sealed), runtime.NewClient(st)} {
			instance, err := reader.Describe(ctx, id)
			if err != nil {
				return err
			}
			fmt.Printf("%s, input [%s]\n", instance.Status, instance.Input)
		}
		return nil
	})
	// Output:
	// queued, input [{"Item":"ring","Dollars":90}]
	// queued, input []
}

func ExampleCompress() {
	data := strings.Repeat(`{"Item":"lamp"},`, 1000)
	stored, err := codec.Compress().Encode([]byte(data))
	if err != nil {
		log.Fatal(err)
	}
	back, err := codec.Compress().Decode(stored)
	fmt.Println(len(stored) < len(data)/10, string(back) == data, err)
	// Output: true true <nil>
}
