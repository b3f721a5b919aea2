//go:build linux

package chaos

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

// patience is how long it takes to be sure that something will never happen.
const patience = 90 * time.Second

// cluster is a bank and the worker processes that serve it. Its methods are for the test's own goroutine.
type cluster struct {
	*testing.T
	bank    *bank
	address string // the bank's
	client  runtime.Client
	db      *sql.DB // for looking at the store's tables
	admin   *runtime.Admin
	workers []*worker
	servers []*worker // of the queue

	expectsCrashes bool // a worker that a handler has crashed is started again, and does not fail the test
}

// worker is a place for a process, which gets another when one is killed.
type worker struct {
	*testdb.Process
	environment []string
	log         string
	proxy       *proxy // nil on SQLite
}

// newCluster returns a cluster with no workers yet.
func newCluster(t *testing.T, source string, db *sql.DB) *cluster {
	admin := runtime.NewAdmin(testdb.Open(t, source))
	c := &cluster{T: t, db: db, admin: admin, client: admin.Client()}
	var reviews sync.WaitGroup
	c.bank = newBank(func(o Order) {
		if t.Context().Err() == nil {
			reviews.Go(func() { c.review(o) })
		}
	})
	t.Cleanup(func() {
		c.bank.activity() // its lock waits for a review that is just being started
		reviews.Wait()
	})

	server := rpc.NewServer()
	c.must(server.RegisterName("bank", c.bank))
	c.address = listen(t, func(conn net.Conn) { server.ServeConn(conn) })
	return c
}

// listen serves each connection to a new port on loopback in a goroutine, until the test ends.
func listen(t *testing.T, serve func(net.Conn)) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return listener.Addr().String()
}

// review follows an order's credit. It leaves an urgent verdict until about the last moment, so that it races the timeout.
func (c *cluster) review(o Order) {
	if o.Urgent {
		time.Sleep(reviewTimeout + 100*time.Millisecond - rand.N(400*time.Millisecond))
	}
	c.sendVerdict(c.Context(), o)
}

// sendVerdict tries until the store has answered, and never after that: a verdict that is lost leaves its transfer open, or
// lets it time out. It may be called from any goroutine.
func (c *cluster) sendVerdict(ctx context.Context, o Order) (acknowledged time.Time) {
	c.bank.note(o, func(f *file) { f.verdictSent = true })
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		err := NewTransferClient(c.client).Get(o.id()).SendVerdict(ctx, Verdict{o.approved()}, runtime.WithID("verdict"))
		if err == nil {
			acknowledged = time.Now() // the database is on this machine, and so reads the same clock
			c.bank.note(o, func(f *file) { f.verdictAcknowledged = acknowledged })
		}
		if err == nil || errors.Is(err, runtime.ErrNotFound) || errors.Is(err, runtime.ErrFinished) {
			break
		}
	}
	return acknowledged
}

// start starts a transfer that a fault is aimed at.
func (c *cluster) start(o Order) {
	c.await("a start to be acknowledged", func() bool {
		_, err := NewTransferClient(c.client).Start(c.Context(), o, runtime.WithID(o.id()))
		return err == nil
	})
	c.bank.note(o, func(f *file) { f.acknowledged = true })
}

func (c *cluster) addWorker(p *proxy, environment ...string) {
	c.workers = append(c.workers, c.newWorker(p, environment...))
}

// addServers adds the queue's workers. proxied says that each reaches the source through a proxy of its own.
func (c *cluster) addServers(source string, proxied bool) {
	for range 2 {
		var p *proxy
		own := source
		if proxied {
			p = newProxy(c.T, source)
			own = p.dsn
		}
		c.servers = append(c.servers, c.newWorker(p, sourceVariable+"="+own, queueVariable+"="+bankQueue))
	}
}

func (c *cluster) processes() []*worker { return slices.Concat(c.workers, c.servers) }

func (c *cluster) newWorker(p *proxy, environment ...string) *worker {
	w := &worker{proxy: p, environment: append(environment, bankVariable+"="+c.address), log: filepath.Join(c.TempDir(), "log")}
	c.Cleanup(func() {
		if text, _ := os.ReadFile(w.log); c.Failed() {
			c.Logf("the log of a worker ends:\n%s", text[max(0, len(text)-4096):])
		}
	})
	c.launch(w)
	return w
}

