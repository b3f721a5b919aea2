package wakeup

import (
	"context"
	"encoding/json"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/definition"
)

// addressLife is how long a sender uses the addresses that it has read. A worker that has just started may have to do without
// wake-ups for that long.
const addressLife = 5 * time.Second

// Directory has what the live workers say about themselves.
type Directory interface {
	WorkerInfos(ctx context.Context) ([][]byte, error)
}

type sender struct {
	directory Directory
	addresses []netip.AddrPort
	readAt    time.Time
}

// NewSender returns a function that has a wake-up sent to every worker that listens for them. It never waits, and reports no
// failure, since the workers poll as well.
func NewSender(d Directory) (wakeAll func()) {
	s := &sender{directory: d}
	return (&pacer{do: s.wakeAll}).request
}

// wakeAll does not keep the workers that it knows waiting while it asks for others.
func (s *sender) wakeAll() {
	known := s.addresses
	for _, address := range known {
		send(address)
	}
	if time.Since(s.readAt) < addressLife {
		return
	}
	s.readAddresses()
	for _, address := range s.addresses {
		if !slices.Contains(known, address) {
			send(address)
		}
	}
}

func (s *sender) readAddresses() {
	ctx, cancel := context.WithTimeout(context.Background(), addressLife)
	defer cancel()
	s.readAt = time.Now()
	infos, err := s.directory.WorkerInfos(ctx)
	if err != nil {
		return
	}
	s.addresses = nil
	for _, data := range infos {
		var info definition.Worker
		_ = json.Unmarshal(data, &info) // a worker that has said nothing yet has no address
		if address, err := netip.ParseAddrPort(info.WakeUpAddress); err == nil {
			s.addresses = append(s.addresses, address)
		}
	}
}

// send keeps no socket, so that a client has nothing to close.
func send(address netip.AddrPort) {
	if conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(address)); err == nil {
		_, _ = conn.Write([]byte(datagram))
		_ = conn.Close()
	}
}
