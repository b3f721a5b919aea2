package traps

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sagagen/saga/runtime"
)

var (
	errNoReply = errors.New("no reply")
	errRefused = runtime.NonRetryable(errors.New("refused"))
)

// The parties besides accounts that can lose their replies or refuse.
const (
	carrier   = "carrier"
	mailer    = "mailer"
	warehouse = "warehouse"
)

// shippingTime is how long the carrier takes to answer, after the parcel has left.
const shippingTime = time.Minute

// A ledger plays the far side of every step. It ignores a repeated key, and refuses one that has been reversed.
type ledger struct {
	// These are set before a workflow starts.
	refuses     map[string]bool      // the parties and items that refuse every request
	silentUntil map[string]time.Time // the parties that do what they are asked, but whose replies are lost

	mu       sync.Mutex
	postings map[string]posting // by key
	reversed map[string]bool    // by key
	parcels  map[string]bool    // by key
	mails    int
	invoice  string // the key of the latest
}

// A posting adds to an account. Money that the shop takes is negative.
type posting struct {
	account string
	cents   int
}

func newLedger() *ledger {
	return &ledger{
		refuses: map[string]bool{}, silentUntil: map[string]time.Time{},
		postings: map[string]posting{}, reversed: map[string]bool{}, parcels: map[string]bool{},
	}
}

func (l *ledger) silence(party string, d time.Duration) { l.silentUntil[party] = time.Now().Add(d) }

func (l *ledger) reply(party string) error {
	if time.Now().Before(l.silentUntil[party]) {
		return errNoReply
	}
	return nil
}

func (l *ledger) post(key, account string, cents int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refuses[account] || l.reversed[key] {
		return errRefused
	}
	l.postings[key] = posting{account, cents}
	return l.reply(account)
}

func (l *ledger) reverse(key string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.postings, key)
	l.reversed[key] = true
	return nil
}

func (l *ledger) balance(account string) (cents int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.postings {
		if p.account == account {
			cents += p.cents
		}
	}
	return cents
}

// takings is what the shop has taken from all accounts, less what it has paid them.
func (l *ledger) takings() (cents int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.postings {
		cents -= p.cents
	}
	return cents
}

func (l *ledger) shipped() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.parcels)
}

func (l *ledger) Charge(ctx context.Context, account string, cents int) (Receipt, error) {
	key := runtime.Step(ctx).IdempotencyKey
	return Receipt{key}, l.post(key, account, -cents)
}

func (l *ledger) Refund(ctx context.Context, _ string, _ int, _ *Receipt) error {
	return l.reverse(runtime.Step(ctx).Forward.IdempotencyKey)
}

func (l *ledger) Pay(ctx context.Context, account string, cents int) error {
	return l.post(runtime.Step(ctx).IdempotencyKey, account, cents)
}

// Owed returns how much of the price the account has yet to get. Its answer takes a second to arrive.
func (l *ledger) Owed(_ context.Context, account string) (int, error) {
	cents := price - l.balance(account)
	time.Sleep(time.Second)
	return cents, nil
}

// Reclaim fails if the money has been spent.
func (l *ledger) Reclaim(ctx context.Context, account string, _ int) error {
	key := runtime.Step(ctx).Forward.IdempotencyKey
	l.mu.Lock()
	paid := l.postings[key].cents
	l.mu.Unlock()
	if l.balance(account) < paid {
		return errRefused
	}
	return l.reverse(key)
}

func (l *ledger) Reserve(_ context.Context, item string) error {
	if l.refuses[item] {
		return errRefused
	}
	return l.reply(warehouse)
}

func (l *ledger) Release(context.Context, string) error { return l.reply(warehouse) }

func (l *ledger) Ship(ctx context.Context, _ string) error {
	if l.refuses[carrier] {
		return errRefused
	}
	l.mu.Lock()
	l.parcels[runtime.Step(ctx).IdempotencyKey] = true
	l.mu.Unlock()
	select {
	case <-time.After(shippingTime):
		return l.reply(carrier)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Mail sends nothing while the mailer is silent.
func (l *ledger) Mail(context.Context, string) error {
	if l.refuses[mailer] {
		return errRefused
	}
	if err := l.reply(mailer); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.mails++
	return nil
}

func (l *ledger) Invoice(ctx context.Context, _ int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.invoice = runtime.Step(ctx).IdempotencyKey
	return nil
}

// VoidInvoice refunds an invoice that has been paid, and refuses its payment from now on.
func (l *ledger) VoidInvoice(ctx context.Context, _ int) error {
	return l.reverse(runtime.Step(ctx).Forward.IdempotencyKey)
}

// payInvoice is the customer's doing.
func (l *ledger) payInvoice(account string, cents int) error {
	l.mu.Lock()
	key := l.invoice
	l.mu.Unlock()
	return l.post(key, account, -cents)
}
