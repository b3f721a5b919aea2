package storagetest

import (
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// The two differ only in their last byte, and hold what a column of text would mangle.
var ada, bob = storage.SessionID{0: 0xff, 1: '\'', 31: ' '}, storage.SessionID{0: 0xff, 1: '\''}

var sessions = []behaviour{
	{"SessionLastsUntilItIsEnded", func(f *Fixture) {
		f.hasSession(ada, false)
		f.Must(f.Store.BeginSession(f.Context(), ada, time.Hour))
		f.hasSession(bob, false)
		f.Must(f.Store.BeginSession(f.Context(), bob, time.Hour))
		f.hasSession(ada, true)
		for range 2 {
			f.Must(f.Store.EndSession(f.Context(), ada))
			f.hasSession(ada, false)
			f.hasSession(bob, true)
		}
	}},
	{"BeginningASessionAgainChangesNothing", func(f *Fixture) {
		f.Must(f.Store.BeginSession(f.Context(), ada, time.Hour))
		f.Must(f.Store.BeginSession(f.Context(), ada, -time.Hour))
		f.hasSession(ada, true)
	}},
	{"SessionExpiresAndALaterOneRemovesIt", func(f *Fixture) {
		f.Must(f.Store.BeginSession(f.Context(), ada, -time.Second))
		f.hasSession(ada, false)
		f.Must(f.Store.BeginSession(f.Context(), bob, time.Hour))
		f.Must(f.Store.BeginSession(f.Context(), ada, time.Hour)) // this would change nothing if the row were still there
		f.hasSession(ada, true)
	}},
}

func (f *Fixture) hasSession(id storage.SessionID, want bool) {
	f.Helper()
	got, err := f.Store.HasSession(f.Context(), id)
	f.Must(err)
	f.Equal("whether the session is live", got, want)
}
