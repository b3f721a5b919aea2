package shop

import (
	"context"

	"github.com/sagagen/saga/runtime"
)

// Only the old version has this file: all that an instance is sent is written before the deployment.

func Start(ctx context.Context, c runtime.Client, id string) error {
	instance, err := NewPurchaseClient(c).Start(ctx, Order{Customer: "c-1"}, runtime.WithID(id))
	if err != nil {
		return err
	}
	return instance.SendReminder(ctx, Reminder{}) // which the workflow never reads
}

func Approve(ctx context.Context, c runtime.Client, id string) error {
	return NewPurchaseClient(c).Get(id).SendApproval(ctx, Approval{By: "Eve"})
}
