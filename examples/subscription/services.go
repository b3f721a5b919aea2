package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/saga/examples/internal/demo"
)

var (
	errDeclined = errors.New("the card was declined")
	errOutage   = errors.New("the access service is down")
)

// services stands in for the card processor and the product.
type services struct {
	card           demo.Service
	declinedFrom   time.Time // the card is declined from this month on, until declinedUntil on the clock
	declinedUntil  time.Time
	outageForMonth time.Time
}

func (s *services) Charge(ctx context.Context, month time.Time, cents int64) error {
	if !month.Before(s.declinedFrom) && time.Now().Before(s.declinedUntil) {
		return errDeclined
	}
	return s.card.Do(ctx, fmt.Sprintf("%s $%d", month.Format(time.DateOnly), cents/100))
}

func (s *services) Refund(ctx context.Context, _ time.Time, _ int64) error { return s.card.Undo(ctx) }

func (s *services) GrantAccess(_ context.Context, month time.Time) error {
	if month.Equal(s.outageForMonth) {
		return errOutage
	}
	return nil
}
