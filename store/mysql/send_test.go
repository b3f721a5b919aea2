package mysql_test

import (
	"errors"
	"testing"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
)

func TestMessageForARowThatAnOpenTransactionHoldsIsToBeSentAgainAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	f := open(t, dsn)
	f.Start("locked", storage.Keep)
	f.Start("free", storage.Keep)
	tx, err := pool(t, dsn).BeginTx(f.Context(), nil)
	must(t, err)
	joiner := f.Store.(storage.Joiner)
	_, err = joiner.LockTx(f.Context(), tx, "locked")
	must(t, err)
	_, err = joiner.CreateTx(f.Context(), tx, storagetest.Creation("being created"))
	must(t, err)

	refusals, err := f.Store.Send(f.Context(), []storage.Message{{ID: "locked"}, {ID: "free"}, {ID: "missing"}, {ID: "being created"}})
	must(t, errors.Join(err, tx.Commit()))
	f.Equal("refusals", refusals, []error{storage.ErrLocked, nil, storage.ErrNotFound, storage.ErrLocked})
	f.Inbox("locked")
	f.Inbox("free", nil)
	f.Inbox("being created")
}
