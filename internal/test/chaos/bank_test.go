//go:build linux

package chaos

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/sagagen/saga/runtime"
)

const (
	accounts       = 20
	closedAccount  = 0
	openingBalance = 1 << 40 // enough that no debit lacks funds

	// orderInterval is how long a teller waits for each order, and so sets the load.
	orderInterval = 100 * time.Millisecond
	// maxLatency keeps steps running for long enough that faults find some in flight.
	maxLatency = 40 * time.Millisecond
)

var (
	errReversed = errors.New("the payment has been reversed")
	errCrash    = errors.New("this answer crashes the process that reads it")
)

// bank is the far side of the steps. Like a real one it answers a repeated key with the first answer, reverses only what
// happened, and refuses a key that it has reversed. It does not look at anything else, so a second key pays twice.
type bank struct {
	review func(Order) // is called when a reviewed order has been credited

	mu       sync.Mutex
	balances [accounts]int64
	files    []file
	keys     map[string]keyState
	taken    map[int]bool // for each process that has called, whether it has an order and has not come back
	started  map[int]int  // for each process, the last order whose start it saw acknowledged
	claimed  map[int]int  // for each process, the newest queued order that it has debited
	servers  map[int]bool // the processes that serve the queue
	shut     bool
	snare    *snare
	trapped  map[string]*snare // by the handler and key of the posting that each holds

	postings, repeats int
}

type keyState int

const (
	unseen keyState = iota
	posted
	reversed
)

// file is what the bank knows of an order.
type file struct {
	Order
	acknowledged bool     // a Start returned nil
	moves        []string // the handlers that moved money, in order
	undoBegan    time.Time

	teller      int  // the process that was given it
	debits      int  // how often its debit has run
	isMisplaced bool // a handler has run on the wrong kind of worker

	verdictSent         bool
	verdictAcknowledged time.Time // is zero unless a send returned nil

	crashesIn string // the handler that crashes its worker
	mended    bool   // that handler no longer does
	cancelled bool
}

func newBank(review func(Order)) *bank {
	b := &bank{
		review: review, keys: map[string]keyState{}, trapped: map[string]*snare{},
		taken: map[int]bool{}, started: map[int]int{}, claimed: map[int]int{}, servers: map[int]bool{},
	}
	for i := range b.balances {
		b.balances[i] = openingBalance
	}
	return b
}

func (o Order) id() string { return fmt.Sprintf("order-%08d", o.Number) }

func (o Order) approved() bool { return o.Cents%2 == 0 }

// queued reports whether a teller leaves the order's instance for any worker to claim.
func (o Order) queued() bool { return o.Number%2 == 1 }

// overlooked reports whether the reviewer sends no verdict.
func (o Order) overlooked() bool { return o.Urgent && o.Cents%5 == 0 }

// refusal returns the reason why the order must be refunded even if its verdict comes in time, or nil.
func (o Order) refusal() error {
	switch {
	case o.Endless:
		return runtime.ErrAttemptTimeout
	case o.To == closedAccount:
		return errClosed
	case o.Reviewed && !o.approved():
		return errDeclined
	}
	return nil
}

func newOrder(number int) Order {
	r := rand.New(rand.NewPCG(1, uint64(number)))
	o := Order{
		Number: number, From: 1 + r.IntN(accounts-1), To: 1 + r.IntN(accounts-1), Cents: 1 + r.Int64N(1e6),
		Abroad: r.IntN(4) == 0, Delayed: r.IntN(4) == 0, Reviewed: r.IntN(3) == 0,
	}
	if r.IntN(6) == 0 {
		o.To = closedAccount
	}
	o.Urgent = o.Reviewed && r.IntN(2) == 0
	if r.IntN(4) == 0 {
		o.Pages, o.Endless = 1+r.IntN(3), r.IntN(5) == 0
	}
	o.Remote = r.IntN(3) == 0
	return o
}

// open files an order that no teller will be given, and numbers it.
func (b *bank) open(f file) Order {
	b.mu.Lock()
	defer b.mu.Unlock()
	f.Number = len(b.files)
	b.files = append(b.files, f)
	return f.Order
}

func (b *bank) note(o Order, change func(*file)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.files[o.Number])
}

func (b *bank) fileOf(o Order) file {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.files[o.Number]
}

// Greet is how a queue's worker says that it has opened the store.
func (b *bank) Greet(process int, _ *bool) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.servers[process] = true
	return nil
}

