package upgrade

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync/atomic"
	"testing"

	driver "github.com/go-sql-driver/mysql"
)

// A proxy stands before MySQL, and holds up the statements that contain certain texts until the test releases them.
type proxy struct {
	dsn   string
	traps map[string]*trap // by their texts
}

type trap struct {
	sprung   atomic.Int64 // how often
	released context.Context
	release  func()
}

func newProxy(t *testing.T, dsn string, texts ...string) *proxy {
	cfg, err := driver.ParseDSN(dsn)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	network, server := cfg.Net, cfg.Addr
	cfg.Net, cfg.Addr = "tcp", listener.Addr().String()
	p := &proxy{dsn: cfg.FormatDSN(), traps: map[string]*trap{}}
	for _, text := range texts {
		released, release := context.WithCancel(t.Context())
		p.traps[text] = &trap{released: released, release: release}
	}
	t.Cleanup(func() { must(t, listener.Close()) })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.relay(client, network, server)
		}
	}()
	return p
}

// relay ends when either end closes its connection, so its errors say nothing more.
func (p *proxy) relay(client net.Conn, network, address string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial(network, address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, io.TeeReader(client, p))
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// Write is shown what a client sends, before the server gets it. The statements to hold are short, and come in one piece.
func (p *proxy) Write(sent []byte) (int, error) {
	for text, trap := range p.traps {
		if bytes.Contains(sent, []byte(text)) {
			trap.sprung.Add(1)
			<-trap.released.Done()
		}
	}
	return len(sent), nil
}

func (p *proxy) timesSent(text string) int64 { return p.traps[text].sprung.Load() }

func (p *proxy) release(text string) { p.traps[text].release() }
