package sqlite_test

import (
	"testing"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
)

func open(tb testing.TB, path string) *storagetest.Fixture {
	tb.Helper()
	return &storagetest.Fixture{TB: tb, Store: hub.StoreForTest((*hub.Handle)(testdb.Open(tb, path)))}
}

func TestConformance(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storage.Store { return open(t, testdb.SQLitePath(t)).Store })
}
