package mysql_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"

	driver "github.com/go-sql-driver/mysql"
)

// proxy stands on loopback between a store and the real server, and can stop one packet on its way there.
//
// It also makes the store's lock waits last an hour. A store that waits for a lock then hangs its test, and no test
// needs a stopwatch to tell a wait of a second from none. And while it holds a packet, it tells a store that asks
// that the server is working on it, so that the store does not give up the connection when a test is slow.
type proxy struct {
	dsn string

	packets, statements, prepares, begins, chainsEnded atomic.Int64

	trap atomic.Pointer[trap]
	held atomic.Pointer[[]byte] // the start of the statement that a trap holds
}

// trap is a packet that has been stopped, or will be.
type trap struct {
	pattern        *regexp.Regexp
	sprung, passed chan struct{}
	answered       chan struct{} // closed when a reply has been dropped
	client         net.Conn
	dropReply      atomic.Bool
}

const commitStatement = `\bCOMMIT\b`

// carrying returns the pattern for a packet with a value in it, as text or in hexadecimal.
func carrying(value string) string { return fmt.Sprintf("%s|(?i:%x)", regexp.QuoteMeta(value), value) }

// stopAt stops the next packet that matches. Until pass is called, the server sees a client that is frozen.
func (p *proxy) stopAt(pattern string) *trap {
	t := &trap{pattern: regexp.MustCompile(pattern), sprung: make(chan struct{}), passed: make(chan struct{}), answered: make(chan struct{})}
	p.trap.Store(t)
	return t
}

func (t *trap) pass() { close(t.passed) }

// passAndDropReply cuts the client off when the server has answered.
func (t *trap) passAndDropReply() {
	t.dropReply.Store(true)
	t.pass()
}

// cutClient cuts the client off, and keeps the packet and the server's end of the connection.
func (t *trap) cutClient() { _ = t.client.Close() }

func newProxy(t *testing.T, dsn string) *proxy {
	cfg, err := driver.ParseDSN(dsn)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	network, address := cfg.Net, cfg.Addr
	cfg.Net, cfg.Addr, cfg.TLS, cfg.TLSConfig = "tcp", listener.Addr().String(), nil, ""
	p := &proxy{dsn: cfg.FormatDSN()}

	var wg sync.WaitGroup
	ended := make(chan struct{})
	t.Cleanup(func() {
		_ = listener.Close()
		close(ended)
		wg.Wait()
	})
	wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial(network, address)
			if err != nil {
				t.Error(err)
				_ = client.Close()
				return
			}
			var caught atomic.Pointer[trap]
			wg.Go(func() { relayReplies(client, server, &caught) })
			wg.Go(func() { p.relayPackets(client, server, &caught, ended) })
			wg.Go(func() {
				<-ended
				_, _ = client.Close(), server.Close()
			})
		}
	})
	return p
}

func relayReplies(client, server net.Conn, caught *atomic.Pointer[trap]) {
	defer client.Close() //nolint:errcheck // it may be closed already
	buf := make([]byte, 32<<10)
	for {
		n, err := server.Read(buf)
		if t := caught.Load(); t != nil && t.dropReply.Load() {
			// The server answers each statement by itself. It closes the connection when it has run them all.
			_ = server.(interface{ CloseWrite() error }).CloseWrite()
			_, _ = io.Copy(io.Discard, server)
			close(t.answered)
			return
		}
		if err != nil {
			return
		}
		_, _ = client.Write(buf[:n]) // the server goes on when the client is gone
	}
}

func (p *proxy) relayPackets(client, server net.Conn, caught *atomic.Pointer[trap], ended <-chan struct{}) {
	const comQuery, comPrepare = 0x03, 0x16
	for {
		var header [4]byte
		_, err := io.ReadFull(client, header[:])
		body := make([]byte, int(header[0])|int(header[1])<<8|int(header[2])<<16)
		if err == nil {
			_, err = io.ReadFull(client, body)
		}
		if err != nil {
			if caught.Load() == nil {
				_ = server.Close()
			}
			return
		}
		// The end of a chain of transactions comes from a timer, and not from the test.
		idle := bytes.Contains(body, []byte("/* idle */"))
		if idle {
			p.chainsEnded.Add(1)
		} else if bytes.HasSuffix(body, []byte("SHOW PROCESSLIST")) {
			if held := p.held.Load(); held != nil {
				body = fmt.Appendf(body[:1], "SELECT 'Query' AS Command,'executing' AS State,x'%x' AS Info", *held)
			}
		} else if command := header[3] == 0 && len(body) > 0; command && body[0] == comQuery {
			p.packets.Add(1)
			p.statements.Add(int64(1 + bytes.Count(body, []byte(";"))))
			p.begins.Add(int64(bytes.Count(body, []byte("START TRANSACTION"))))
			body = shortLockWait.ReplaceAll(body, []byte("innodb_lock_wait_timeout=3600"))
		} else if command && body[0] == comPrepare {
			p.prepares.Add(1)
		}
		if t := p.trap.Load(); t != nil && !idle && t.pattern.Match(body) && p.trap.CompareAndSwap(t, nil) {
			t.client = client
			caught.Store(t)
			p.held.Store(new(body[1:min(len(body), 100)]))
			close(t.sprung)
			select {
			case <-t.passed:
				p.held.Store(nil)
			case <-ended:
				return
			}
		}
		n := len(body)
		_, _ = server.Write(append([]byte{byte(n), byte(n >> 8), byte(n >> 16), header[3]}, body...))
	}
}

var shortLockWait = regexp.MustCompile(`innodb_lock_wait_timeout=1\b`)
