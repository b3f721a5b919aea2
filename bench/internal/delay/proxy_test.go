package delay

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"testing"
	"time"
)

func TestBytesComeBackWholeAndNoSoonerThanTheRoundTrip(t *testing.T) {
	const roundTrip = 40 * time.Millisecond
	echo, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = echo.Close() }()
	serverSawTheEnd := make(chan struct{})
	go func() {
		if conn, err := echo.Accept(); err == nil {
			_, _ = io.Copy(conn, conn)
			_ = conn.Close()
			close(serverSawTheEnd)
		}
	}()
	p, err := Start(echo.Addr().String(), roundTrip)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	conn, err := net.Dial("tcp", p.Endpoint())
	if err != nil {
		t.Fatal(err)
	}

	sent, got := make([]byte, 300<<10), make([]byte, 300<<10)
	_, _ = rand.Read(sent)
	began := time.Now()
	go func() { _, _ = conn.Write(sent) }()
	if _, err := io.ReadFull(conn, got[:1]); err != nil {
		t.Fatal(err)
	}
	if took := time.Since(began); took < roundTrip {
		t.Errorf("the first byte was back after %v", took)
	}
	if _, err := io.ReadFull(conn, got[1:]); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("the bytes that came back differ; error: %v", err)
	}
	_ = conn.Close()
	<-serverSawTheEnd
}
