// Package queues has steps on a queue, and a pinned workflow. The checks apply to them as to any others.
package queues

import (
	"context"
	"time"

	"github.com/sagagen/saga/runtime"
)

type Receipt struct{ ID string }

//saga:steps queue=pci
type Vault struct{}

//saga:rollback=Void
func (Vault) Charge(ctx context.Context, cents int) (Receipt, error) { return Receipt{}, nil }

func (Vault) Void(ctx context.Context, cents int, out *Receipt) error {
	_ = out.ID // want `rollback Void uses out, which is nil`
	return nil
}

const both = "pci,gpu"

//saga:workflow versions=pinned
func Pay(ctx runtime.Context, vault VaultSteps, host string) error {
	_ = time.Now() // want `reads the wall clock`
	_, _ = vault.Charge(ctx, 1, runtime.OnQueue("pci/eu-1"), runtime.OnQueue(host))
	_, _ = vault.Charge(ctx, 1, runtime.OnQueue(""))   // want `always fails: .*the name of the queue is empty \[queue\]`
	_, _ = vault.Charge(ctx, 1, runtime.OnQueue(both)) // want `"pci,gpu", and may have no spaces, commas`
	_, _ = Vault{}.Charge(context.Background(), 1)     // want `\[stepbody\]`
	return nil
}

func Serve(w *runtime.Worker) {
	RegisterPay(w)
	ServeVault(w, Vault{})
}
