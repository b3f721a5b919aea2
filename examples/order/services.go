package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sagagen/saga/examples/internal/demo"
	"github.com/sagagen/saga/runtime"
)

var (
	errSoldOut  = errors.New("sold out")
	errNoPickup = errors.New("no van is free")
)

// services stands in for the warehouse, the card processor and the carrier.
type services struct {
	demo.Service
	soldOut string
	noVans  bool
}

func (s *services) register(w *runtime.Worker) {
	RegisterCheckout(w, s)
	RegisterShip(w, s)
}

func (s *services) Reserve(ctx context.Context, item string) error {
	if item == s.soldOut {
		return runtime.NonRetryable(fmt.Errorf("%s: %w", item, errSoldOut))
	}
	return s.Do(ctx, "reserve "+item)
}

func (s *services) Release(ctx context.Context, _ string) error { return s.Undo(ctx) }

func (s *services) Charge(ctx context.Context, cents int64) (Payment, error) {
	return Payment{Suspicious: cents > 100_000}, s.Do(ctx, fmt.Sprintf("charge $%d", cents/100))
}

func (s *services) Refund(ctx context.Context, _ int64) error { return s.Undo(ctx) }

func (s *services) AskForReview(ctx context.Context, _ Order) error {
	return s.Do(ctx, "ask for a review")
}

func (s *services) BuyLabel(ctx context.Context, address string) (string, error) {
	return "TO-" + strings.ToUpper(address), s.Do(ctx, "buy a label")
}

func (s *services) VoidLabel(ctx context.Context, _ string, _ *string) error { return s.Undo(ctx) }

func (s *services) BookPickup(ctx context.Context, _ string) error {
	if s.noVans {
		return errNoPickup
	}
	return s.Do(ctx, "book a pickup")
}
