// Package wakeup lets one process tell the workers of others to look for work now, and not at their next poll. A wake-up is a
// UDP datagram that says nothing else, so one that is lost, repeated or forged does no harm. The package must not know why a
// worker is woken, and opens no socket unless it is asked to.
package wakeup

import (
	"errors"
	"fmt"
	"net"
)

// datagram is the whole of a wake-up.
const datagram = "saga: wake up"

// Listener receives wake-ups.
type Listener struct {
	conn    *net.UDPConn
	stopped chan struct{}
}

// Listen calls wake soon after each wake-up that comes to the address, but not more often than once in minGap. The port may
// be 0, for any that is free.
func Listen(address string, wake func()) (*Listener, error) {
	local, err := net.ResolveUDPAddr("udp", address)
	if err != nil {
		return nil, err
	}
	if local.IP == nil || local.IP.IsUnspecified() {
		return nil, fmt.Errorf("other processes are given this address, so it must name a host that they can reach, as in 10.0.0.7:%d", local.Port)
	}
	conn, err := net.ListenUDP("udp", local)
	if err != nil {
		return nil, err
	}
	l := &Listener{conn: conn, stopped: make(chan struct{})}
	go l.receive(&pacer{do: wake})
	return l, nil
}

func (l *Listener) receive(wakes *pacer) {
	defer close(l.stopped)
	buffer := make([]byte, len(datagram)+1)
	for {
		// Any other error is about one datagram, such as one that is too long.
		switch n, err := l.conn.Read(buffer); {
		case errors.Is(err, net.ErrClosed):
			return
		case err == nil && string(buffer[:n]) == datagram:
			wakes.request()
		}
	}
}

// Address returns the IP address and the port at which the listener is reached.
func (l *Listener) Address() string { return l.conn.LocalAddr().String() }

// Close frees the port.
func (l *Listener) Close() {
	_ = l.conn.Close() // nothing was written to it
	<-l.stopped
}
