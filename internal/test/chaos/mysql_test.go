//go:build linux

package chaos

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/sagagen/saga/internal/test/testdb"
)

// The server's error numbers.
const (
	codeDeadlock = 1213
	codeReadOnly = 1290
)

// mysqlCluster is a cluster with a server of its own, which each worker reaches through a proxy.
type mysqlCluster struct {
	*cluster
	server *testdb.Server // the primary
	// ownProxies carry the test's own connections. They meet no fault, and are there to follow a failover.
	ownProxies []*proxy
}

func TestMoneyIsConservedUnderFaultsOnMySQL(t *testing.T) {
	t.Parallel()
	server := testdb.StartServer(t, replicationOptions...)
	admin := server.Database(t)
	dsn := server.User(t, admin, "ALL") // an administrator could write to a read-only server
	asUser, asAdmin := newProxy(t, dsn), newProxy(t, admin)
	c := &mysqlCluster{newCluster(t, asUser.dsn, adminPool(t, asAdmin.dsn)), server, []*proxy{asUser, asAdmin}}
	for _, borrow := range []string{"", "", "yes"} {
		p := newProxy(t, dsn)
		c.addWorker(p, sourceVariable+"="+p.dsn, borrowVariable+"="+borrow)
	}
	c.addServers(dsn, true)
	c.exec("CREATE TABLE ballast (n INT)")
	slow := c.crashes()
	if !isLongRun() {
		slow = slow[:1] // the test on SQLite has them all, and runs beside this one
	}
	if !server.MariaDB { // its replication has other commands
		slow = append(slow, fault{"server killed, and its semi-synchronous replica promoted", c.failOver})
	}
	c.run(slices.Concat(c.kills(), c.faultsOutsideTheServer(), []fault{
		{"worker killed in an open transaction", c.killInTransaction},
		{"worker frozen in an open transaction, until the server had ended it", c.freezeInTransaction},
		{"server killed", c.killServer},
		{"server turned read-only and back", c.turnReadOnly},
		{"deadlock, lost by a worker", func(*worker) bool {
			return c.deadlock("saga_history", "saga_instances") || c.deadlock("saga_instances", "saga_history")
		}},
		{"four processes migrating at once, one killed halfway", c.migrateAtOnce},
	}), slow...)
}

// faultsOutsideTheServer need neither to control the server nor to look into it.
func (c *mysqlCluster) faultsOutsideTheServer() []fault {
	return append(c.queueFaults(), []fault{
		{"worker frozen at any moment", c.freezeAtAnyMoment},
		{"worker frozen in a step, until others had ended its transfer", c.freezeInStep},
		{"worker frozen with a statement on its way, until others had ended its transfer", c.freezeInWrite},
		{"connection cut before COMMIT", c.cutBeforeCommit},
		{"connection cut after COMMIT, before its answer", func(w *worker) bool { return c.cutAfterCommit(w, false) }},
		{"connection cut, and its COMMIT delivered late", func(w *worker) bool { return c.cutAfterCommit(w, true) }},
		{"open connections gone silent", c.silence},
		{"connections stalled at any moment", c.stallAtAnyMoment},
		{"connections stalled from before a verdict until after its timeout", c.stallAcrossTimeout},
		{"checkpoints stalled for longer than their step's timeout", c.stallCheckpoints},
	}...)
}

