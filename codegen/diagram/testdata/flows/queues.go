package flows

import (
	"context"

	"github.com/sagagen/saga/codegen/diagram/testdata/parts"
	"github.com/sagagen/saga/runtime"
)

//saga:steps queue=pci
type Vault interface {
	//saga:rollback=Void
	Hold(ctx context.Context) error
	Void(ctx context.Context) error
	Forget(ctx context.Context, c *Card) error
}

//saga:event
//saga:rollback=Vault.Forget
type Card struct{}

const europe = "pci-eu"

//saga:workflow versions=pinned events=Card
func Queues(ctx runtime.Context, vault VaultSteps, shop parts.ShopSteps, host string) error {
	_, _ = WaitForCard(ctx)
	_ = vault.Hold(ctx)
	_ = vault.Hold(ctx, runtime.OnQueue(europe))
	_ = shop.Mail(ctx, runtime.OnQueue(host))
	return runtime.Select(ctx, OnCard(func(runtime.Context, Card) error { return nil }))
}
