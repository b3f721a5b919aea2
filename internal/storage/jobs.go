package storage

import (
	"context"
	"time"
)

// Jobs holds operators' bulk actions, so that they outlive the process that began them. A job is a few numbered pages, which are
// opaque to the store. Page 0 is its head.
type Jobs interface {
	// JobHeads returns page 0 of every job, in order of id.
	JobHeads(ctx context.Context) ([]JobPage, error)

	// JobPage returns one page. Its Version is 0 if it does not exist.
	JobPage(ctx context.Context, id string, number int) (JobPage, error)

	// SwapJobPage replaces a page with p if its Version is old, and reports whether it did. An old of 0 creates the page.
	SwapJobPage(ctx context.Context, old int64, p JobPage) (bool, error)

	// DeleteJob removes all of a job's pages.
	DeleteJob(ctx context.Context, id string) error
}

// JobPage is a part of a job that is replaced as a whole.
type JobPage struct {
	ID      string
	Number  int
	Version int64  // random and not 0, so that no other state ever has it
	Data    []byte // of any size
	// Age is how long before the read the page was stored. SwapJobPage ignores it.
	Age time.Duration
}
