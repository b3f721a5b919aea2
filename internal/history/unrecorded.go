package history

import (
	"cmp"
	"slices"
)

// A step that polls would fill its history with failed attempts. So most of its later failures are unrecorded: each is stored
// beside the history, where it replaces the one before. It says where in the history it would have been, and a reader puts it
// there.

// RecordedAttempts is how many attempts at a step or at a rollback always have their failures in the history. It is part of
// the stored format, since readers go by it.
const RecordedAttempts = 32

// SetUnrecorded marks an AttemptErrored or a RollbackAttemptErrored as one that is stored beside the history of the run with
// the given key. That history had so many events at the time.
func (e *Event) SetUnrecorded(runKey string, events int) { e.Key, e.N = runKey, events }

// SetRecorded is the reverse of SetUnrecorded.
func (e *Event) SetRecorded() { e.Key, e.N = "", 0 }

// IsUnrecorded reports whether the event is stored beside the history.
func (e *Event) IsUnrecorded() bool {
	return (e.Kind == AttemptErrored || e.Kind == RollbackAttemptErrored) && e.N > 0
}

// MayHaveUnrecorded reports whether a run with this history may have unrecorded events too.
func MayHaveUnrecorded(run []Event) bool {
	for i := range run {
		if run[i].Attempt >= RecordedAttempts {
			return true
		}
	}
	return false
}

// WithUnrecorded returns a run's history with its unrecorded events in their places. It leaves out those that follow events
// which the history does not have, as happens when the run goes on while it is read.
func WithUnrecorded(run, unrecorded []Event) []Event {
	slices.SortStableFunc(unrecorded, func(a, b Event) int { return cmp.Or(cmp.Compare(a.N, b.N), a.Time.Compare(b.Time)) })
	all, taken := make([]Event, 0, len(run)+len(unrecorded)), 0
	for _, e := range unrecorded {
		if e.N <= len(run) {
			all, taken = append(append(all, run[taken:e.N]...), e), e.N
		}
	}
	return append(all, run[taken:]...)
}
