//go:build linux

package chaos

import (
	"database/sql"
	"fmt"
	"net"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/sagagen/saga/internal/test/testdb"
)

// replicationOptions let a MySQL server be a primary or a replica. Once semi-synchronous replication is switched on, it is
// lossless, and never falls back to asynchronous. MariaDB ignores a loose option that it does not know.
var replicationOptions = []string{
	"--loose-gtid-mode=ON", "--loose-enforce-gtid-consistency=ON",
	"--plugin-load-add=semisync_source.so", "--plugin-load-add=semisync_replica.so",
	"--loose-rpl-semi-sync-source-wait-point=AFTER_SYNC", "--loose-rpl-semi-sync-source-timeout=4000000000",
	"--loose-rpl-semi-sync-replica-enabled=ON",
}

// replica is a server that follows the primary through a proxy.
type replica struct {
	*testdb.Server
	db   *sql.DB
	link *proxy
}

// failOver cuts a replica off a moment before it kills the primary, so that the primary dies with commits that the replica
// never gets. None of those may have been acknowledged, or acted on.
func (c *mysqlCluster) failOver(*worker) bool {
	r := c.addReplica()
	c.awaitProgress()

	endSilence := r.link.silence()
	time.Sleep(lease / 4)
	commitsWait := c.within(lease, func() bool {
		return c.show(c.db, "GLOBAL STATUS LIKE 'Rpl_semi_sync_source_wait_sessions'", "Value") != "0"
	})
	c.server.Discard()
	endSilence()

	c.promote(r)
	return commitsWait
}

// addReplica makes a replica from a copy of the primary's files, for which it stops the primary. When it returns, the
// replica has received every commit, and no more are acknowledged without it.
func (c *mysqlCluster) addReplica() replica {
	c.exec("FLUSH BINARY LOGS")
	c.exec("PURGE BINARY LOGS BEFORE NOW() + INTERVAL 1 DAY") // so that a long run has less to copy
	id := c.number("SELECT @@server_id") + 1
	c.server.Kill()
	r := replica{Server: c.server.Copy(fmt.Sprint("--server-id=", id)), link: newProxy(c.T, c.server.DSN())}
	c.server.Restart()

	r.db = adminPool(c.T, r.DSN())
	host, port, err := net.SplitHostPort(parseDSN(c.T, r.link.dsn).Addr)
	c.must(err)
	c.execOn(r.db, "SET GLOBAL super_read_only=ON",
		fmt.Sprintf("CHANGE REPLICATION SOURCE TO SOURCE_HOST='%s', SOURCE_PORT=%s, SOURCE_USER='root', SOURCE_AUTO_POSITION=1, SOURCE_SSL=0", host, port))
	c.exec("SET GLOBAL rpl_semi_sync_source_enabled=ON")
	c.execOn(r.db, "START REPLICA")
	c.await("the replica to acknowledge a commit", func() bool {
		return c.show(c.db, "GLOBAL STATUS LIKE 'Rpl_semi_sync_source_yes_tx'", "Value") != "0"
	})
	return r
}

// promote lets a replica apply all that it has received, and then leads every new connection to it.
func (c *mysqlCluster) promote(r replica) {
	c.execOn(r.db, "STOP REPLICA IO_THREAD")
	received := c.show(r.db, "REPLICA STATUS", "Retrieved_Gtid_Set")
	c.await("the replica to apply its relay log", func() (applied bool) {
		c.must(r.db.QueryRowContext(c.Context(), "SELECT GTID_SUBSET(?, @@gtid_executed)", received).Scan(&applied))
		return applied
	})
	c.execOn(r.db, "STOP REPLICA", "RESET REPLICA ALL", "SET GLOBAL read_only=OFF")

	c.server = r.Server
	address := parseDSN(c.T, r.DSN()).Addr
	for _, p := range c.ownProxies {
		p.pointAt(address)
	}
	for _, w := range c.processes() {
		w.proxy.pointAt(address)
	}
}

// show returns a column of the first row of a SHOW statement.
func (c *mysqlCluster) show(db *sql.DB, what, column string) string {
	c.Helper()
	row := map[string]any{}
	c.must(sqlx.NewDb(db, "mysql").QueryRowxContext(c.Context(), "SHOW "+what).MapScan(row))
	return fmt.Sprintf("%s", row[column])
}
