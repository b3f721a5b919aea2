package mysql_test

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
)

// These tests are about connections that are dropped, go silent or are slow. Most of their time is spent waiting for the
// store's timers, so each runs its cases side by side, however few tests may run in parallel. The lengths of those timers
// are tested in virtual time, in package sqlstore.

// trial is a store behind a network, and a second store that reaches the same database directly.
type trial struct {
	*storagetest.Fixture
	t      *testing.T
	net    *network
	direct *storagetest.Fixture
	admin  *sql.DB
}

// sideBySide runs all cases at once, each on a store with its own pools and on one with the application's.
func sideBySide(t *testing.T, cases map[string]func(trial)) {
	t.Parallel()
	var wg sync.WaitGroup
	for name, run := range cases {
		for _, way := range []string{"Open", "New"} {
			wg.Go(func() {
				t.Run(name+"/"+way, func(t *testing.T) {
					dsn := testdb.MySQLDSN(t)
					r := trial{t: t, direct: open(t, dsn), admin: pool(t, dsn), net: newNetwork(t, dsn)}
					if way == "Open" {
						r.Fixture = open(t, r.net.dsn)
					} else {
						db := pool(t, r.net.dsn)
						db.SetMaxIdleConns(crowd)
						r.Fixture = borrow(t, db)
					}
					run(r)
				})
			})
		}
	}
	wg.Wait()
}

const crowd = 12

// fillPool leaves the store with a crowd of idle connections.
func (r trial) fillPool() {
	var arrived, done sync.WaitGroup
	var arrivals atomic.Int64
	arrived.Add(crowd)
	r.net.onSending("saga_workers", func(*wire) {
		if arrivals.Add(1) <= crowd {
			arrived.Done()
			arrived.Wait()
		}
	})
	for range crowd {
		done.Go(func() { _, _ = r.Store.Alive(r.Context()) })
	}
	done.Wait()
	r.net.before.Store(nil)
}

// count counts the client's pieces that have text in them.
func (r trial) count(text string) *atomic.Int64 {
	var n atomic.Int64
	r.net.onSending(text, func(*wire) { n.Add(1) })
	return &n
}

func (r trial) messages(id string) int {
	messages, err := r.direct.Store.Inbox(r.Context(), id, 0, 10)
	r.Must(err)
	return len(messages)
}

func large(id string, size int) storage.Write {
	w := storagetest.Creation(id)
	w.Data = storagetest.Noise(size)
	return w
}

func TestDroppedConnectionFailsNoCall(t *testing.T) {
	sideBySide(t, map[string]func(trial){
		"AllIdleOnesAreDead": func(r trial) {
			r.direct.Start("a", storage.Keep)
			r.fillPool()
			r.net.each(func(w *wire) { w.forgotten.Store(true) })
			r.Send(storage.Message{ID: "a"}, nil)
			r.Equal("messages", r.messages("a"), 1)
		},
		"InTheMiddleOfAReadOrAWrite": func(r trial) {
			w := large("a", 2<<20)
			r.Start("the store has read the clock, and writes optimistically", storage.Keep)
			r.net.onSending("INSERT INTO saga_history", once((*wire).close))
			r.Write(w, storage.Applied)
			r.net.onSending("saga_history", once((*wire).close))
			r.History("a", w.Data)
		},
		"InTheMiddleOfAList": func(r trial) {
			for _, id := range []string{"ab", "b", "ac", "c", "d"} {
				r.direct.Start(id, storage.Keep)
			}
			r.net.onSending("status_position", once((*wire).close))
			found, err := r.Store.List(r.Context(), storage.Filter{Prefix: "a"}, 10)
			r.Must(err)
			r.Equal("found", len(found), 2)
		},
		"ClientIsAlwaysSlowerThanItsIdleTimeout": func(r trial) {
			r.Register(storagetest.Owner, time.Second) // the server now waits for one second
			r.net.onSending("INSERT INTO saga_instances", func(*wire) { time.Sleep(1500 * time.Millisecond) })
			w := large("a", 1<<20)
			w.Gate = storage.GateOf(storagetest.Workflow, "the rows are read first")
			r.Write(w, storage.Applied)
			r.direct.History("a", w.Data)
		},
	})
}