// Visit is a teller's request for an order, with the outcome of its last.
type Visit struct {
	Process      int
	Last         int
	Acknowledged bool
}

// Next gives a teller an order, or leaves it zero if the bank takes no more.
func (b *bank) Next(v Visit, o *Order) error {
	b.mu.Lock()
	if v.Acknowledged {
		b.files[v.Last].acknowledged, b.started[v.Process] = true, v.Last
	}
	b.taken[v.Process] = false
	b.mu.Unlock()

	time.Sleep(orderInterval)
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.shut {
		*o = newOrder(len(b.files))
		b.files, b.taken[v.Process] = append(b.files, file{Order: *o, teller: v.Process}), true
	}
	return nil
}

// Posting is one run of a step or a rollback.
type Posting struct {
	Process int
	Handler string
	Key     string // the forward step's
	Order   Order
}

func (p Posting) undoes() bool { return p.Handler == "Refund" || p.Handler == "Reclaim" }

// Post moves the money, and answers a little later.
func (b *bank) Post(p Posting, _ *bool) error {
	b.mu.Lock()
	err := b.book(p)
	if p.Handler == "Debit" && p.Order.queued() {
		b.claimed[p.Process] = max(b.claimed[p.Process], p.Order.Number)
	}
	f := &b.files[p.Order.Number]
	if f.isMisplaced = f.isMisplaced || b.servers[p.Process] != f.Remote; p.Handler == "Debit" {
		f.debits++
	}
	if p.undoes() && f.undoBegan.IsZero() {
		f.undoBegan = time.Now()
	}
	if f.crashesIn == p.Handler && !f.mended {
		b.mu.Unlock()
		return errCrash
	}
	s := b.trapped[p.Handler+p.Key]
	if s == nil && b.snare != nil && b.snare.match(p) {
		s, b.snare = b.snare, nil
		if s.posting = p; s.holdsRepeats {
			b.trapped[p.Handler+p.Key] = s
		}
		close(s.sprung)
	}
	b.mu.Unlock()

	if s != nil {
		if <-s.released; s.failure != nil {
			return s.failure
		}
	}
	time.Sleep(rand.N(maxLatency))
	return err
}

func (b *bank) book(p Posting) error {
	b.postings++
	o, state := p.Order, b.keys[p.Key]
	account, cents := o.To, o.Cents
	if p.Handler == "Debit" || p.Handler == "Refund" {
		account, cents = o.From, -cents
	}
	switch {
	case p.undoes() && state == unseen:
		b.keys[p.Key] = reversed
		return nil
	case p.undoes() && state == posted:
		b.keys[p.Key], cents = reversed, -cents
	case p.undoes() || state == posted:
		b.repeats++
		return nil
	case state == reversed:
		return errReversed
	case account == closedAccount:
		return errClosed
	default:
		b.keys[p.Key] = posted
	}
	b.balances[account] += cents
	b.files[o.Number].moves = append(b.files[o.Number].moves, p.Handler)
	if p.Handler == "Credit" && o.Reviewed && !o.overlooked() {
		b.review(o)
	}
	return nil
}

// snare holds back the answer to a posting that has had its effect.
type snare struct {
	match   func(Posting) bool
	sprung  chan struct{}
	posting Posting
	// holdsRepeats treats the step's later attempts alike, so that it cannot get past when its worker loses the lease.
	holdsRepeats bool

	released chan struct{}
	failure  error // replaces the bank's own answer, if it is set before the release
}

func (b *bank) catch(holdsRepeats bool, match func(Posting) bool) *snare {
	s := &snare{match: match, holdsRepeats: holdsRepeats, sprung: make(chan struct{}), released: make(chan struct{})}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.snare = s
	return s
}

// activity returns how many orders and postings there have been.
func (b *bank) activity() (orders, postings int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.files), b.postings
}

// hasServed reports whether a process has started an order with at least this number, and has claimed and debited one.
func (b *bank) hasServed(process, number int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.started[process] >= number && b.claimed[process] >= number
}

func (b *bank) knows(process int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, ok := b.taken[process]
	return ok || b.servers[process]
}

// close takes no more orders, and reports whether these processes have all come back with their last.
func (b *bank) close(processes []int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.shut = true
	return !slices.ContainsFunc(processes, func(pid int) bool { return b.taken[pid] })
}