// launch starts a process in w's place.
func (c *cluster) launch(w *worker) {
	log, err := os.OpenFile(w.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	c.must(err)
	defer log.Close() //nolint:errcheck // only the process writes to it
	program, err := os.Executable()
	c.must(err)
	cmd := exec.Command(program)
	cmd.Env = append(append(os.Environ(), "GORACE=halt_on_error=1"), w.environment...)
	cmd.Stdout, cmd.Stderr = log, log
	w.Process = testdb.StartProcess(c.T, cmd)
}

// replace kills a worker and starts another. It returns once that has opened the store, which a fault may make fail.
func (c *cluster) replace(w *worker) {
	c.checkWorkers()
	w.Kill()
	c.launch(w)
	c.awaitTeller(w)
}

func (c *cluster) awaitTeller(w *worker) {
	c.await("a new worker to call the bank", func() bool { return c.bank.knows(w.Pid) })
}

// freeze sends SIGSTOP, and returns when every thread has stopped.
func (c *cluster) freeze(w *worker) {
	c.must(w.Signal(syscall.SIGSTOP))
	c.await("a worker to stop", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", w.Pid))
		for _, thread := range threads {
			if status, _ := os.ReadFile(thread); !bytes.Contains(status, []byte("State:\tT")) {
				return false
			}
		}
		return len(threads) > 0
	})
}

func (c *cluster) thaw(w *worker) { c.must(w.Signal(syscall.SIGCONT)) }

// await polls, since other processes give no signal.
func (c *cluster) await(what string, done func() bool) {
	c.Helper()
	if !c.within(patience, done) {
		c.Fatalf("waited %v for %s", patience, what)
	}
}

func (c *cluster) within(limit time.Duration, done func() bool) bool {
	c.Helper()
	for pause, deadline := time.Millisecond, time.Now().Add(limit); !done(); pause = min(2*pause, 20*time.Millisecond) {
		if c.checkWorkers(); time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

func (c *cluster) awaitSignal(what string, signal <-chan struct{}) {
	c.Helper()
	select {
	case <-signal:
	case <-time.After(patience):
		c.checkWorkers()
		c.Fatalf("waited %v for %s", patience, what)
	}
}

func (c *cluster) checkWorkers() {
	c.Helper()
	for _, w := range c.processes() {
		if !w.Ended() {
			continue
		}
		var exit *exec.ExitError
		if !c.expectsCrashes || !errors.As(w.Wait(), &exit) || exit.ExitCode() != crashStatus {
			c.Fatalf("a worker ended by itself: %v", w.Wait())
		}
		c.launch(w)
	}
}

// awaitProgress returns when the workers are moving money again.
func (c *cluster) awaitProgress() {
	c.Helper()
	_, before := c.bank.activity()
	c.await("the workers to make progress", func() bool {
		_, postings := c.bank.activity()
		return postings >= before+20
	})
}

func (c *cluster) awaitEnd(o Order) {
	c.Helper()
	c.await(o.id()+" to end", func() bool {
		instance, err := c.client.Describe(c.Context(), o.id())
		return err == nil && instance.Status.Ended()
	})
}

// drain takes no more orders, and gives the workers, as the faults have left them, time to end every instance.
func (c *cluster) drain() {
	var processes []int
	for _, w := range c.workers {
		processes = append(processes, w.Pid)
	}
	c.await("the last starts to return", func() bool { return c.bank.close(processes) })
	const query = "SELECT COUNT(*) FROM saga_instances WHERE due_us<9223372036854775807"
	if !c.within(patience, func() bool { return c.number(query) == 0 }) {
		c.Errorf("%d instances still have something to do", c.number(query))
	}
	if n := c.number("SELECT COUNT(*) FROM saga_offers"); n > 0 {
		c.Errorf("%d offers are left", n)
	}
}

func (c *cluster) number(query string) (n int) {
	c.Helper()
	c.must(c.db.QueryRowContext(c.Context(), query).Scan(&n))
	return n
}

func (c *cluster) exec(statement string) {
	c.Helper()
	c.execOn(c.db, statement)
}

func (c *cluster) execOn(db *sql.DB, statements ...string) {
	c.Helper()
	for _, statement := range statements {
		_, err := db.ExecContext(c.Context(), statement)
		c.must(err)
	}
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}
