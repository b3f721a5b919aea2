// Package broker serves queues to outside workers: programs that have no connection to the store, and call the JSON API. It claims
// an attempt for one under a lease of the attempt's own, extends that at each heartbeat, and checks and passes on its result.
//
// All that a call needs is in the store or in its ticket, so the calls about one attempt may go to different processes. The package
// must not know about HTTP, or how a caller has proved who it is.
package broker

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage/hub"
)

var (
	// ErrForbidden refuses a call about a queue that is not the caller's.
	ErrForbidden = errors.New("the token does not allow the queue")
	// ErrNoCodec says that this process cannot read an attempt, and so could not store its result as the workers do either.
	ErrNoCodec = errors.New("the process that serves the API needs the workers' codecs: give them to runtime.NewAdmin, or to saga in SAGA_KEYS")
)

// Broker is safe for concurrent use. It has a goroutine only while a claim is waiting, and so needs no closing.
type Broker struct {
	store  *hub.Hub
	codecs []history.Codec

	lookout lookout
	claims  openClaims
	roster  roster
}

// New returns a broker for the store's queues.
func New(store *hub.Hub, codecs []history.Codec) *Broker {
	return &Broker{store: store, codecs: codecs, lookout: lookout{store: store}, roster: roster{store: store}}
}

// Caller is who makes a call. The zero value is allowed no queue.
type Caller struct {
	// Key keeps the ids of its claims apart from those of other callers.
	Key string
	// Queues are those that it may serve, unless it HasAllQueues.
	Queues       []string
	HasAllQueues bool
}

func (c *Caller) checkQueues(queues ...string) error {
	for _, queue := range queues {
		if !c.HasAllQueues && !slices.Contains(c.Queues, queue) {
			return fmt.Errorf("%w %.255q", ErrForbidden, queue)
		}
	}
	return nil
}

func invalid(format string, args ...any) error { return history.Invalid(fmt.Errorf(format, args...)) }

// explainSealed adds the remedy to an error that a missing codec has caused.
func explainSealed(err error) error {
	if errors.Is(err, history.ErrSealed) {
		return fmt.Errorf("%w; %w", err, ErrNoCodec)
	}
	return err
}
