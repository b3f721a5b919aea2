package mysql_test

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	driver "github.com/go-sql-driver/mysql"
)

// network carries bytes on loopback between a store and the real server, and fails as networks do.
type network struct {
	dsn string

	// before, if it is set, is called with each piece that is about to be passed on. It may delay the piece or fail its wire.
	before atomic.Pointer[func(w *wire, toServer bool, piece []byte)]

	mu    sync.Mutex
	wires []*wire
}

// wire is one connection through a network.
type wire struct {
	client, server net.Conn
	silent         atomic.Bool // it passes nothing on, not even its closing
	forgotten      atomic.Bool // it closes when it is next used, as one does whose address translation has expired
	wasted         atomic.Bool // the client has sent something into its silence
	abandoned      atomic.Bool // it is silent, and one end has closed it
	carried        atomic.Int64
}

func (w *wire) close() { _, _ = w.client.Close(), w.server.Close() }

func (n *network) each(f func(*wire)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, w := range n.wires {
		f(w)
	}
}

// silence makes the open connections silent. New ones work.
func (n *network) silence() { n.each(func(w *wire) { w.silent.Store(true) }) }

// onSending calls f before the client's pieces that have text in them.
func (n *network) onSending(text string, f func(*wire)) {
	n.before.Store(new(func(w *wire, toServer bool, piece []byte) {
		if toServer && bytes.Contains(piece, []byte(text)) {
			f(w)
		}
	}))
}

// throttle limits each connection to a number of bytes a second.
func (n *network) throttle(rate int) {
	n.before.Store(new(func(_ *wire, _ bool, piece []byte) {
		time.Sleep(time.Duration(len(piece)) * time.Second / time.Duration(rate))
	}))
}

// carriedMuch returns how many connections have carried more than a few statements' worth.
func (n *network) carriedMuch() (wires int) {
	n.each(func(w *wire) {
		if w.carried.Load() > 64<<10 {
			wires++
		}
	})
	return wires
}

// once returns a function that fails the first wire that it is given, and no other.
func once(fail func(*wire)) func(*wire) {
	var first sync.Once
	return func(w *wire) { first.Do(func() { fail(w) }) }
}

func newNetwork(t *testing.T, dsn string) *network {
	cfg, err := driver.ParseDSN(dsn)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	n := &network{dsn: edited(t, dsn, func(c *driver.Config) { c.Net, c.Addr = "tcp", listener.Addr().String() })}
	var accepting, carrying sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		accepting.Wait()
		n.each((*wire).close)
		carrying.Wait()
	})
	accepting.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial(cfg.Net, cfg.Addr)
			if err != nil {
				t.Error(err)
				_ = client.Close()
				return
			}
			w := &wire{client: client, server: server}
			n.mu.Lock()
			n.wires = append(n.wires, w)
			n.mu.Unlock()
			carrying.Go(func() { n.carry(w, client, server) })
			carrying.Go(func() { n.carry(w, server, client) })
		}
	})
	return n
}

func (n *network) carry(w *wire, from, to net.Conn) {
	const quitSize = 5 // of the packet with which a client says goodbye
	for buf := make([]byte, 32<<10); ; {
		size, err := from.Read(buf)
		if before := n.before.Load(); before != nil && err == nil {
			(*before)(w, to == w.server, buf[:size])
		}
		switch {
		case w.silent.Load() && err != nil:
			w.abandoned.Store(true)
			return
		case w.silent.Load():
			if to == w.server && size > quitSize {
				w.wasted.Store(true)
			}
		case err != nil || w.forgotten.Load():
			w.close()
			return
		default:
			w.carried.Add(int64(size))
			_, _ = to.Write(buf[:size]) // the next read in the other direction fails too
		}
	}
}
