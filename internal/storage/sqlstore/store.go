// Package sqlstore is the storage contract in SQL, for MySQL and SQLite alike.
//
// Every change has one shape: lock the instances' rows by primary key without waiting, decide in Go, and write the
// rows back with multi-row statements (write.go). If the store remembers the rows of a batch from its last commit,
// it saves the read with an optimistic write: it decides first, and sends the changes together with a statement that
// locks the rows and fails if they have changed (optimistic.go). A write that only adds to a history leaves its row as it is
// (plain_append.go). An instance's lock also covers its offers (offer_writes.go, offer_claim.go).
//
// Every try at a call has a deadline that moves while the call makes progress (watch.go). A call that loses its
// connection before it may have committed is made again on another (reconnect.go).
//
// Values go into statements as decimal and hexadecimal literals only, so a statement needs no preparing and means the
// same under every character set and SQL mode.
//
// It must not know a driver, a DSN or a file, nor what a history or a message holds. A Backend supplies what differs
// between databases.
package sqlstore

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/sagagen/saga/internal/storage"
)

// Backend is an open database.
type Backend struct {
	Dialect

	// The pools for reads, for Write and Send, for leases and for all other transactions. They may be one and the same.
	Reads, Batches, Leases, Changes *sqlx.DB
	// Network is nil for a database inside the process, whose connections cannot be lost.
	Network *Network

	// MaxStatement is the most bytes that may be sent at once. It is at least MinStatement.
	MaxStatement int
	// Pipelined says that several statements may be sent at once, and that the first to fail stops the rest.
	Pipelined bool
	// Optimistic allows optimistic writes. Set it only if CanWriteOptimistically says so.
	Optimistic bool
	// Sharded says that a statement may be split among several servers.
	Sharded bool
	// FrameReads puts every read in a transaction. It is for sessions in which a lone SELECT might see stale or
	// uncommitted rows, or leave a transaction open.
	FrameReads bool

	// Frame returns the statements around a transaction on conn. If the client goes silent inside it for longer than
	// idleTimeout, the database should end it.
	Frame func(ctx context.Context, conn *sqlx.Conn, idleTimeout time.Duration) (Frame, error)
	// CommitAndChain, if it is not empty, is a statement that commits and begins the next transaction. Batches must then
	// be a pool of its own, whose connections implement driver.SessionResetter.
	CommitAndChain string
	// DropConnections, if it is not nil, is called when the server has been demoted. It stops the use of all open
	// connections.
	DropConnections func()
	// Close releases the pools that are the store's own.
	Close func() error
}

// MinStatement is the least that Backend.MaxStatement may be: room for a row with the longest names.
const MinStatement = 8 << 10

// Frame is the statements that begin and end a transaction. Either ending leaves the session as it was found.
type Frame struct {
	Begin, Commit, Rollback []string
	// Snapshot takes the place of Begin for reads that must all see one moment.
	Snapshot []string
}

// Dialect is what differs between databases in the statements and their errors.
type Dialect struct {
	// Now returns an expression for the database's time, in microseconds since 1970 UTC.
	Now func() string
	// Table names a table so that it is read through the given index, or through its primary key if index is empty.
	Table func(name, index string) string
	// Delete returns the start, up to WHERE, of a statement that deletes from a table through its primary key.
	// A condition with several keys must also name a column outside the key, or MariaDB may scan the whole index.
	Delete func(table string) string
	// Overwrite returns the clause that makes an INSERT do this assignment instead, if the row's key is taken.
	Overwrite func(assignment string) string
	// InsertNew is the verb that inserts a row, or affects none if its key is taken.
	InsertNew string
	// The clauses that make a SELECT lock its rows. They differ in what they do about a row that is locked.
	LockOrWait, LockOrSkip, LockOrFail string
	// FailIf returns an expression that is an error, of the kind CheckFailed, if the condition holds. Only optimistic
	// writes need it.
	FailIf func(condition string) string
	// Classify tells what an error from the driver means.
	Classify func(error) Fault
}

// Fault is the meaning of a statement's error.
type Fault uint8

const (
	// Unknown is any other error. The transaction may or may not have committed.
	Unknown Fault = iota
	// Locked means that another transaction holds a row that the statement needs.
	Locked
	// Contended means that the transaction lost a race, and may win if it is run again.
	Contended
	// Duplicate means that a key was taken.
	Duplicate
	// Demoted means that the connection leads to a server that no longer takes writes.
	Demoted
	// CheckFailed means that the condition of a FailIf held.
	CheckFailed
	// Disconnected means that the connection has broken, or that the server has ended it. A transaction whose COMMIT was
	// sent may or may not have committed.
	Disconnected
)

// Store is a storage.Store in a SQL database.
type Store struct {
	db          Backend
	closed      atomic.Bool
	gateLocks   [64]chan struct{} // callers for one gate queue here, so that they do not take up all connections
	idleTimeout atomic.Int64      // a time.Duration for Backend.Frame; Register lowers it to half the shortest lease
	chains      chains
	cache       rowCache
	routes      recentRoutes
	clock       clockEstimate
	instances   sharedReads[string, []storage.Instance]
	histories   sharedReads[span, [][]byte]
	inboxes     sharedReads[span, []storage.Received]
	definitions sharedReads[string, []byte]
}

var _ storage.Store = (*Store)(nil)

// New returns a store on a database whose schema is up to date.
func New(db Backend) *Store {
	s := &Store{db: db}
	s.instances.read, s.histories.read, s.inboxes.read = s.getEach, s.readSpans, s.readSmallMessages
	s.definitions.read = s.readDefinitions
	for i := range s.gateLocks {
		s.gateLocks[i] = make(chan struct{}, 1)
	}
	s.idleTimeout.Store(int64(maxIdleTimeout))
	return s
}

// Close implements storage.Store.
func (s *Store) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	s.closeChains()
	return s.db.Close()
}
