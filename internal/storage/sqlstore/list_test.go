package sqlstore_test

import (
	"testing"

	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/sqlstore"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
)

func TestListIsRightWhenNoIndexHasFewCandidates(t *testing.T) {
	defer sqlstore.SetFew(20)()
	for name, source := range map[string]func(testing.TB) string{"sqlite": testdb.SQLitePath, "mysql": testdb.MySQLDSN} {
		t.Run(name, func(t *testing.T) {
			st := hub.StoreForTest((*hub.Handle)(testdb.Open(t, source(t))))
			(&storagetest.Fixture{TB: t, Store: st}).WantEveryFilterToList(100)
		})
	}
}
