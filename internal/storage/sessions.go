package storage

import (
	"context"
	"time"
)

// Sessions records who is signed in to a dashboard, so that all its processes agree on that. No instance depends on it.
type Sessions interface {
	// BeginSession records a session that lasts for the given time, unless it is recorded already. It first removes the sessions
	// that have expired, or a batch of them, so that nothing else has to.
	BeginSession(ctx context.Context, id SessionID, length time.Duration) error

	// HasSession reports whether a session has begun, and has neither ended nor expired.
	HasSession(ctx context.Context, id SessionID) (bool, error)

	// EndSession removes a session, if there is one.
	EndSession(ctx context.Context, id SessionID) error
}

// SessionID is a digest of a session's cookie, so whoever can read the database cannot use the session.
type SessionID [32]byte
