//go:build linux

package chaos

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"maps"
	"net"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	driver "github.com/go-sql-driver/mysql"
)

// proxy carries one process's connections to the server, unchanged. It counts the server's errors, and can hold a
// statement back, stall its connections or silence them.
type proxy struct {
	dsn    string
	target atomic.Pointer[string] // the address to which new connections lead
	trap   atomic.Pointer[trap]
	lag    atomic.Pointer[lag]

	mu     sync.Mutex
	errors map[uint16]int
	links  map[*link]bool // the open ones
	// stallEnds is the time until which nothing is carried.
	stallEnds time.Time
}

// lag delays every statement that matches a pattern.
type lag struct {
	pattern *regexp.Regexp
	delay   time.Duration
	count   atomic.Int64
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

	// Once it is silent, neither side hears anything of the other, not even that it has closed, until the silence ends.
	silence atomic.Pointer[chan struct{}]
}

func newProxy(t *testing.T, dsn string) *proxy {
	cfg := parseDSN(t, dsn)
	p := &proxy{errors: map[uint16]int{}, links: map[*link]bool{}}
	p.pointAt(cfg.Addr)
	cfg.Addr = listen(t, func(client net.Conn) {
		defer client.Close() //nolint:errcheck // a fault may have closed it
		server, err := net.Dial("tcp", *p.target.Load())
		if err != nil {
			return
		}
		defer server.Close() //nolint:errcheck // the same
		l := &link{client: client, server: server, ended: make(chan struct{})}
		p.setOpen(l, true)
		defer p.setOpen(l, false)
		go p.carryReplies(l)
		p.carryStatements(l, t.Context().Done())
	})
	p.dsn = cfg.FormatDSN()
	return p
}

func parseDSN(t *testing.T, dsn string) *driver.Config {
	cfg, err := driver.ParseDSN(dsn)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func (p *proxy) pointAt(address string) { p.target.Store(&address) }

func (p *proxy) setOpen(l *link, open bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if open {
		p.links[l] = true
	} else {
		delete(p.links, l)
	}
}

// stallUntil holds back the bytes of all connections, old and new, and then delivers them.
func (p *proxy) stallUntil(end time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stallEnds = end
}

// silence makes the open connections silent, and leaves new ones alone. Calling end closes the silent ones.
func (p *proxy) silence() (end func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	links, ended := slices.Collect(maps.Keys(p.links)), make(chan struct{})
	for _, l := range links {
		l.silence.Store(&ended)
	}
	return func() {
		for _, l := range links {
			_, _ = l.client.Close(), l.server.Close()
		}
		close(ended)
	}
}

// receive reads a packet from one side of a link, and returns when a stall or a silence allows.
func (p *proxy) receive(l *link, side io.Reader) ([]byte, error) {
	packet, err := readPacket(side)
	p.mu.Lock()
	stall := time.Until(p.stallEnds)
	p.mu.Unlock()
	time.Sleep(stall)
	if l.awaitEndIfSilent() {
		return nil, net.ErrClosed
	}
	return packet, err
}

func (l *link) awaitEndIfSilent() (wasSilent bool) {
	ended := l.silence.Load()
	if ended != nil {
		<-*ended
	}
	return ended != nil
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
		packet, err := p.receive(l, r)
		if err != nil {
			return
		}
		if g := p.lag.Load(); g != nil && g.pattern.Match(packet) {
			g.count.Add(1)
			time.Sleep(g.delay)
		}
		transaction = append(append(transaction, nextPacket...), packet[headerSize:]...)
		if t := p.trap.Load(); t != nil && t.pattern.Match(transaction) && p.trap.CompareAndSwap(t, nil) {
			t.link = l
			close(t.sprung)
			select {
			case pass := <-t.verdict:
				if l.awaitEndIfSilent() || !pass {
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
		packet, err := p.receive(l, r)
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
