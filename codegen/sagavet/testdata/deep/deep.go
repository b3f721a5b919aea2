// Package deep is two imports away from any workflow.
package deep

import (
	"context"
	"crypto/rand"
	"io"
	"time"
)

var source = rand.Reader

func ID() (id [4]byte) {
	_, _ = io.ReadFull(source, id[:])
	return id
}

type Clock struct{}

func (Clock) Read() time.Time { return time.Now() }

type Ticket struct{ ID string }

type Voider struct{}

func (Voider) Void(ctx context.Context, t *Ticket) error {
	_ = t.ID
	return nil
}
