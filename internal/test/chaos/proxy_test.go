//go:build linux

package chaos

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"

	driver "github.com/go-sql-driver/mysql"
)

// proxy carries one process's connections to the server, unchanged. It counts the server's errors, and can hold a
// statement back.
type proxy struct {
	dsn  string
	trap atomic.Pointer[trap]

	mu     sync.Mutex
	errors map[uint16]int
}

// nextPacket stands before each packet in the text that a trap sees.
const nextPacket = "<packet>"

// trap holds back the packet with which a connection's text, since its last transaction ended, comes to match a pattern.
type trap struct {
	pattern *regexp.Regexp
	sprung  chan struct{}
	link    *link     // is set when it has sprung
	verdict chan bool // whether the statement goes on to the server; if not, the connection is closed
}

// link is one connection.
type link struct {
	client, server net.Conn
	id             atomic.Uint32 // the server's number for it

	// Once it is severed, nothing more reaches the client, and it ends with the server's next answer.
	severed   atomic.Bool
	ended     chan struct{}
	succeeded bool // that answer was not an error
}

func newProxy(t *testing.T, dsn string) *proxy {
	cfg, err := driver.ParseDSN(dsn)
	if err != nil {
		t.Fatal(err)
	}
	p, target := &proxy{errors: map[uint16]int{}}, cfg.Addr
	cfg.Addr = listen(t, func(client net.Conn) {
		defer client.Close() //nolint:errcheck // a fault may have closed it
		server, err := net.Dial("tcp", target)
		if err != nil {
			return
		}
		defer server.Close() //nolint:errcheck // the same
		l := &link{client: client, server: server, ended: make(chan struct{})}
		go p.carryReplies(l)
		p.carryStatements(l, t.Context().Done())
	})
	p.dsn = cfg.FormatDSN()
	return p
}

func (p *proxy) hold(pattern string) *trap {
	t := &trap{pattern: regexp.MustCompile("(?s)" + pattern), sprung: make(chan struct{}), verdict: make(chan bool, 1)}
	p.trap.Store(t)
	return t
}

// seen returns how often the server has answered with this error.
func (p *proxy) seen(code uint16) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.errors[code]
}

const headerSize = 4

var transactionEnd = regexp.MustCompile(`(COMMIT|ROLLBACK)\b`)

func readPacket(r io.Reader) ([]byte, error) {
	header := make([]byte, headerSize)
	if _, err := io.ReadFull(r, header); err != nil {
		return nil, err
	}
	packet := append(header, make([]byte, binary.LittleEndian.Uint32(header)&0xffffff)...)
	_, err := io.ReadFull(r, packet[headerSize:])
	return packet, err
}

func (p *proxy) carryStatements(l *link, testEnded <-chan struct{}) {
	var transaction []byte
	for r := bufio.NewReader(l.client); ; {
		packet, err := readPacket(r)
		if err != nil {
			return
		}
		transaction = append(append(transaction, nextPacket...), packet[headerSize:]...)
		if t := p.trap.Load(); t != nil && t.pattern.Match(transaction) && p.trap.CompareAndSwap(t, nil) {
			t.link = l
			close(t.sprung)
			select {
			case pass := <-t.verdict:
				if !pass {
					return
				}
			case <-testEnded:
				return
			}
		}
		if transactionEnd.Match(packet) {
			transaction = nil
		}
		if _, err := l.server.Write(packet); err != nil {
			return
		}
		if l.severed.Load() {
			<-l.ended
			return
		}
	}
}

func (p *proxy) carryReplies(l *link) {
	const okPacket, endOfRows, errorPacket, moreResults = 0x00, 0xfe, 0xff, 0x08
	defer close(l.ended)
	defer l.client.Close() //nolint:errcheck // a fault may have closed it
	for r, w := bufio.NewReader(l.server), bufio.NewWriter(l.client); ; {
		packet, err := readPacket(r)
		if err != nil {
			_ = w.Flush()
			return
		}
		body := packet[headerSize:]
		failed := len(body) > 2 && body[0] == errorPacket
		if failed {
			p.mu.Lock()
			p.errors[binary.LittleEndian.Uint16(body[1:])]++
			p.mu.Unlock()
		} else if l.id.Load() == 0 { // the greeting: a protocol's number, a version that ends in a zero, and the id
			l.id.Store(binary.LittleEndian.Uint32(body[bytes.IndexByte(body, 0)+1:]))
		}
		if !l.severed.Load() {
			if _, _ = w.Write(packet); r.Buffered() == 0 {
				_ = w.Flush()
			}
			continue
		}
		// The status follows two counts, each of one byte at this load.
		last := len(body) > 3 && (body[0] == okPacket || body[0] == endOfRows) && body[3]&moreResults == 0
		if l.succeeded = last; last || failed {
			return
		}
	}
}