func TestSilentConnectionIsGivenUp(t *testing.T) {
	sideBySide(t, map[string]func(trial){
		"WithItsIdleSiblings": func(r trial) {
			r.direct.Start("a", storage.Enqueue)
			r.Register(storagetest.Rival, time.Hour)
			r.fillPool()
			r.net.silence()
			r.Claim(1, "a")
			// No further call may meet a silent connection.
			r.net.each(func(w *wire) { w.wasted.Store(false) })
			r.fillPool()
			r.Register(storagetest.Rival, time.Hour)
			r.Start("b", storage.Keep)
			r.net.each(func(w *wire) { r.Equal("another silent connection was used", w.wasted.Load(), false) })
		},
		"WithItsIdleSiblingsWhenTheCallerGivesUpFirst": func(r trial) {
			r.fillPool()
			r.net.silence()
			ctx, cancel := context.WithTimeout(r.Context(), time.Second)
			defer cancel()
			_, err := r.Store.Alive(ctx)
			r.Equal("the deadline has passed", errors.Is(err, context.DeadlineExceeded), true)
			for kept := true; kept; time.Sleep(50 * time.Millisecond) {
				r.Must(r.Context().Err())
				kept = false
				r.net.each(func(w *wire) { kept = kept || w.silent.Load() && !w.abandoned.Load() })
			}
		},
		"AndItsSessionLosesItsLocks": func(r trial) {
			r.direct.Start("a", storage.Keep)
			r.net.onSending("saga_message_keys", once(func(w *wire) { w.silent.Store(true) }))
			r.Send(storage.Message{ID: "a", Key: "k"}, nil)
			r.Equal("messages", r.messages("a"), 1)
		},
		"AndACommitOnItIsNotRepeated": func(r trial) {
			r.direct.Start("a", storage.Keep)
			r.net.onSending("*/COMMIT", func(w *wire) {
				r.net.before.Store(new(func(other *wire, toServer bool, _ []byte) {
					if other == w && !toServer {
						w.silent.Store(true)
					}
				}))
			})
			unknownOutcome(r.Fixture, answer{err: storagetest.SendOne(r.Context(), r.Store, storage.Message{ID: "a"})})
			r.Must(r.Context().Err())
			r.Equal("messages", r.messages("a"), 1)
		},
		"InTheMiddleOfAnAnswer": func(r trial) {
			w := large("a", 1<<20)
			r.direct.Apply(w)
			var received atomic.Int64
			silence := once(func(w *wire) { w.silent.Store(true) })
			r.net.before.Store(new(func(w *wire, _ bool, piece []byte) {
				if received.Add(int64(len(piece))) > 512<<10 {
					silence(w)
				}
			}))
			r.History("a", w.Data)
		},
	})
}

// longerThanPatience is longer than the store waits for any silent connection on a first try.
const longerThanPatience = 7 * time.Second

// lockTable makes the server hold all statements on a table for longerThanPatience.
func lockTable(t *testing.T, db *sql.DB, table string) {
	conn, err := db.Conn(t.Context())
	must(t, err)
	exec(t, conn, "LOCK TABLES "+table+" WRITE")
	time.AfterFunc(longerThanPatience, func() {
		_, _ = conn.ExecContext(context.Background(), "UNLOCK TABLES")
		_ = conn.Close()
	})
}

func TestSlowCallIsNotCutOff(t *testing.T) {
	sideBySide(t, map[string]func(trial){
		"WhileTheServerWorksOnIt": func(r trial) {
			r.direct.Start("a", storage.Keep)
			lockTable(r.t, r.admin, "saga_inbox")
			tries := r.count("INSERT INTO saga_inbox") // with Open, a later statement of the packet that commits
			r.Send(storage.Message{ID: "a"}, nil)
			r.Equal("tries", tries.Load(), int64(1))
		},
		"WhileItOpensTheStore": func(r trial) {
			lockTable(r.t, r.admin, "saga_schema")
			tries := r.count("saga_schema")
			open(r.t, r.net.dsn)
			r.Equal("tries", tries.Load(), int64(1))
		},
		"WhileItsAnswerArrives": func(r trial) {
			w := large("a", 2<<20)
			r.direct.Apply(w)
			r.net.throttle(len(w.Data) / int(longerThanPatience.Seconds()))
			r.History("a", w.Data)
			r.Equal("connections that carried the answer", r.net.carriedMuch(), 1)
		},
		"WhileItIsSent": func(r trial) {
			w := large("a", 2<<20)
			r.net.throttle(2 * len(w.Data) / int(longerThanPatience.Seconds()))
			r.Write(w, storage.Applied)
			r.Equal("connections that carried the write", r.net.carriedMuch(), 1)
		},
	})
}

func TestConnectionsOutOfTheOrdinary(t *testing.T) {
	t.Parallel()
	var wg sync.WaitGroup
	defer wg.Wait()
	run := func(name string, test func(t *testing.T, dsn string, n *network)) {
		wg.Go(func() {
			t.Run(name, func(t *testing.T) {
				dsn := testdb.MySQLDSN(t)
				open(t, dsn).Start("a", storage.Keep)
				test(t, dsn, newNetwork(t, dsn))
			})
		})
	}
	run("PoolWhoseOnlyConnectionIsSilentGetsAnother", func(t *testing.T, _ string, n *network) {
		db := pool(t, n.dsn)
		db.SetMaxOpenConns(1)
		f := borrow(t, db)
		n.silence()
		f.Row("a")
	})
	run("LongerReadTimeoutIsWaitedOut", func(t *testing.T, _ string, n *network) {
		f := open(t, with(n.dsn, "readTimeout=1m"))
		var tries atomic.Int64
		n.onSending("saga_instances", func(*wire) {
			tries.Add(1)
			time.Sleep(longerThanPatience)
		})
		f.Row("a")
		f.Equal("tries", tries.Load(), int64(1))
	})
	run("OpeningGetsOverASilentConnection", func(t *testing.T, _ string, n *network) {
		n.onSending("VERSION()", once(func(w *wire) { w.silent.Store(true) }))
		open(t, n.dsn).Row("a")
	})
	// The server's greeting never arrives on the next connection.
	muteNextHandshake := func(n *network) {
		silence := once(func(w *wire) { w.silent.Store(true) })
		n.before.Store(new(func(w *wire, _ bool, _ []byte) { silence(w) }))
	}
	run("SilentHandshakeIsMadeAgain", func(t *testing.T, _ string, n *network) {
		muteNextHandshake(n)
		open(t, n.dsn).Row("a")
	})
	run("SilentHandshakeOfTheApplicationsPoolIsMadeAgain", func(t *testing.T, _ string, n *network) {
		muteNextHandshake(n)
		borrow(t, pool(t, n.dsn)).Row("a")
	})
}
