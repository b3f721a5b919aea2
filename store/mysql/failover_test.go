package mysql_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
)

// An idle worker only reads, but for its lease. A read on the old primary succeeds, and finds no work for ever.
func TestOneRefusedWriteMovesEveryConnectionToTheNewPrimary(t *testing.T) {
	t.Parallel()
	const network = "failover"
	var (
		primary   atomic.Value // an address; it stands in for the name that a failover points elsewhere
		addresses []string
		admins    []string
	)
	for range 2 {
		dsn := testdb.StartServer(t).DSN()
		exec(t, pool(t, with(dsn, "multiStatements=true")), "CREATE DATABASE bank;CREATE USER app@localhost;GRANT ALL ON bank.* TO app@localhost")
		cfg, err := driver.ParseDSN(dsn)
		must(t, err)
		addresses, admins = append(addresses, cfg.Addr), append(admins, dsn+"bank")
	}
	driver.RegisterDialContext(network, func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", primary.Load().(string))
	})
	defer driver.DeregisterDialContext(network)

	primary.Store(addresses[0])
	f := open(t, "app@"+network+"(primary)/bank?rejectReadOnly=true")
	f.Register(storagetest.Rival, time.Hour)
	f.Claim(1)

	exec(t, pool(t, admins[0]), "SET GLOBAL read_only=ON")
	primary.Store(addresses[1])
	open(t, admins[1]).Start("a", storage.Enqueue)
	if _, err := f.Store.Renew(f.Context(), storagetest.Rival, time.Hour); err == nil {
		t.Fatal("the old primary renewed a lease")
	}
	f.Claim(1, "a")
}
