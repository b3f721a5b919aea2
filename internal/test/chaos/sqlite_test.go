//go:build linux

package chaos

import (
	"database/sql"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/testdb"
)

func newSQLiteCluster(t *testing.T, path string) *cluster {
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	c := newCluster(t, path, db)
	for range 2 {
		c.addWorker(nil, sourceVariable+"="+path)
	}
	c.addServers(path, false)
	return c
}

func TestMoneyIsConservedUnderKillsOnSQLite(t *testing.T) {
	t.Parallel()
	path := testdb.SQLitePath(t)
	// Closing any descriptor of a file drops all this process's locks on it, so this one is closed after the store.
	var index *os.File
	t.Cleanup(func() { _ = index.Close() })
	c := newSQLiteCluster(t, path)
	index, err := os.Open(path + "-shm")
	c.must(err)

	writing := func(w *worker) bool {
		const writeLock = 120 // the byte of the log's index that a writer locks
		lock := syscall.Flock_t{Type: syscall.F_WRLCK, Start: writeLock, Len: 1}
		c.must(syscall.FcntlFlock(index.Fd(), syscall.F_GETLK, &lock))
		return lock.Type != syscall.F_UNLCK && int(lock.Pid) == w.Pid
	}
	killWriter := func(w *worker) bool {
		for deadline := time.Now().Add(patience / 20); time.Now().Before(deadline); time.Sleep(100 * time.Microsecond) {
			if !writing(w) {
				continue
			}
			if c.freeze(w); writing(w) {
				c.replace(w)
				return true
			}
			c.thaw(w)
		}
		return false
	}
	c.run(append(c.kills(), fault{"worker killed while it held the write lock", killWriter}), c.crashes()...)

	var verdict string
	if c.must(c.db.QueryRow("PRAGMA integrity_check").Scan(&verdict)); verdict != "ok" {
		t.Errorf("the file is damaged: %s", verdict)
	}
}
