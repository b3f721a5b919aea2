// Package httpcall has the rules of HTTP that all attempts share: an attempt sends its request once, and a server may say
// when the next is welcome. It must not know what a request is for.
package httpcall

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
)

const (
	maxRedirects = 10
	// maxUnprocessed is how often a request is sent again that the server is known not to have processed.
	maxUnprocessed = 3
)

var errBroken = errors.New("the connection broke after the request was sent, and before an answer came")

// Once returns a copy of c for the requests of attempts.
//
// It never repeats a request that the server may have processed. By itself, net/http does so when a reused connection
// dies, and when an HTTP/2 server resets the stream. It also follows no redirect that turns a POST into a GET, since the
// answer to that would pass for a success.
func Once(c *http.Client) *http.Client {
	strict := *c
	strict.Transport = once{c.Transport}
	strict.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if next.Method != via[0].Method || len(via) >= maxRedirects {
			return http.ErrUseLastResponse
		}
		if c.CheckRedirect != nil {
			return c.CheckRedirect(next, via)
		}
		return nil
	}
	return &strict
}

// once is a transport that decides by itself whether a request is sent again. next is nil for the default transport.
type once struct{ next http.RoundTripper }

func (o once) RoundTrip(request *http.Request) (*http.Response, error) {
	body := request.Body
	for repeats := 0; ; repeats++ {
		t := &trip{safe: request.Method == http.MethodGet || request.Method == http.MethodHead}
		response, err := t.send(cmp.Or(o.next, http.DefaultTransport), request, body)
		if err == nil {
			return response, nil
		}
		if !t.unprocessed(err) || repeats == maxUnprocessed || request.GetBody == nil || request.Context().Err() != nil {
			return nil, err
		}
		if body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
}

// trip watches one passage of a request through a transport.
type trip struct {
	safe   bool // the method changes nothing
	cancel context.CancelFunc

	reused, sent, answered, stopped atomic.Bool
}

func (t *trip) send(next http.RoundTripper, request *http.Request, body io.ReadCloser) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	t.cancel = cancel
	request = request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn:      t.connected,
		WroteHeaders: func() { t.sent.Store(true) },
		// A program's own transport may make another request once it has an answer, as for digest authentication.
		GotFirstResponseByte: func() { t.answered.Store(true) },
	}))
	request.Body = body
	if _, standard := next.(*http.Transport); standard {
		request.GetBody = nil // it cannot repeat a body that it cannot get again, and its error then says why it would have
	}
	response, err := next.RoundTrip(request)
	if err != nil {
		cancel()
		if t.stopped.Load() {
			err = errBroken
		}
		return nil, err
	}
	response.Body = cancelOnClose{response.Body, cancel}
	return response, nil
}

// connected stops a repeat, which net/http has no setting for. It shows as a connection that is taken while a request that
// was sent has had no answer.
func (t *trip) connected(c httptrace.GotConnInfo) {
	t.reused.Store(c.Reused)
	if answered := t.answered.Swap(false); answered || !t.sent.Load() {
		return
	}
	http2 := isHTTP2(c.Conn)
	if http2 && t.safe { // nearly always, a server is retiring its connection, and has not looked at the request
		return
	}
	t.stopped.Store(true)
	t.cancel()
	if !http2 { // HTTP/1 writes before it looks at the context, and no other request is using the connection
		_ = c.Conn.Close()
	}
}

func isHTTP2(c net.Conn) bool {
	secure, ok := c.(*tls.Conn)
	return ok && secure.ConnectionState().NegotiatedProtocol == "h2"
}

// unprocessed reports whether the request failed only because its connection was being retired, and had no effect. An
// HTTP/2 server promises that in two ways (RFC 9113, section 8.7), for which net/http exports no errors.
func (t *trip) unprocessed(err error) bool {
	if !t.sent.Load() {
		return t.reused.Load()
	}
	return strings.Contains(err.Error(), "REFUSED_STREAM") || strings.Contains(err.Error(), "graceful shutdown GOAWAY")
}

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b cancelOnClose) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
