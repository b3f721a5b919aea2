package sqlite

import (
	"path/filepath"
	"testing"
)

func TestEveryCommitIsFlushedToTheLog(t *testing.T) {
	db, err := open(t.Context(), filepath.Join(t.TempDir(), "saga.db"), options{migrate: true})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()              //nolint:errcheck // nothing was written
	db.Batches.SetMaxIdleConns(0) // so that these are the settings of every new connection
	const full = "2"
	for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": full, "fullfsync": "1"} {
		var got string
		if err := db.Batches.Get(&got, "PRAGMA "+pragma); err != nil || got != want {
			t.Errorf("%s is %q, want %q (%v)", pragma, got, want, err)
		}
	}
}
