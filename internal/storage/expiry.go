package storage

import (
	"context"
	"time"
)

// Expirer deletes what an instance piles up for as long as it lives. No call reads more rows as instances pile up that
// have nothing to expire.
type Expirer interface {
	// Expire deletes the oldest of what e selects, in one short transaction. It returns the From of the next call, or the
	// zero time if there is no more. It may pass over an instance whose row is locked, and it changes no instance's row.
	//
	// Of an earlier run it deletes the appends that come before the one in which the next run starts. It never deletes
	// append 0, which says how the instance was started. It passes over a run that ended in the instance's present Epoch,
	// so a writer that can still pass the fence finds all its appends. A repeat of a write whose append has been deleted is
	// Fenced.
	Expire(ctx context.Context, e Expiry) (next time.Time, err error)
}

// Expiry selects earlier runs by when the next run started, message keys by when their messages were accepted, or calls
// by when their replies were written.
type Expiry struct {
	Kind ExpiryKind
	// Workflow is the one that the instance had then. For a run, it is that of the next run.
	Workflow string
	// From may be zero. Before is not included.
	From, Before time.Time
}

// ExpiryKind is a kind of thing that can expire.
type ExpiryKind uint8

const (
	// SuccessfulRuns are the earlier runs that continued as new, or that were restarted after they had completed.
	SuccessfulRuns ExpiryKind = iota + 1
	// FailedRuns are the earlier runs that were restarted after they had ended in any other way.
	FailedRuns
	// MessageKeys are the keys by which an instance recognises a message that it has had, other than a call.
	MessageKeys
	// RepliedCalls are the replies to calls, each with the key of its call.
	RepliedCalls
)

// KindOfRun returns the kind of a run, given the status that its instance had just before the next run started.
func KindOfRun(s Status) ExpiryKind {
	if s.Ended() && s != Complete {
		return FailedRuns
	}
	return SuccessfulRuns
}
