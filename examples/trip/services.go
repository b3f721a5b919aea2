package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sagagen/saga/examples/internal/demo"
	"github.com/sagagen/saga/runtime"
)

var (
	errOverbooked = errors.New("overbooked")
	errFrozen     = errors.New("the merchant account is frozen")
)

// services stands in for the card processor, the airline, the car hire, the hotels and the mail. The Grand holds a
// room for anyone, and confirms none.
type services struct {
	demo.Service
	latency time.Duration // of holds, releases and tickets
	frozen  atomic.Bool   // refunds fail
}

func (s *services) slowly(ctx context.Context, effect string) error {
	time.Sleep(s.latency)
	return s.Do(ctx, effect)
}

func (s *services) Charge(ctx context.Context, cents int64) error {
	return s.Do(ctx, fmt.Sprintf("charge $%d", cents/100))
}

func (s *services) Refund(ctx context.Context, _ int64) error {
	if s.frozen.Load() {
		return runtime.NonRetryable(errFrozen)
	}
	return s.Undo(ctx)
}

func (s *services) HoldFlight(ctx context.Context, leg string) error {
	return s.slowly(ctx, "flight "+leg)
}

func (s *services) HoldCar(ctx context.Context, _ string) error { return s.slowly(ctx, "car") }

func (s *services) HoldRoom(ctx context.Context, hotel string) error {
	return s.slowly(ctx, "room at the "+hotel)
}

func (s *services) Release(ctx context.Context, _ string) error {
	time.Sleep(s.latency)
	return s.Undo(ctx)
}

func (s *services) ConfirmRoom(_ context.Context, hotel string) error {
	if hotel == "Grand" {
		return runtime.NonRetryable(errOverbooked)
	}
	return nil
}

func (s *services) IssueTickets(ctx context.Context, _ string) error { return s.slowly(ctx, "tickets") }

func (s *services) Mail(ctx context.Context, text string) error { return s.Do(ctx, "mail: "+text) }
