// Package delay puts a distance between a process and a server on the same machine. It knows no protocol.
package delay

import (
	"net"
	"slices"
	"syscall"
	"time"
)

// inFlight is how many chunks may be on their way in one direction before the sender has to wait.
const inFlight = 1024

// Proxy passes connections on to a server, and holds all bytes back for a while. Bytes do not queue behind each other's
// delay, so it adds latency and takes no bandwidth away.
type Proxy struct {
	listener net.Listener
	server   string
	oneWay   time.Duration
}

// Start listens on loopback. Each direction gets half of roundTrip.
func Start(server string, roundTrip time.Duration) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener, server, roundTrip / 2}
	go p.accept()
	return p, nil
}

// Endpoint returns the host and port to connect to.
func (p *Proxy) Endpoint() string { return p.listener.Addr().String() }

// Close stops listening. A connection lasts until either of its ends closes it.
func (p *Proxy) Close() { _ = p.listener.Close() }

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", p.server)
		if err != nil {
			_ = client.Close() // which is how the client learns of it
			continue
		}
		go p.relay(client, server)
		go p.relay(server, client)
	}
}

type chunk struct {
	data []byte
	due  time.Time
}

// relay copies one direction. When from ends it closes to, which ends the other direction too.
func (p *Proxy) relay(from, to net.Conn) {
	chunks := make(chan chunk, inFlight)
	go func() {
		for c := range chunks {
			sleepUntil(c.due)
			_, _ = to.Write(c.data) // the other direction's read meets the same failure
		}
		_ = to.Close()
	}()
	defer close(chunks)
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		chunks <- chunk{slices.Clone(buffer[:n]), time.Now().Add(p.oneWay)}
	}
}

// sleepUntil asks the kernel, because Go's timers can be late by a millisecond, which is as long as the whole delay.
func sleepUntil(due time.Time) {
	for left := time.Until(due); left > 0; left = time.Until(due) {
		t := syscall.NsecToTimespec(left.Nanoseconds())
		_ = syscall.Nanosleep(&t, nil) // a signal may cut it short
	}
}
