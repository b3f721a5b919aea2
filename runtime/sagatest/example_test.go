package sagatest_test

import (
	"fmt"
	"log"
	"os"
	"testing"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/runtime/sagatest/internal/bank"
)

func ExampleExplore() {
	var t *testing.T // the test's own
	sagatest.Explore(t, func(t *testing.T, env *sagatest.Env) func() error {
		b := bank.New()
		bank.RegisterTransfer(env.Worker(), b)
		if _, err := bank.NewTransferClient(env.Client()).Start(t.Context(), bank.Request{From: "ann", To: "bob", Cents: 30}); err != nil {
			t.Fatal(err)
		}
		return func() error {
			if sum := b.Balance("ann") + b.Balance("bob"); sum != 0 {
				return fmt.Errorf("%d cents came from nowhere", sum)
			}
			return nil
		}
	})
}

func ExampleReplay() {
	exported, err := os.ReadFile("testdata/transfer.json") // from Admin.Export
	if err != nil {
		log.Fatal(err)
	}
	if err := sagatest.Replay(exported, func(w *runtime.Worker) { bank.RegisterTransfer(w, nil) }); err != nil {
		log.Fatal(err)
	}
}
