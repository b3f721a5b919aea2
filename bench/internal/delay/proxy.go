// Package delay puts a distance between a process and a server on the same machine. It knows no protocol.
package delay

import (
	"net"
	"slices"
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
	go deliver(chunks, to)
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

// deliver writes each chunk when it is due, and closes to after the last.
func deliver(chunks <-chan chunk, to net.Conn) {
	t, err := newTimer()
	for c := range chunks {
		if err == nil {
			err = t.sleepUntil(c.due)
		}
		if err == nil {
			_, err = to.Write(c.data)
		}
		if err != nil {
			_ = to.Close() // which ends the other direction, and that ends this one
		}
	}
	_ = to.Close()
	t.close()
}
