package sagatest_test

import (
	"fmt"
	"testing"

	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/runtime/sagatest/internal/bank"
)

func TestTransferIsAllOrNothing(t *testing.T) {
	sagatest.Explore(t, func(t *testing.T, env *sagatest.Env) func() error {
		b := bank.New()
		bank.RegisterTransfer(env.Worker(), b)
		_, err := bank.NewTransferClient(env.Client()).Execute(t.Context(), bank.Request{From: "ann", To: "bob", Cents: 30})
		return func() error {
			if ann, bob := b.Balance("ann"), b.Balance("bob"); ann != -bob || err == nil && bob != 30 || err != nil && bob != 0 {
				return fmt.Errorf("ann has %d and bob has %d", ann, bob)
			}
			return nil
		}
	})
}
