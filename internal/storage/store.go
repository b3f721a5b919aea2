// Package storage is the contract between the runtime and a database: the rows, the calls on them, and what each call
// promises. Packages sqlstore and memory implement it, and storagetest checks that they do. The runtime reaches a store
// only through package hub.
//
// A store keeps histories and messages as opaque bytes and must never decode them. It holds an instance's status, its
// failing step and the outcome of its rollback as the writer gives them, so that operators can list and count by them.
// Ids, workflow names and keys are compared byte for byte. Times are on the store's clock and are kept to the
// microsecond.
package storage

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// Errors with which a store refuses a call. After any other error the call may or may not have taken effect, and it is
// safe to repeat.
var (
	ErrNotFound   = errors.New("instance not found")
	ErrFinished   = errors.New("instance has ended")
	ErrInboxFull  = errors.New("too many unread events")
	ErrLeaseEnded = errors.New("the worker's lease has ended")
	ErrClosed     = errors.New("the store is closed")
)

// ErrChanged refuses a message whose instance no longer stands as its sender has seen it.
var ErrChanged = errors.New("it has changed since it was read; look at it again")

// ErrOtherRun refuses a message that is only for a run which is over. Its sender should read the row again.
var ErrOtherRun = errors.New("the instance has begun another run")

// ErrLocked is to a message what Blocked is to a write. Nothing was added; try again.
var ErrLocked = errors.New("another transaction has locked the instance")

// Store is a database of instances. Nothing that it acknowledges can be lost. It is safe for concurrent use.
type Store interface {
	Direct
	Gates

	// Write applies the writes, usually in one transaction, and returns a result for each. One write is atomic; the
	// batch need not be. A write that is refused, or whose row is locked, neither fails nor stalls the others. Of
	// several writes to one id, the first is tried and the others are Blocked.
	Write(ctx context.Context, batch []Write) ([]Result, error)

	// Send adds the messages to their instances' inboxes, in order and usually in one transaction. An instance with no
	// owner becomes due now, unless it already was. Send returns a refusal or nil for each message, and one that is
	// refused neither fails nor stalls the others.
	//
	// The checks come in this order. If the row is locked the refusal is ErrLocked, and if there is no such instance,
	// ErrNotFound. If the instance has had the message's Key before, the message succeeds and changes nothing. Then come
	// ErrOfferGone, which for a message with a Report also takes the place of ErrNotFound, and ErrOtherRun, ErrChanged, ErrFinished,
	// ErrInboxFull and ErrLineTooLong.
	Send(ctx context.Context, batch []Message) (refusals []error, err error)
}

// Direct is the calls of a Store that need no batching and wake nobody, and so are made just as they are.
type Direct interface {
	Instances
	Calls
	Queue
	Offers
	Leases
	Definitions
	Rates
	Jobs
	Schedules
	Sessions
	Catalog
	Subscriptions
	Expirer

	// Close releases what the store opened. Later calls fail with ErrClosed.
	Close() error
}

// Instances reads and deletes instances, their histories and their inboxes.
type Instances interface {
	// Get returns those of the instances that exist, in any order.
	Get(ctx context.Context, ids []string) ([]Instance, error)

	// Progress is a cheaper Get, for those who wait for instances to end. No id may be given twice.
	Progress(ctx context.Context, ids []string) ([]Progress, error)

	// History returns the appends numbered from up to, but not including, to. One that is missing, or has expired, is a nil
	// element.
	History(ctx context.Context, id string, from, to int64) ([][]byte, error)

	// Retries returns those that the writes of an instance's current run have stored.
	Retries(ctx context.Context, id string) (Retries, error)

	// Inbox returns the first messages after the given position, in order: at most limit of them, and maybe fewer
	// when they are large, but at least one if there is one.
	Inbox(ctx context.Context, id string, after int64, limit int) ([]Received, error)

	// Unfinished returns up to limit instances of a workflow that have an owner or are parked, in any order.
	Unfinished(ctx context.Context, workflow string, limit int) ([]Instance, error)

	// Delete removes, with all their rows, those of the instances whose Token, Seq, InboxSent and Gate are still as
	// given, and returns their ids. It may skip a row that is locked.
	Delete(ctx context.Context, instances []Instance) ([]string, error)
}

// Leases tracks which workers are alive. A worker's id is random and positive, and is never used again.
type Leases interface {
	// Register starts a lease and returns the store's time.
	Register(ctx context.Context, owner int64, lease time.Duration) (time.Time, error)

	// Renew makes a lease last until lease from now and returns the store's time. It returns ErrLeaseEnded for a lease
	// that has ended or is unknown. It does not wait behind other calls for a connection, if the store can help it.
	Renew(ctx context.Context, owner int64, lease time.Duration) (time.Time, error)

	// Deregister ends a lease.
	Deregister(ctx context.Context, owner int64) error

	// Alive returns the workers whose leases have not ended, in order.
	Alive(ctx context.Context) ([]int64, error)

	// Reap releases every instance whose owner has no lease, as Release does, adds one to its Losses, and returns how
	// many there were. It leaves a row that is locked to a later call.
	Reap(ctx context.Context) (int, error)
}

// Definitions holds what workers publish about their workflows.
type Definitions interface {
	// SwapDefinition replaces a workflow's definition if it is still old, and reports whether it was. An empty old also
	// matches a workflow that has no definition.
	SwapDefinition(ctx context.Context, workflow string, old, data []byte) (bool, error)

	// Definition returns a workflow's definition, or nil if it has none.
	Definition(ctx context.Context, workflow string) ([]byte, error)
}

// Joiner is a Store that can write inside the application's own transaction. It never commits, rolls back or retries
// that transaction, and changes no setting of its session. It changes no offer: see ErrJoinedOffer.
type Joiner interface {
	// CreateTx is Write for one write with Create or Reuse. It waits for locks, so the status is never Blocked. A Reuse must go
	// by a row from LockTx.
	CreateTx(ctx context.Context, tx *sql.Tx, w Write) (Result, error)

	// LockTx locks an instance as SendTx would, and returns its row as tx sees it, or ErrNotFound. If the instance has an
	// owner, the row's Seq may be behind.
	LockTx(ctx context.Context, tx *sql.Tx, id string) (*Instance, error)

	// SendTx is Send for one message, inside tx. It waits for locks, and returns a refusal as its error.
	SendTx(ctx context.Context, tx *sql.Tx, m Message) error
}

// IsRefusal reports whether err is a store's final answer, which asking again would not change.
func IsRefusal(err error) bool {
	for _, refusal := range [...]error{ErrNotFound, ErrOtherRun, ErrChanged, ErrFinished, ErrInboxFull, ErrLeaseEnded, ErrClosed, ErrOfferGone, ErrLineTooLong} {
		if errors.Is(err, refusal) {
			return true
		}
	}
	return false
}
