package storage

import "context"

// Schedules holds the state of each schedule, which is opaque to the store.
type Schedules interface {
	// Schedules returns those of the named schedules that exist, in order of name. If names is nil it returns all.
	Schedules(ctx context.Context, names []string) ([]Schedule, error)

	// SwapSchedule replaces a schedule with s if its Version is old, and reports whether it did. Version 0 stands for
	// a schedule that does not exist: an old of 0 creates one, and an s.Version of 0 deletes it.
	SwapSchedule(ctx context.Context, old int64, s Schedule) (bool, error)
}

// MaxSchedule is the most bytes that a schedule's state may have.
const MaxSchedule = 3500

// Schedule is a schedule's row.
type Schedule struct {
	Name    string
	Version int64 // random, so that no other state ever has it
	Data    []byte
}
