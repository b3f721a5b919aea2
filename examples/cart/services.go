package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/sagagen/saga/examples/internal/demo"
	"github.com/sagagen/saga/runtime"
)

// prices has what is in stock. Acme is slow to settle more than $100, and both providers decline more than $1,000.
var prices = map[string]int64{"lamp": 4000, "rug": 15_000, "piano": 900_000}

// services stands in for the warehouse and the payment providers.
type services struct {
	demo.Service
	client          *http.Client
	webhook, secret string
}

func (s *services) Reserve(ctx context.Context, sku string) (int64, error) {
	if prices[sku] == 0 {
		return 0, runtime.NonRetryable(ErrSoldOut)
	}
	return prices[sku], s.Do(ctx, "reserve "+sku)
}

func (s *services) Release(ctx context.Context, _ string) error { return s.Undo(ctx) }

func (s *services) Charge(ctx context.Context, provider, cart string, cents int64) (string, error) {
	if err := s.Do(ctx, fmt.Sprintf("charge $%d by %s", cents/100, provider)); err != nil {
		return "", err
	}
	payment, delay := provider+"-"+runtime.Step(ctx).IdempotencyKey, 10*time.Millisecond
	if provider == "acme" && cents > 10_000 {
		delay = 10 * time.Second
	}
	time.AfterFunc(delay, func() { s.report(Settled{Cart: cart, Payment: payment, OK: cents <= 100_000}) })
	return payment, nil
}

// Void goes by the key of the step, since a charge whose answer was lost has left no payment's id.
func (s *services) Void(ctx context.Context, _, _ string, _ int64) error { return s.Undo(ctx) }

// report calls the shop's webhook, and tries again a few times if that fails.
func (s *services) report(verdict Settled) {
	for try := 1; !s.post(verdict) && try < 3; try++ {
		time.Sleep(5 * time.Second)
	}
}

func (s *services) post(verdict Settled) (ok bool) {
	body, _ := json.Marshal(verdict) // strings and a bool always encode
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, s.webhook, bytes.NewReader(body))
	if err != nil {
		return false
	}
	request.Header.Set("Authorization", "Bearer "+s.secret)
	response, err := s.client.Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}