// adminPool keeps no idle connection, since the server may have been killed under it.
func adminPool(t *testing.T, dsn string) *sql.DB {
	connector, err := driver.NewConnector(parseDSN(t, dsn))
	if err != nil {
		t.Fatal(err)
	}
	db := sql.OpenDB(connector)
	db.SetMaxIdleConns(0)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// transactions counts the server's open transactions that meet a condition.
func (c *mysqlCluster) transactions(condition string) int {
	time.Sleep(120 * time.Millisecond) // InnoDB refreshes this table only when it has not been read for 100ms
	return c.number("SELECT COUNT(*) FROM information_schema.innodb_trx WHERE " + condition)
}

// stopInTransaction freezes a worker that has yet to commit its work on an order. It returns the COMMIT, and a function
// that asks the server whether that connection is idle in a transaction that holds row locks.
func (c *mysqlCluster) stopInTransaction(w *worker) (commit *trap, holdsLocks func() bool) {
	commit = c.hold(w, anOrder+".*"+nextPacket+".*"+aCommit)
	c.freeze(w)
	return commit, func() bool {
		return c.transactions(fmt.Sprint("trx_rows_locked>0 AND trx_query IS NULL AND trx_mysql_thread_id=", commit.link.id.Load())) == 1
	}
}

func (c *mysqlCluster) killInTransaction(w *worker) bool {
	commit, holdsLocks := c.stopInTransaction(w)
	held := holdsLocks()
	if commit.verdict <- !held; held {
		c.replace(w)
	} else {
		c.thaw(w)
	}
	return held
}

func (c *mysqlCluster) freezeInTransaction(w *worker) bool {
	commit, holdsLocks := c.stopInTransaction(w)
	held := holdsLocks()
	if held {
		c.await("the server to free a frozen worker's locks", func() bool { return !holdsLocks() })
		outage()
	}
	commit.verdict <- true
	c.thaw(w)
	return held
}

// freezeInWrite stops a worker when it is past its own check of its lease, and is about to store a step's result. Only the
// store's fence can then keep that out of a history which others have finished.
func (c *mysqlCluster) freezeInWrite(*worker) bool {
	w, s := c.catchHandler(func(p Posting) bool { return p.Handler == "Debit" })
	t := w.proxy.hold(textOrHex(s.posting.Order.id()))
	close(s.released)
	select {
	case <-t.sprung:
	case <-time.After(lease): // it had lost the instance already
		t.verdict <- true
		return false
	}
	c.freeze(w)
	c.awaitEnd(s.posting.Order)
	t.verdict <- true
	c.thaw(w)
	return true
}

// killServer strikes while a commit is on its way.
func (c *mysqlCluster) killServer(w *worker) bool {
	c.holdCommit(w).verdict <- true
	time.Sleep(rand.N(2 * time.Millisecond))
	c.server.Kill()
	c.server.Restart()
	return true
}

func (c *mysqlCluster) turnReadOnly(w *worker) bool {
	before := w.proxy.seen(codeReadOnly)
	c.exec("SET GLOBAL read_only=ON")
	c.await("the server to refuse a worker's write", func() bool { return w.proxy.seen(codeReadOnly) > before })
	outage()
	c.exec("SET GLOBAL read_only=OFF")
	return true
}

// The traps know a transaction by the ids in it, as text or in hexadecimal, so they hold whatever SQL the store writes.
const (
	anOrder = `(order-|(?i:6f726465722d))`
	aCommit = `COMMIT\b`
)

func textOrHex(text string) string { return fmt.Sprintf("%[1]s|(?i:%[1]x)", text) }

// holdCommit holds the COMMIT of any work on an order: an append, a claim or a message, but not a lease's renewal.
func (c *mysqlCluster) holdCommit(w *worker) *trap { return c.hold(w, anOrder+".*"+aCommit) }

func (c *mysqlCluster) hold(w *worker, pattern string) *trap {
	t := w.proxy.hold(pattern)
	c.awaitSignal("a worker to send "+pattern, t.sprung)
	return t
}

func (c *mysqlCluster) cutBeforeCommit(w *worker) bool {
	c.holdCommit(w).verdict <- false
	return true
}

// cutAfterCommit lets a commit land and loses its answer. If it is late, the worker is cut off first, and tries again
// while the transaction is still open.
func (c *mysqlCluster) cutAfterCommit(w *worker, late bool) bool {
	t := c.holdCommit(w)
	t.link.severed.Store(true)
	if late {
		_ = t.link.client.Close()
		time.Sleep(50*time.Millisecond + rand.N(lease/4))
	}
	t.verdict <- true
	c.awaitSignal("the server to answer a commit", t.link.ended)
	return t.link.succeeded
}

// deadlock locks the newest orders in two tables, and succeeds if the store takes them the other way round.
func (c *mysqlCluster) deadlock(first, second string) bool {
	lost := func() (n int) {
		for _, w := range c.workers {
			n += w.proxy.seen(codeDeadlock)
		}
		return n
	}
	before := lost()
	tx, err := c.db.BeginTx(c.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	c.must(err)
	defer tx.Rollback() //nolint:errcheck // the server may have done so
	orders, _ := c.bank.activity()
	lock := func(table string) error {
		_, err := tx.Exec("SELECT COUNT(*) FROM "+table+" FORCE INDEX (PRIMARY) WHERE id BETWEEN ? AND 'order-a' FOR UPDATE",
			Order{Number: orders}.id())
		return err
	}
	// InnoDB spares the transaction that has written more.
	_, err = tx.Exec("INSERT INTO ballast VALUES (0)" + strings.Repeat(",(0)", 2000))
	c.must(err)
	c.must(lock(first))
	c.await("a worker to wait for a lock", func() bool { return c.transactions("trx_state='LOCK WAIT'") > 0 })
	return lock(second) == nil && c.within(lease/4, func() bool { return lost() > before })
}
